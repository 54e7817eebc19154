package completion

import (
	"golang.org/x/sync/semaphore"

	"github.com/slipway-ci/slipway/internal/lifecycle"
)

// laneWidth is how many actions of one lane are carried out at once. Buildkite's client merges their questions.
const laneWidth = 25

// lanes keep actions apart by the call that they wait on, so that one slow call holds up only the work that needs it.
type lanes struct {
	kubernetes *semaphore.Weighted
	others     map[lifecycle.Verb]*semaphore.Weighted
}

func newLanes() lanes {
	l := lanes{kubernetes: semaphore.NewWeighted(laneWidth), others: map[lifecycle.Verb]*semaphore.Weighted{}}
	for _, verb := range []lifecycle.Verb{
		lifecycle.AskBuildkite, lifecycle.IssueToken, lifecycle.SendBack, lifecycle.Fail, lifecycle.Interrupt, lifecycle.Retry,
		lifecycle.FindWhoseFault, // webhooks
		lifecycle.TellOfSidecars, // a kubelet and Buildkite
		lifecycle.Stop,           // a kubelet, for a log
	} {
		l.others[verb] = semaphore.NewWeighted(laneWidth)
	}
	return l
}

func (l lanes) of(verb lifecycle.Verb) *semaphore.Weighted {
	if lane := l.others[verb]; lane != nil {
		return lane
	}
	return l.kubernetes
}

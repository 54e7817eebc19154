package chaos

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// mount is the time for which a node ran a pod with a claim.
type mount struct {
	claim       string
	owner       types.UID // its Job
	from, until time.Time
}

// noVolumeIsShared has no excuse for a frozen leader. Two pods of one Job are Kubernetes' doing.
func noVolumeIsShared(r *record, breach report) {
	holders := map[string]string{}
	for _, c := range r.changes {
		switch holder := holders[c.claim]; {
		case c.claim == "":
		case c.ended:
			delete(holders, c.claim)
		case holder != "":
			breach("%s got %s, which %s still had", c.name, c.claim, holder)
		default:
			holders[c.claim] = c.name
		}
	}
	for pod, m := range r.mounts {
		for other, o := range r.mounts {
			if pod < other && m.claim == o.claim && m.owner != o.owner && m.from.Before(o.until) && o.from.Before(m.until) {
				breach("pods %s and %s ran with %s at once", pod, other, m.claim)
			}
		}
	}
}

func noVolumeCrossesTrust(r *record, breach report) {
	jobs, owners := r.jobsByUUID(), map[string]string{}
	for _, c := range r.changes {
		if c.claim == "" || c.ended {
			continue
		}
		spec := jobs[c.job].Spec
		switch owner, isKnown := owners[c.claim]; {
		case spec.PullRequestRepo != "":
			breach("%s is a fork's, and got %s", c.name, c.claim)
		case isKnown && owner != ownerOf(spec):
			breach("%s of %s got %s of %s", c.name, ownerOf(spec), c.claim, owner)
		default:
			owners[c.claim] = ownerOf(spec)
		}
	}
}

func ownerOf(job standin.JobSpec) string {
	if job.Branch == "main" {
		return job.Pipeline + "'s default branch"
	}
	return job.Pipeline + "'s other branches"
}

func noVolumeIsLeaked(r *record, breach report) {
	for _, claim := range r.leftoverClaims {
		breach("%s was neither used nor deleted", claim)
	}
}

package kubejob

import (
	"testing"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

func TestWhatMayBeDueToALearnedSize(t *testing.T) {
	lowered, raised := Metering{IsResized: true}, Metering{IsResized: true, IsRaised: true}
	noRoom := cause.Newf(cause.PendingTimeout, "0/3 nodes are available: 3 Insufficient memory.")
	noSuchNode := cause.Newf(cause.PendingTimeout, "0/3 nodes are available: 3 didn't match Pod's node affinity/selector.")
	for name, test := range map[string]struct {
		metering Metering
		why      *cause.Cause
		want     bool
	}{
		"a raised pod finds no room":  {raised, noRoom, true},
		"a lowered one finds no room": {lowered, noRoom, false},
		"a mistyped selector":         {raised, noSuchNode, false},
		"a lowered pod is refused":    {lowered, cause.Newf(cause.Rejected, "minimum cpu usage is 1"), true},
		"it is over a quota":          {lowered, cause.Newf(cause.QuotaExceeded, "too much cpu"), false},
		"a pod of its own size":       {Metering{}, cause.Newf(cause.Rejected, "minimum cpu usage is 1"), false},
	} {
		if got := test.metering.MayOweToItsSize(test.why); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

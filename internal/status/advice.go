package status

import "github.com/slipway-ci/slipway/internal/model/cause"

// operatorAdvice is the advice for waiting jobs. It is for operators, so it is kept off the build page.
var operatorAdvice = map[cause.Kind]string{
	cause.Queued:        "Wait, or raise max-in-flight if that is the limit. slipway status shows the jobs that hold the slots.",
	cause.QuotaFull:     "Wait, lower the step's requests, or raise the quota. slipway status shows who uses it.",
	cause.Held:          "Resume the queue in Buildkite, or take the tenant off hold in the config.",
	cause.Preempting:    "Wait; this needs no action.",
	cause.Unschedulable: "Add nodes that suit the step, or check its requests, node selector and tolerations.",
	cause.Unavailable:   "Run slipway doctor, and look at the Buildkite connection in slipway status.",
	cause.Gathering:     "Check that all of the step's parallel jobs can run at once, with no concurrency limit.",
	cause.Checking:      "Ask whoever runs that check; admission-checks in the config has its address.",
	cause.GivenBack:     "Check that another cluster on this queue can run the step.",
}

package preview

import (
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/tags"
	"github.com/slipway-ci/slipway/internal/pipeline"
)

// route does the monitor's work: it gives a job its queue and its agent's tags,
// and reports whether the controller would take it.
func (p *preview) route(step *pipeline.Step, job *api.Job) bool {
	rules := tags.Parse(job.Tags)
	if p.Config == "" { // then any controller will do
		job.Queue = rules[tags.Queue]
		return true
	}
	queue, served := p.queue(step, rules[tags.Queue])
	if !served {
		return false
	}
	matched, ok := tags.NewMatcher(&p.cfg, queue).Match(job.Tags)
	if !ok {
		agentsAt := p.pipeline.Locate(step, "agents")
		rules := strings.Join(job.Tags, ", ")
		p.warn(agentsAt, "the controller's tags do not match %s, so it leaves this step to other agents", rules)
		return false
	}
	job.Queue, job.Tags = queue.Key, matched
	return true
}

// queue has to assume where a default queue is involved, since only Buildkite knows its key.
func (p *preview) queue(step *pipeline.Step, asked string) (_ api.Queue, served bool) {
	at := p.pipeline.Locate(step, "agents.queue")
	switch names := p.cfg.QueueNames(); {
	case slices.Contains(names, asked):
		return api.Queue{Key: asked, Default: asked == ""}, true
	case asked == "":
		p.warn(
			at,
			"with no queue, the controller takes this step only if the cluster's default queue is one of its own; assuming that it is %q",
			names[0],
		)
		return api.Queue{Key: names[0]}, true
	case slices.Contains(names, ""):
		p.warn(at, "the controller takes this step only if %q is the cluster's default queue; assuming that it is", asked)
		return api.Queue{Key: asked, Default: true}, true
	default:
		p.warn(at, "the controller serves %s, so it leaves this step to other agents", strings.Join(names, ", "))
		return api.Queue{}, false
	}
}

package chaos

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"uuid"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/util/uuidv5"
)

// The shares of steps that are not plain.
const (
	brokenPercent = 2 // cannot run
	gangPercent   = 4
	ownerPercent  = 5 // have objects
	cachePercent  = 25
	heldPercent   = 5 // fail, and ask to be held
)

// queueSteps adds at least n jobs.
func (r *run) queueSteps(n int) {
	for ; n > 0; n-- {
		switch roll := r.random.IntN(100); {
		case roll < brokenPercent:
			r.queueBroken()
		case roll < brokenPercent+gangPercent:
			size := 2 + r.random.IntN(2)
			r.queueGang(size)
			n -= size - 1
		case roll < brokenPercent+gangPercent+ownerPercent:
			r.queueJob(r.newScript(), stepWith(config{"resources": r.manifests()}))
		case roll < brokenPercent+gangPercent+ownerPercent+cachePercent:
			s := r.newScript()
			r.queueJob(s, r.withCache(s, config{}))
		case roll < brokenPercent+gangPercent+ownerPercent+cachePercent+heldPercent:
			r.queueFailing()
		default:
			r.queueJob(r.newScript(), standin.JobSpec{})
		}
	}
}

func stepWith(settings config) standin.JobSpec {
	plugins, _ := json.Marshal([]config{{plugin.Source: settings}}) // they hold only plain values
	return standin.JobSpec{Plugins: string(plugins)}
}

func (r *run) queueBroken() {
	job := r.queueJob(r.newScript(), stepWith(config{"podSpec": 7}))
	r.note(func(rec *record) { rec.broken.Insert(job) })
}

// queueFailing gives half of its steps a cache, which they keep while they are held.
func (r *run) queueFailing() {
	s, settings := r.newScript(), config{"holdOnFailure": "8s"}
	s.exitStatus = failingStatus
	step := stepWith(settings)
	if r.random.IntN(2) == 0 {
		step = r.withCache(s, settings)
	}
	job := r.queueJob(s, step)
	r.note(func(rec *record) { rec.failing.Insert(job) })
}

// requireHolds fails a run in which the rule for held pods had nothing to judge.
func requireHolds(t *testing.T, r *record) {
	t.Logf("%d of %d failing jobs were held", len(r.holds), r.failing.Len())
	if len(r.holds) == 0 {
		t.Error("no pod was held")
	}
}

// queueGang gives each member one core, so that a gang fits every quota.
func (r *run) queueGang(size int) {
	step, shared := stepWith(config{"gang": true}), r.newScript()
	if r.random.IntN(100) < cachePercent {
		step = r.withCache(shared, config{"gang": true})
	}
	step.StepUUID, step.ParallelCount = uuidv5.New(uuid.Nil(), fmt.Sprint(r.random.Uint64())).String(), size
	isShort, struck := *jobCount < jobsPerDisruption*len(disruptions), false
	for step.ParallelIndex = range size {
		s := r.newScript()
		s.pipeline, s.cores = shared.pipeline, 1
		if isShort && (struck || s.mishap.strandsAGang()) { // as can two mishaps together
			s.mishap = mishap{}
		}
		struck = struck || s.mishap.times > 0
		r.queueJob(s, step)
	}
}

// strandsAGang reports whether the other members would wait out gang-timeout, which outlasts a short run.
func (m mishap) strandsAGang() bool { return m.stage == queued || m.times > 1 }

func (r *run) manifests() []config {
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}}
	r.pool.Place(&pod)
	name, selector := config{"name": "web"}, config{"app": "web"}
	return []config{
		{"kind": "ConfigMap", "metadata": name},
		{"kind": "Service", "metadata": name, "spec": config{"clusterIP": "None", "selector": selector}},
		{"kind": "Deployment", "metadata": name, "spec": config{"template": config{"metadata": config{"labels": selector}, "spec": pod}}},
	}
}

// requireGroups fails a run in which the rules for gangs and objects had nothing to judge.
func requireGroups(t *testing.T, r *record) {
	members, owners := 0, 0
	for _, job := range r.jobs {
		if job.Passed() && job.Spec.ParallelCount > 0 {
			members++
		} else if job.Passed() && strings.Contains(job.Spec.Plugins, "resources") {
			owners++
		}
	}
	t.Logf("%d members of %d gangs passed, and %d jobs with objects", members, len(r.gangs()), owners)
	if members == 0 || owners == 0 {
		t.Error("no gang, or no job with objects, passed")
	}
}

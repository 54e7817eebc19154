package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestSeveralQueues(t *testing.T) {
	eachSource(t, func(w *world) {
		history := w.recordJobs()
		// The class fits no node, so each job that gets a slot keeps it.
		var big []string
		for range 3 {
			big = append(big, w.queue(standin.JobSpec{Queue: "big", Tags: []string{"gpu=*"}}))
		}
		wrongTags := w.queue(standin.JobSpec{Queue: "small", Tags: []string{"gpu=a100"}})
		notServed := w.queue(standin.JobSpec{Queue: "other"})
		small := w.queue(standin.JobSpec{Queue: "small", Command: "true", Tags: []string{"arch=*", "disk="}})
		single := w.queue(standin.JobSpec{Queue: standin.DefaultQueue, Command: "true"})
		w.start(skipCheckout + `
max-in-flight: 3
queue: ` + standin.DefaultQueue + `
tags: [arch=arm64, disk=ssd]
queues:
- small
- {name: big, max-in-flight: 2, tags: [gpu=a100], default-resource-class-name: gpu}
resource-classes:
  gpu: {podSpecPatch: {nodeSelector: {gpu: a100}}}`)

		w.contains("the agent's tags", strings.Join(w.passes(small).Acquires[0].Tags, ","), "arch=arm64", "disk=ssd", "queue=small")
		w.passes(single)
		want := []string{big[0], big[1], small, single}
		w.eventually("every Job is on record", func() bool { return len(history.created()) >= len(want) })
		if got := slices.Sorted(slices.Values(history.created())); !slices.Equal(got, slices.Sorted(slices.Values(want))) || history.peak() > 3 {
			w.Errorf("Jobs were created for %v, up to %d at once; want %v", got, history.peak(), want)
		}
		if selector := w.jobsOf(big[0])[0].Spec.Template.Spec.NodeSelector; selector["gpu"] != "a100" {
			w.Errorf("the queue's class was not applied: %v", selector)
		}
		for _, uuid := range []string{big[2], wrongTags, notServed} {
			if job := w.buildkite.Job(uuid); len(job.Transitions) != 1 {
				w.Errorf("a job that should be left alone went through %v", job.Transitions)
			}
		}
	})
}

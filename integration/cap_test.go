package integration

import (
	"context"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestCapHoldsAcrossARestart(t *testing.T) {
	eachSource(t, func(w *world) {
		const config, jobs, limit = "max-in-flight: 3\ndefault-checkout-params: {skip: true}", 20, 3
		history := w.recordJobs()
		var uuids []string
		for range jobs {
			uuids = append(uuids, w.step("true", ""))
		}

		first := w.start(config)
		w.await(uuids[jobs/2], "has started", func(j standin.Job) bool { return len(j.Acquires) > 0 })
		first.kill()
		w.start(config)

		for _, uuid := range uuids {
			if job := w.passes(uuid); len(job.Acquires) != 1 {
				w.Errorf("job %s had %d agents", uuid, len(job.Acquires))
			}
		}
		w.eventually("every Job is on record", func() bool { return len(history.created()) >= jobs })
		if created, peak := len(history.created()), history.peak(); created != jobs || peak != limit {
			w.Errorf("%d Jobs were created and up to %d unfinished at once, want %d and %d", created, peak, jobs, limit)
		}
	})
}

func TestPriorityAndPause(t *testing.T) {
	eachSource(t, func(w *world) {
		history := w.recordJobs()
		w.buildkite.PauseQueue(standin.DefaultQueue, true)
		low, high := w.queue(standin.JobSpec{Command: "true"}), w.queue(standin.JobSpec{Command: "true", Priority: 5})
		w.start("max-in-flight: 1\nenable-queue-pause: false\ndefault-checkout-params: {skip: true}").awaitLog("The queue is paused")

		polls := func() int { return w.buildkite.Calls(standin.StackList) + w.buildkite.Calls(standin.GraphQL) }
		before := polls()
		w.eventually("it has polled twice more", func() bool { return polls() >= before+2 })
		if created := history.created(); len(created) > 0 {
			w.Fatalf("Jobs were created in a paused queue: %v", created)
		}

		w.buildkite.PauseQueue(standin.DefaultQueue, false)
		w.passes(low)
		if created := history.created(); created[0] != high {
			w.Errorf("Jobs were created for %v, want %s first", created, high)
		}
	})
}

// jobHistory is the API server's own record of a namespace's Jobs, event by event.
type jobHistory struct {
	mu         sync.Mutex
	uuids      []string
	times      []time.Time // of their creation
	unfinished sets.Set[string]
	most       int
}

func (w *world) recordJobs() *jobHistory {
	jobs := w.k8s.BatchV1().Jobs(w.namespace)
	list, err := jobs.List(w.Context(), metav1.ListOptions{})
	w.must(err)
	events, err := watchtools.NewRetryWatcherWithContext(w.Context(), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) { return jobs.Watch(ctx, o) },
	})
	w.must(err)

	h := &jobHistory{unfinished: sets.New[string]()}
	go func() {
		for event := range events.ResultChan() {
			if job, ok := event.Object.(*batchv1.Job); ok {
				h.record(event.Type, job)
			}
		}
	}()
	return h
}

func (h *jobHistory) record(event watch.EventType, job *batchv1.Job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if event == watch.Added {
		h.uuids, h.times = append(h.uuids, kubejob.UUID(job)), append(h.times, time.Now())
	}
	if event == watch.Deleted || kubejob.Finished(job) {
		h.unfinished.Delete(job.Name)
	} else {
		h.unfinished.Insert(job.Name)
	}
	h.most = max(h.most, h.unfinished.Len())
}

// created lists the job of each Job that was created, in order.
func (h *jobHistory) created() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.uuids
}

// peak is the most Jobs that were unfinished at once.
func (h *jobHistory) peak() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.most
}

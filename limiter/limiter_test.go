package limiter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap/zaptest"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
	"github.com/slipway-ci/slipway/monitor"
)

func TestFreedSlotIsRefilledWithNoPollAndNoWait(t *testing.T) {
	run(t, func(r *rig) {
		r.start(2)
		r.see("a", "b", "c")
		r.poll(monitor.Update{Seen: []*monitor.Job{{UUID: "urgent", Priority: 1}}})
		r.expect(2, "a", "b")
		r.finish("a", "closed")
		r.expect(2, "urgent")
		r.must(r.k8s.BatchV1().Jobs("ci").Delete(r.Context(), "b", metav1.DeleteOptions{}))
		r.expect(2, "c")
	})
}

func TestExistingJobsAreCounted(t *testing.T) {
	run(t, func(r *rig) {
		r.createJob("old", 1)
		r.finish(r.createJob("done", 1), "closed")
		r.start(2)
		r.expect(1)
		r.see("old", "a", "b")
		r.expect(2, "a")
	})
}

func TestOneUnfinishedJobPerBuildkiteJob(t *testing.T) {
	run(t, func(r *rig) {
		r.start(0)
		r.see("a", "a")
		r.see("a")
		r.expect(1, "a")

		r.finish("a", "") // the watcher may yet fail it
		r.see("a")
		r.expect(0)

		r.finish("a", "closed")
		r.see("a")
		r.expect(1, "a-2")
	})
}

func TestMissedEventsNeitherBreakTheCapNorLeakASlot(t *testing.T) {
	run(t, func(r *rig) {
		r.start(1)
		r.set(func() { r.deaf = true })
		r.see("a", "b")
		time.Sleep(10 * timeouts.CacheLag)
		r.see("a", "b")
		r.expect(1, "a")

		r.must(r.k8s.BatchV1().Jobs("ci").Delete(r.Context(), "a", metav1.DeleteOptions{}))
		time.Sleep(timeouts.CacheLag + retryInterval)
		r.expect(1, "b")
	})
}

func TestPausedAndGoneJobsDoNotStart(t *testing.T) {
	run(t, func(r *rig) {
		r.start(1)
		r.see("a", "b", "c")
		r.expect(1, "a")
		r.poll(monitor.Update{Paused: true, Gone: []string{"b"}})
		r.finish("a", "closed")
		r.expect(0)
		r.see()
		r.expect(1, "c")
	})
}

func TestOnlyReservedJobsStart(t *testing.T) {
	run(t, func(r *rig) {
		r.taken, r.down = []string{"a"}, true
		r.start(1)
		r.see("a", "b")
		time.Sleep(3*retryInterval + time.Millisecond)
		r.expect(0)
		r.set(func() {
			r.down = false
			if r.reserves > 4 {
				r.Errorf("%d calls in 3 s to a Buildkite that is down", r.reserves)
			}
		})
		time.Sleep(retryInterval)
		r.expect(1, "b")
	})
}

func TestJobsOfOnePollShareAReservationButWaitForNoStraggler(t *testing.T) {
	run(t, func(r *rig) {
		r.fetchTimes = map[string]time.Duration{"a": time.Millisecond, "b": 2 * time.Millisecond, "slow": time.Minute}
		r.start(0)
		r.see("a", "b", "slow")
		time.Sleep(2 * batchTime)
		r.expect(2, "a", "b")
		r.set(func() {
			if r.reserves != 1 {
				t.Errorf("%d calls, want 1", r.reserves)
			}
		})
		time.Sleep(time.Minute)
	})
}

func TestOnlyAWindowIsPlanned(t *testing.T) {
	run(t, func(r *rig) {
		r.start(1)
		var uuids []string
		for i := range 1000 {
			uuids = append(uuids, fmt.Sprint("job-", i))
		}
		r.see(uuids...)
		r.expect(1, "job-0")
		r.set(func() {
			if most := 1 + r.limiter.config.JobCreationConcurrency; r.planned > most {
				t.Errorf("%d jobs were planned, want at most %d", r.planned, most)
			}
		})
	})
}

func TestRetryGoesAheadOfWaitingJobs(t *testing.T) {
	run(t, func(r *rig) {
		r.start(1)
		r.see("lost")
		r.poll(monitor.Update{Seen: []*monitor.Job{{UUID: "urgent", Priority: 9}}})
		r.expect(1, "lost")
		r.finish("lost", "retrying")
		r.expect(1, "lost-2")
		r.finish("lost-2", "closed")
		r.expect(1, "urgent")
	})
}

func TestSlotOfAFailedJobIsKeptWhileItsPodIsAwaited(t *testing.T) {
	for outcome, next := range map[string]string{"retrying": "lost-2", "": "waiting"} {
		run(t, func(r *rig) {
			r.start(1)
			r.see("lost")
			r.see("waiting")
			r.expect(1, "lost")
			job, err := r.k8s.BatchV1().Jobs("ci").Get(r.Context(), "lost", metav1.GetOptions{})
			r.must(err)
			job.Annotations[kubejob.WorkersAnnotation] = "container-0"
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
			_, err = r.k8s.BatchV1().Jobs("ci").Update(r.Context(), job, metav1.UpdateOptions{})
			r.must(err)
			time.Sleep(timeouts.PodLag)
			r.see("waiting")
			r.expect(0)
			if outcome == "" {
				time.Sleep(timeouts.Verdict)
				r.see("waiting")
			} else {
				r.finish("lost", outcome)
			}
			r.expect(1, next)
		})
	}
}

func TestCancelledRetryIsNotAskedAboutInALoop(t *testing.T) {
	run(t, func(r *rig) {
		r.taken = []string{"lost"}
		r.finish(r.createJob("lost", 1), "retrying")
		r.start(1)
		time.Sleep(10 * retryInterval)
		r.expect(0)
		r.set(func() {
			if r.reserves > 11 {
				t.Errorf("%d calls in 10 s", r.reserves)
			}
		})
	})
}

func TestSuspendedJobThatWasGivenBackIsLeftToOthersForAWhile(t *testing.T) {
	run(t, func(r *rig) {
		r.start(1)
		r.see("a")
		r.expect(1, "a")
		r.stopAndDelete("a", cause.GivenBack)
		r.see("a")
		r.expect(0)
		time.Sleep(r.limiter.config.SharedQueueGiveBackAfter + retryInterval)
		r.see("a")
		r.expect(1, "a-2")
	})
}

func TestDeletedJobThatWasStoppedForAnotherCauseMayStartAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		r.start(1)
		r.see("a")
		r.expect(1, "a")
		r.stopAndDelete("a", cause.PendingTimeout)
		r.see("a")
		r.expect(1, "a-2")
	})
}

func (r *rig) stopAndDelete(name string, kind cause.Kind) {
	jobs := r.k8s.BatchV1().Jobs("ci")
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, kubejob.CauseAnnotation, kubejob.Encode(cause.Newf(kind, "Stopped.")))
	_, err := jobs.Patch(r.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	r.must(errors.Join(err, jobs.Delete(r.Context(), name, metav1.DeleteOptions{})))
	synctest.Wait()
}

func TestPositionsCoverEveryWaitingJob(t *testing.T) {
	run(t, func(r *rig) {
		r.start(1)
		for i := range 100 {
			r.see(fmt.Sprint(i))
		}
		r.poll(monitor.Update{Queue: "paused", Paused: true, Seen: []*monitor.Job{{UUID: "last", Queue: "paused"}}})
		positions := r.limiter.QueuePositions()
		if len(positions) != 100 {
			r.Fatalf("%d jobs have a position, want 100", len(positions))
		}
		wantAt := map[int]string{1: "1: Waiting for a free slot", 99: "99: Behind other jobs", 100: "last: Waiting: its queue is paused"}
		for position, want := range wantAt {
			s := positions[position-1]
			if got := s.Job.UUID + ": " + s.Cause.Message; s.Position != position || !strings.HasPrefix(got, want) {
				r.Errorf("at %d is %q, want %q at %d", s.Position, got, want, position)
			}
		}
	})
}

func TestAMemberWhoseFailureWasLostDoesNotWaitAgain(t *testing.T) {
	run(t, func(r *rig) {
		r.gangs = map[string]*render.Gang{"a": {Name: "g", Size: 2}}
		r.start(0, func(o *options) { o.config.Gangs = true })
		r.see("a")
		time.Sleep(r.limiter.config.GangTimeout + retryInterval)
		r.see("a")
		r.set(func() {
			if r.failures != 2 {
				r.Errorf("it was failed %d times, want once for each time that it was listed", r.failures)
			}
		})
	})
}

func TestARetryStartsAloneUnlessItsGangNeverStarted(t *testing.T) {
	run(t, func(r *rig) {
		r.gangs = map[string]*render.Gang{
			"a":       {Name: "broken", Size: 2},
			"a-again": {Name: "broken", Size: 2, Retried: true},
			"b-again": {Name: "other", Size: 2, Retried: true},
		}
		r.start(0, func(o *options) { o.config.Gangs = true })
		r.see("a")
		time.Sleep(r.limiter.config.GangTimeout + retryInterval)
		r.see("a-again", "b-again")
		time.Sleep(time.Minute)
		r.expect(1, "b-again")
	})
}

func TestHangingFailuresHoldUpNoValidJob(t *testing.T) {
	run(t, func(r *rig) {
		r.finishHangs = true
		r.start(1)
		for i := range 2 * mostRefusals {
			r.see(fmt.Sprint("invalid-", i))
		}
		r.see("valid")
		time.Sleep(retryInterval)
		r.expect(1, "valid")
		r.set(func() {
			if r.failures != mostRefusals {
				r.Errorf("%d jobs are being failed at once, want %d", r.failures, mostRefusals)
			}
		})
	})
}

func TestHalfCreatedGangIsCountedUntilItsJobsAreSeen(t *testing.T) {
	run(t, func(r *rig) {
		r.gangs = map[string]*render.Gang{"a": {Name: "g", Size: 3}, "b": {Name: "g", Size: 3, Rank: 1}, "c": {Name: "g", Size: 3, Rank: 2}}
		r.withJob, r.launchError = 2, cause.Newf(cause.Rejected, "No.")
		r.start(3, func(o *options) { o.config.Gangs = true })
		r.see("a", "b", "c")
		time.Sleep(retryInterval)
		r.expect(2)
		time.Sleep(timeouts.CacheLag + retryInterval) // the API server then says that there are none
		r.expect(0)
	})
}

// counting is a program's own handler. Like one that embeds a worker, it has a scheduler's methods too.
type counting struct {
	*rig
	created []string
}

func (c *counting) Create(_ context.Context, job *monitor.Job) error {
	c.created = append(c.created, job.UUID)
	return nil
}

func TestHandlerThatEmbedsASchedulerHasItsOwnCreateCalled(t *testing.T) {
	run(t, func(r *rig) {
		handler := &counting{rig: r}
		r.limiter = NewLimiter(zaptest.NewLogger(t), handler, 1)
		r.must(r.limiter.RegisterInformer(r.Context(), informers.NewSharedInformerFactory(r.k8s, 0)))
		r.see("a", "b")
		if !slices.Equal(handler.created, []string{"a"}) {
			r.Errorf("Create was called for %q, want a", handler.created)
		}
	})
}

func TestHandlerIsRefusedWhenTheConfigNeedsAScheduler(t *testing.T) {
	for want, change := range map[string]func(*api.Config){
		"gangs": func(cfg *api.Config) { cfg.Gangs = true },
		"quota": func(cfg *api.Config) { cfg.Tenants = []api.Tenant{{Name: "t", Quota: corev1.ResourceList{"cpu": {}}}} },
	} {
		run(t, func(r *rig) {
			limiter := NewLimiter(zaptest.NewLogger(t), &counting{}, 1, func(o *options) { change(&o.config) })
			err := limiter.RegisterInformer(r.Context(), informers.NewSharedInformerFactory(r.k8s, 0))
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "limiter.New") {
				r.Errorf("the error is %v, want it to name %s and the fix", err, want)
			}
		})
	}
}

func TestInadmissibleJobIsToldWhyOnceItsPageIsReadyForNews(t *testing.T) {
	run(t, func(r *rig) {
		r.quietUntil = time.Now().Add(5 * time.Second)
		r.start(1, func(o *options) { o.config.SharedQueue = true })
		r.see("invalid")
		time.Sleep(time.Minute)
		r.set(func() {
			if !slices.Equal(r.told, []cause.Kind{cause.GivenBack}) {
				r.Errorf("it was told %q, want once that it is left for others", r.told)
			}
		})
	})
}

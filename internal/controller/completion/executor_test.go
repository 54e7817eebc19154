package completion

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/report"
)

func TestJobGetsItsTTLOnlyOnceReported(t *testing.T) {
	run(t, func(r *rig) {
		r.locked(func() { r.down = true })
		r.setPod(exited(1), unstartable())
		time.Sleep(time.Hour)
		if ttl := r.current().Spec.TTLSecondsAfterFinished; ttl != nil {
			r.Fatalf("the Job has a TTL of %d s and Buildkite has not been told", *ttl)
		}

		r.locked(func() { r.down = false })
		time.Sleep(longestRetry)
		if ttl := r.current().Spec.TTLSecondsAfterFinished; ttl == nil || *ttl != 600 {
			r.Errorf("the TTL is %v, want 600", ttl)
		}
		if len(r.failures) != 1 || !strings.Contains(r.failures[0], "Container checkout cannot be started") {
			r.Errorf("failures: %q", r.failures)
		}
	})
}

func TestJobThatAnAgentHasIsNeverFailed(t *testing.T) {
	run(t, func(r *rig) {
		r.locked(func() { r.state = api.JobRunning })
		r.setPod(exited(27), exited(1))
		if job := r.current(); len(r.failures) > 0 || job.Spec.TTLSecondsAfterFinished == nil {
			r.Errorf("failures %q, TTL %v", r.failures, job.Spec.TTLSecondsAfterFinished)
		}
	})
}

func TestReservationIsRenewedOnlyOnTheWay(t *testing.T) {
	run(t, func(r *rig) {
		r.setPod(running, waiting)
		time.Sleep(10 * time.Minute)
		r.setPod(running, running)
		r.locked(func() { r.state = api.JobRunning })
		time.Sleep(time.Minute)
		var renewals int
		r.locked(func() { renewals = len(r.renewals) })
		if renewals < 10 || renewals > 20 || r.renewals[0] != 2*time.Minute {
			r.Errorf("renewals in 10 minutes: %v", r.renewals)
		}
		time.Sleep(10 * time.Minute)
		r.locked(func() {
			if len(r.renewals) != renewals {
				r.Error("the reservation was renewed after the agent took the job")
			}
		})
	})
}

func TestPodWhoseGateMayHaveOpenedIsLeftUntilItsJobIsOver(t *testing.T) {
	run(t, func(r *rig) {
		r.setPod(running, running)
		r.locked(func() { r.state = api.JobCanceling })
		time.Sleep(time.Hour)
		if kubejob.Read(r.current()).IsExpiring() {
			r.Fatal("the Job was stopped while its agent was cancelling")
		}
		r.locked(func() { r.state = api.JobCanceled })
		time.Sleep(acquiredCheckInterval + lifecycle.WindDown)
		if !kubejob.Read(r.current()).IsExpiring() {
			r.Error("the Job outlived its job")
		}
	})
}

func TestNotificationsStayWithinBuildkitesLimit(t *testing.T) {
	run(t, func(r *rig) {
		const left = 3 // by earlier attempts
		r.job.Annotations[kubejob.HistoryAnnotation] = kubejob.Encode(kubejob.History{Notices: report.NoticesWithJob - left})
		_, err := r.k8s.BatchV1().Jobs(r.job.Namespace).Update(r.Context(), r.job, metav1.UpdateOptions{})
		r.must(err)
		synctest.Wait()
		for i := range 2 * left {
			r.refusePod(fmt.Sprintf("exceeded quota: q%d, requested: cpu=1, used: cpu=1, limited: cpu=1", i))
			time.Sleep(time.Minute)
		}
		r.locked(func() {
			if len(r.notices) != left {
				r.Errorf("notifications: %q, want %d", r.notices, left)
			}
		})
	})
}

func TestUnchangedReasonIsToldOnce(t *testing.T) {
	run(t, func(r *rig) {
		for i := range 20 {
			const refusal = `Error creating: pods "p-%d" is forbidden: exceeded quota: q, requested: cpu=1, used: cpu=%[1]d, limited: cpu=20`
			r.refusePod(fmt.Sprintf(refusal, i))
			time.Sleep(time.Minute)
		}
		r.locked(func() {
			if len(r.notices) != 1 {
				r.Errorf("notifications: %q", r.notices)
			}
		})
	})
}

func TestLatestReasonArrivesAfterAnOutage(t *testing.T) {
	run(t, func(r *rig) {
		r.locked(func() { r.down = true })
		for _, quota := range []string{"earlier", "later"} {
			r.refusePod("exceeded quota: " + quota + ", requested: cpu=1, used: cpu=1, limited: cpu=1")
			time.Sleep(5 * time.Minute)
		}
		r.locked(func() { r.down = false })
		time.Sleep(time.Minute)
		r.locked(func() {
			if len(r.notices) != 1 || !strings.Contains(r.notices[0].Detail, "later") {
				r.Errorf("notifications: %q", r.notices)
			}
		})
	})
}

package integration

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

// slowNodes returns the config that puts every pod on a node where it takes this long to start.
func (w *world) slowNodes(startTime time.Duration) string {
	return w.simulate(simnode.Options{Prepare: func(ctx context.Context, _ *corev1.Pod) { sleep(ctx, startTime) }})
}

// passesInItsFirstPod waits for a job to pass, and checks that no agent came with a dead token.
func (w *world) passesInItsFirstPod(job string) {
	w.Helper()
	w.passesOnJobToken(job)
	if jobs, registers := len(w.jobsOf(job)), w.buildkite.Calls(standin.AgentRegister); jobs != 1 || registers != 1 {
		w.Errorf("the job took %d Jobs and %d tries to register, want one of each", jobs, registers)
	}
}

func TestSlowTokenCallFailsNoJob(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.start(w.simulate(simnode.Options{}))
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		if call.Endpoint == standin.StackTokens {
			return standintest.Fault{Delay: 11 * time.Second}
		}
		return standintest.Fault{}
	})
	w.passesInItsFirstPod(w.step("true", ""))
}

func TestSlowPodStartsWhateverBuildkitesClockSays(t *testing.T) {
	t.Parallel()
	for name, skew := range map[string]time.Duration{"ahead": time.Minute, "behind": -time.Minute} {
		t.Run(name, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			w.replaceBuildkite(standin.Options{Clock: standintest.SkewedClock{Ahead: skew}})
			// The pod outwaits its first token, which lasts no longer than a reservation.
			w.start(w.slowNodes(12*time.Second) + reservationsOf(9*time.Second) + quickChecks)
			w.passesInItsFirstPod(w.step("true", ""))
		})
	}
}

// Buildkite does not promise a second token for a job.
func TestPodThatStartsWithinItsReservationNeedsOneToken(t *testing.T) {
	w := newControlPlaneWorld(t)
	job := uuid.New().String()
	var issued atomic.Bool
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		if call.Endpoint != standin.StackTokens || !bytes.Contains(call.Body, []byte(job)) {
			return standintest.Fault{}
		}
		isRepeat := issued.Swap(true)
		if isRepeat {
			return standintest.Fault{Body: fmt.Sprintf(`{"job_acquisition_tokens": [], "not_issued": [%q]}`, job)}
		}
		return standintest.Fault{}
	})
	// That is longer than a job's first reservation, of 30 seconds.
	w.start(w.slowNodes(40 * time.Second))
	w.passesInItsFirstPod(w.queue(standin.JobSpec{UUID: job, Command: "true"}))
}

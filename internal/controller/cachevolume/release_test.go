package cachevolume

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/slot"
)

// runToExit runs a job on the pool's free volume until its command exits with exitCode and its agent with agentMessage.
func (r *rig) runToExit(exitCode int32, agentMessage string) Grant {
	r.Helper()
	grant := r.lease(wish{}, hit)
	job, pod := r.launch(grant)
	job.Annotations[kubejob.WorkersAnnotation] = kubejob.Encode([]string{"command"})
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	pod.Status.Phase = corev1.PodSucceeded
	for name, exit := range map[string]*corev1.ContainerStateTerminated{
		kubejob.AgentContainer: {StartedAt: metav1.Now(), Message: agentMessage}, "command": {ExitCode: exitCode},
	} {
		status := corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Terminated: exit}}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
	r.must(r.k8s.Tracker().Update(corev1.SchemeGroupVersion.WithResource("pods"), pod, pod.Namespace))
	r.update(job)
	return grant
}

func TestJobStateDecidesAfterExitStatus255(t *testing.T) {
	for state, expected := range map[api.JobState]result{"finished": hit, "canceled": fresh, "timed_out": fresh, "running": fresh, "": fresh} {
		run(t, api.Caches{}, func(r *rig) {
			r.use(wish{}, fresh)
			r.over["job-2"] = state
			r.runToExit(255, "")
			r.lease(wish{}, expected)
		})
	}
}

// unavailableBuildkite fails until recoveryTime.
type unavailableBuildkite struct {
	Buildkite
	recoveryTime time.Time
}

func (b unavailableBuildkite) States(ctx context.Context, uuids []string) (map[string]api.JobState, error) {
	if time.Now().Before(b.recoveryTime) {
		return nil, errors.New("503 Service Unavailable")
	}
	return b.Buildkite.States(ctx, uuids)
}

func TestVolumeStaysLeasedUntilTheJobStateIsKnown(t *testing.T) {
	run(t, api.Caches{MaxVolumes: 1}, func(r *rig) {
		r.keeper.Buildkite = unavailableBuildkite{r, time.Now().Add(time.Minute)}
		r.use(wish{}, fresh)
		r.over["job-2"] = api.JobFinished
		r.runToExit(255, "")
		r.lease(wish{}, busy)
		r.pass(time.Minute + retryInterval)
		r.lease(wish{}, hit)
	})
}

func TestVolumeKeepsItsFirstReportedArchitecture(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		r.use(wish{}, fresh) // reports none, as a pod of an earlier release
		var actual []string
		for _, message := range []string{"slipway-machine/1 aarch64\n", "", "slipway-machine/1 \n", "slipway-machine/1 x86_64\n"} {
			actual = append(actual, r.runToExit(0, message).Lease.Architecture)
		}
		if expected := []string{"", "arm64", "arm64", "arm64"}; !slices.Equal(actual, expected) {
			r.Errorf("the leases have architectures %q, expected %q", actual, expected)
		}
		r.expectMessage(r.lease(wish{}, fresh), "two CPU architectures")
	})
}

// timedSlot measures how long it is released.
type timedSlot struct {
	releasedAt  time.Time
	releasedFor time.Duration
}

func (s *timedSlot) Release() {
	if s.releasedAt.IsZero() {
		s.releasedAt = time.Now()
	}
}

func (s *timedSlot) Acquire() {
	if !s.releasedAt.IsZero() {
		s.releasedAt, s.releasedFor = time.Time{}, s.releasedFor+time.Since(s.releasedAt)
	}
}

func TestWaitForAVolumeReleasesTheCreationSlot(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"hand-over": func(r *rig) {
			first := r.lease(wish{}, fresh)
			r.launch(first)
			r.over[first.Lease.UUID] = api.JobFinished
		},
		"eviction": func(r *rig) {
			r.updateClaim(r.use(wish{pipeline: "other"}, fresh), func(claim *corev1.PersistentVolumeClaim) {
				claim.DeletionTimestamp = new(metav1.Now())
			})
		},
	} {
		run(t, api.Caches{MaxTotal: gibibytes(1)}, func(r *rig) {
			prepare(r)
			held, startTime := &timedSlot{}, time.Now()
			r.leaseWithContext(slot.NewContext(r.Context(), held), r.keeper, wish{})
			if elapsed := time.Since(startTime); elapsed == 0 || held.releasedFor != elapsed || !held.releasedAt.IsZero() {
				r.Errorf("%s: Lease took %v and left the slot as %+v, expected it released throughout and then acquired", name, elapsed, held)
			}
		})
	}
}

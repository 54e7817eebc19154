package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap/zaptest"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/controller/egress"
	"github.com/slipway-ci/slipway/internal/controller/warmpool"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

// rig is a launcher on a fake cluster, in fake time. It plays Buildkite and the reporter.
type rig struct {
	*testing.T
	*Launcher
	k8s *fake.Clientset
	// writes are those that were tried, as "verb resource". fail gives the error for each, by its number from 0.
	writes []string
	fail   func(n int) error
	// reservedUntil is when the reservations lapse, and lastWrite when the last write was tried.
	reservedUntil, lastWrite time.Time
}

func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, k8s: fake.NewClientset(), fail: func(int) error { return nil }, reservedUntil: time.Now().Add(20 * time.Second)}
		cfg, untyped := api.DefaultConfig(), dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
		r.k8s.PrependReactor("*", "*", r.record)
		untyped.PrependReactor("*", "*", r.record)
		r.Launcher = &Launcher{
			Log: zaptest.NewLogger(t), K8s: r.k8s, Objects: objects.Client{Dynamic: untyped, Namespace: cfg.Namespace},
			Buildkite: r, Config: &cfg, Clock: clock.RealClock{}, Metrics: metrics.NewScheduler(nil), Reporter: r,
			Warm: warmpool.New(warmpool.Options{Clock: clock.RealClock{}}), Caches: cachevolume.New(cachevolume.Options{Config: &cfg}),
			Egress: &egress.Labeler{},
		}
		test(r)
	})
}

func (r *rig) record(action k8stesting.Action) (handled bool, _ runtime.Object, err error) {
	if verb := action.GetVerb(); verb == "create" || verb == "patch" {
		err = r.fail(len(r.writes))
		r.writes, r.lastWrite = append(r.writes, verb+" "+action.GetResource().Resource), time.Now()
	}
	return err != nil, nil, err
}

func (r *rig) EnsureReserved(context.Context, string) (time.Duration, error) {
	if left := time.Until(r.reservedUntil); left > 0 {
		return left, nil
	}
	return 0, api.ErrJobTaken
}

func (*rig) IssueToken(context.Context, string) (api.JobToken, error) { return api.JobToken{}, nil }
func (*rig) Explain(string, *cause.Cause) bool                        { return true }
func (*rig) AnnounceCache(admission.Attempt, string)                  {}
func (*rig) Announce(admission.Attempt, string)                       {}

// launch launches one job, or a gang of more.
func (r *rig) launch(jobs int) (withJob int, err error) {
	var admitted admission.Admission
	for rank := range jobs {
		job := &api.Job{UUID: fmt.Sprint("job", rank)}
		rendered, err := render.Job(render.Input{Config: r.Config, Job: job, Attempt: 1})
		if err != nil {
			r.Fatal(err)
		}
		plan := &admission.Plan{Job: job, Object: rendered.Job}
		if jobs > 1 {
			plan.Group.Gang = &render.Gang{Name: "gang", Size: jobs, Rank: rank}
		}
		admitted = append(admitted, admission.Attempt{Plan: plan, Number: 1})
	}
	return r.Launch(r.Context(), admitted)
}

func (r *rig) jobs() (records []*kubejob.Record) {
	list, err := r.k8s.BatchV1().Jobs("").List(r.Context(), metav1.ListOptions{})
	if err != nil {
		r.Fatal(err)
	}
	for i := range list.Items {
		records = append(records, kubejob.Read(&list.Items[i]))
	}
	return records
}

var (
	errQuotaFull = apierrors.NewForbidden(batchv1.Resource("jobs"), "x",
		errors.New("exceeded quota: q, requested: count/jobs.batch=1, used: count/jobs.batch=1, limited: count/jobs.batch=1"))
	errInvalid = apierrors.NewBadRequest("no")
)

func TestNoJobIsTriedForAfterItsReservation(t *testing.T) {
	run(t, func(r *rig) {
		r.fail = func(int) error { return errQuotaFull }
		if _, err := r.launch(1); err == nil || len(r.writes) < 2 || !r.lastWrite.Before(r.reservedUntil) {
			r.Errorf("%d tries, the last %v after the reservation; error: %v", len(r.writes), r.lastWrite.Sub(r.reservedUntil), err)
		}
		r.writes = nil
		if withJob, err := r.launch(1); withJob != 0 || !errors.Is(err, api.ErrJobTaken) || len(r.writes) > 0 {
			r.Errorf("with no reservation: %d may have a Job, after %q; error: %v", withJob, r.writes, err)
		}
	})
}

func TestGroupIsMarkedAsCreatedLast(t *testing.T) {
	run(t, func(r *rig) {
		if withJob, err := r.launch(2); withJob != 2 || err != nil {
			r.Fatalf("Launch() = %d, %v", withJob, err)
		}
		expected := []string{"create jobs", "create jobs", "create networkpolicies", "create services", "patch jobs", "patch jobs"}
		if diff := cmp.Diff(expected, r.writes); diff != "" {
			r.Errorf("writes (-want +got):\n%s", diff)
		}
		for _, job := range r.jobs() {
			if job.Group.Incomplete || !job.IsGateShut() || job.Group.Members != 2 || job.StoppedFor != nil {
				r.Errorf("%s has %+v", job.Job.Name, job.Group)
			}
		}
	})
}

func TestGroupThatFailsHalfwayIsStoppedAndStillCounted(t *testing.T) {
	for name, test := range map[string]struct {
		failsFrom, failsTo int // which writes
		err                error
		withJob, jobs      int
		stoppedFor         cause.Kind
	}{
		"the second Job is refused":     {1, 1, errInvalid, 1, 1, cause.Rejected},
		"the second Job gets no answer": {1, 100, errors.New("no answer"), 2, 1, ""},
		"the gang's Service is refused": {3, 3, errInvalid, 3, 3, cause.Rejected},
		"the last Job cannot be marked": {6, 6, errors.New("no answer"), 3, 3, cause.Regrouping},
	} {
		run(t, func(r *rig) {
			r.fail = func(n int) error {
				if n < test.failsFrom || n > test.failsTo {
					return nil
				}
				return test.err
			}
			withJob, _ := r.launch(3)
			jobs := r.jobs()
			mayOpen := func(job *kubejob.Record) bool {
				if test.stoppedFor == "" {
					return !job.Group.Incomplete
				}
				return job.StoppedFor == nil || job.StoppedFor.Kind != test.stoppedFor
			}
			if withJob != test.withJob || len(jobs) != test.jobs || slices.ContainsFunc(jobs, mayOpen) {
				r.Errorf("%s: %d are counted, of %d Jobs; writes: %q", name, withJob, len(jobs), r.writes)
			}
		})
	}
}

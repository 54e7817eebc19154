package limiter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap/zaptest"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/controller/fault"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/testenv/fakek8s"
	"github.com/slipway-ci/slipway/monitor"
)

// rig is a limiter on a fake cluster, in fake time. It plays the
// scheduler and Buildkite itself.
type rig struct {
	*testing.T
	k8s        *fake.Clientset
	limiter    *MaxInFlightLimiter
	fetchTimes map[string]time.Duration
	gangs      map[string]*render.Gang
	// launchError, if set, is what each launch ends with, and withJob how many Jobs it may have made.
	launchError error
	withJob     int
	finishHangs bool

	mu         sync.Mutex
	started    []string // names of the Jobs created
	planned    int
	told       []cause.Kind
	quietUntil time.Time
	failures   int
	reserves   int
	taken      []string // jobs that Buildkite will not reserve
	down       bool     // Buildkite is
	deaf       bool     // watches deliver nothing
}

func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, k8s: fakek8s.NewClientset()}
		r.k8s.PrependWatchReactor("jobs", r.watch)
		test(r)
	})
}

func (r *rig) watch(action k8stesting.Action) (bool, watch.Interface, error) {
	source, err := r.k8s.Tracker().Watch(action.GetResource(), action.GetNamespace())
	return true, watch.Filter(source, func(e watch.Event) (watch.Event, bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return e, !r.deaf
	}), err
}

func (r *rig) start(maxInFlight int, opts ...Option) {
	r.limiter = New(zaptest.NewLogger(r), r, maxInFlight, append(opts, func(o *options) { o.buildkite = r })...)
	if err := r.limiter.RegisterInformer(r.Context(), informers.NewSharedInformerFactory(r.k8s, 0)); err != nil {
		r.Fatal(err)
	}
	synctest.Wait()
}

func (r *rig) set(change func()) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) Plan(_ context.Context, job *monitor.Job, _ int) (*admission.Plan, error) {
	time.Sleep(r.fetchTimes[job.UUID])
	r.mu.Lock()
	defer r.mu.Unlock()
	r.planned++
	if strings.HasPrefix(job.UUID, "invalid") {
		return &admission.Plan{Job: job, Refusal: cause.Newf(cause.NotOffered, "No.")}, nil
	}
	return &admission.Plan{Job: job, Group: render.Group{Gang: r.gangs[job.UUID]}}, nil
}

func (r *rig) Reserve(_ context.Context, uuids []string, _ time.Duration) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserves++
	if r.down {
		return nil, errors.New("no answer")
	}
	return slices.DeleteFunc(uuids, func(uuid string) bool { return slices.Contains(r.taken, uuid) }), nil
}

func (r *rig) Release(context.Context, []string) error { return nil }

func (r *rig) Refuse(ctx context.Context, _ admission.Admission, _ *cause.Cause) error {
	r.mu.Lock()
	r.failures++
	hangs := r.finishHangs
	r.mu.Unlock()
	if hangs {
		<-ctx.Done()
	}
	return nil
}

func (r *rig) Launch(_ context.Context, admitted admission.Admission) (int, error) {
	if r.launchError != nil {
		return r.withJob, r.launchError
	}
	for _, attempt := range admitted {
		name := r.createJob(attempt.Plan.Job.UUID, attempt.Number)
		r.mu.Lock()
		r.started = append(r.started, name)
		r.mu.Unlock()
	}
	return len(admitted), nil
}

func (r *rig) HasUnfinishedJob(ctx context.Context, uuid string) (bool, error) {
	list, err := r.k8s.BatchV1().Jobs("").List(ctx, metav1.ListOptions{LabelSelector: kubejob.UUIDLabel + "=" + uuid})
	return slices.ContainsFunc(list.Items, func(job batchv1.Job) bool { return !kubejob.Finished(&job) }), err
}

func (r *rig) Stop(context.Context, *batchv1.Job, *cause.Cause) error { return nil }

// Explain finds it too soon for as long as the test says.
func (*rig) Remind(string, string) bool { return true }

func (r *rig) Explain(_ string, why *cause.Cause) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.quietUntil) {
		return false
	}
	r.told = append(r.told, why.Kind)
	return true
}

func (r *rig) Faults() *fault.Tracker { return nil }

func (r *rig) must(err error) {
	if err != nil {
		r.Error(err)
	}
}

func (r *rig) createJob(uuid string, attempt int) string {
	name := kubejob.Name("", uuid, attempt)
	_, err := r.k8s.BatchV1().Jobs("ci").Create(r.Context(), &batchv1.Job{
		Name: name, UID: types.UID(name),
		Labels:      map[string]string{kubejob.UUIDLabel: uuid},
		Annotations: map[string]string{kubejob.AttemptAnnotation: fmt.Sprint(attempt)}}, metav1.CreateOptions{})
	r.must(err)
	return name
}

func (r *rig) finish(name, outcome string) {
	job, err := r.k8s.BatchV1().Jobs("ci").Get(r.Context(), name, metav1.GetOptions{})
	r.must(err)
	job.Annotations[kubejob.OutcomeAnnotation] = outcome
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
	_, err = r.k8s.BatchV1().Jobs("ci").Update(r.Context(), job, metav1.UpdateOptions{})
	r.must(err)
	synctest.Wait()
}

func (r *rig) poll(update monitor.Update, uuids ...string) {
	for _, uuid := range uuids {
		update.Seen = append(update.Seen, &monitor.Job{UUID: uuid})
	}
	r.limiter.Update(r.Context(), update)
	synctest.Wait()
}

func (r *rig) see(uuids ...string) { r.poll(monitor.Update{}, uuids...) }

// expect checks the Jobs made since the last check, and how many are in flight.
func (r *rig) expect(inFlight int, started ...string) {
	r.Helper()
	var got []string
	r.set(func() { got, r.started = r.started, nil })
	if diff := cmp.Diff(started, slices.Sorted(slices.Values(got))); diff != "" {
		r.Errorf("Jobs created: %s", diff)
	}
	if n := r.limiter.InFlight(); n != inFlight {
		r.Errorf("%d in flight, want %d", n, inFlight)
	}
}

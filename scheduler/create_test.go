package scheduler

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/zap/zaptest"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	typedbatch "k8s.io/client-go/kubernetes/typed/batch/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// wrapper takes over Create of a real client, as slipway local does to confine its agents.
type wrapper struct {
	kubernetes.Interface
	jobs *wrappedJobs
}

func (w wrapper) BatchV1() typedbatch.BatchV1Interface {
	return wrappedBatch{w.Interface.BatchV1(), w.jobs}
}

type wrappedBatch struct {
	typedbatch.BatchV1Interface
	jobs *wrappedJobs
}

func (b wrappedBatch) Jobs(string) typedbatch.JobInterface { return b.jobs }

type wrappedJobs struct {
	typedbatch.JobInterface
	created int
}

func (j *wrappedJobs) Create(_ context.Context, job *batchv1.Job, _ metav1.CreateOptions) (*batchv1.Job, error) {
	j.created++
	return job, nil
}

func (j *wrappedJobs) List(context.Context, metav1.ListOptions) (*batchv1.JobList, error) {
	return &batchv1.JobList{}, nil
}

// A handler that wraps the worker hides it from the limiter, which then cannot refuse the config itself.
func TestCreateStartsNothingUnderAConfigThatItCannotHonour(t *testing.T) {
	k8s, cfg := fake.NewClientset(), api.DefaultConfig()
	cfg.Gangs = true
	err := New(zaptest.NewLogger(t), k8s, cfg).Create(t.Context(), &api.Job{UUID: "uuid"})
	if err == nil || !strings.Contains(err.Error(), "gangs") {
		t.Errorf("the error is %v, want one that names gangs", err)
	}
	if calls := k8s.Actions(); len(calls) > 0 {
		t.Errorf("it called Kubernetes: %v", calls)
	}
}

func TestCreateMakesTheNextAttemptOnlyOnceTheLastIsOver(t *testing.T) {
	k8s, cfg := fake.NewClientset(), api.DefaultConfig()
	worker := New(zaptest.NewLogger(t), k8s, cfg)
	create := func() []*kubejob.Record {
		createErr := worker.Create(t.Context(), &api.Job{UUID: "uuid"})
		attempts, err := cluster.ListAttempts(t.Context(), k8s, &cfg, "uuid")
		if err := errors.Join(createErr, err); err != nil {
			t.Fatal(err)
		}
		return attempts
	}
	first := create()[0].Job
	if attempts := create(); len(attempts) != 1 {
		t.Fatalf("%d Jobs while the first is under way", len(attempts))
	}
	first.Annotations[kubejob.OutcomeAnnotation] = string(kubejob.Retrying)
	first.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
	if _, err := k8s.BatchV1().Jobs(first.Namespace).Update(t.Context(), first, metav1.UpdateOptions{}); err != nil {
		t.Fatal(err)
	}
	if attempts := create(); len(attempts) != 2 || attempts[1].Number != 2 || attempts[1].History.Losses != 1 {
		t.Errorf("the Jobs are %v, want a second attempt after one loss", attempts)
	}
}

func TestWrappedClientIsNotBypassed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s went round the wrapper", r.Method, r.URL)
	}))
	defer server.Close()
	client := wrapper{kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), &wrappedJobs{}}
	err := New(zaptest.NewLogger(t), client, api.DefaultConfig()).Create(t.Context(), &api.Job{UUID: "uuid"})
	if err != nil || client.jobs.created != 1 {
		t.Errorf("the wrapper created %d Jobs, want 1; error: %v", client.jobs.created, err)
	}
}

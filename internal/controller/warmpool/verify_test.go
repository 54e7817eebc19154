package warmpool

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

func (r *rig) createTokenSecret() {
	secret := &corev1.Secret{Name: r.Config.AgentTokenSecret, ResourceVersion: "2"}
	_, err := r.k8s.CoreV1().Secrets(r.Config.Namespace).Create(r.Context(), secret, metav1.CreateOptions{})
	r.must(err)
}

func TestStalePodIsReplacedWithoutAClaim(t *testing.T) {
	run(t, func(r *rig) {
		original := r.parked.Name
		time.Sleep(2 * sweepInterval)
		synctest.Wait()
		r.wrote()
		r.createTokenSecret()
		time.Sleep(2 * sweepInterval)
		synctest.Wait()
		if r.parked.Name == original {
			r.Error("the pod was not replaced after its Secret changed")
		}
	})
}

func TestListedPodIsNotClaimedWhileItsInputsCannotBeRead(t *testing.T) {
	run(t, func(r *rig) {
		isFailing := true
		r.k8s.PrependReactor("get", "secrets", func(k8stesting.Action) (bool, runtime.Object, error) {
			return isFailing, nil, errors.New("unavailable")
		})
		if r.claimFor("first") {
			r.Error("an unverified pod was claimed")
		}
		isFailing = false
		if !r.claimFor("second") {
			r.Error("the pod was not kept for the next job")
		}
	})
}

func TestInputsThatAdmissionAddsAreVerified(t *testing.T) {
	pool := New(Options{K8s: fake.NewClientset(), Config: new(api.DefaultConfig())})
	injected := corev1.Volume{Name: "v", Secret: &corev1.SecretVolumeSource{SecretName: "injected"}}
	w := warmPod("pod", "s", 0, 0)
	w.Pod = &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{injected}}}
	for expected, previousInputs := range map[error][]objectKey{errStale: nil, nil: listInputs(&w.Pod.Spec)} {
		versions, err := recordInputs(t.Context(), pool.newInputReader(), &corev1.PodSpec{}, previousInputs, nil)
		if err != nil {
			t.Fatal(err)
		}
		w.Job.Annotations = map[string]string{kubejob.InputsAnnotation: versions}
		w.Record = kubejob.Read(w.Job)
		if err := verifyObjects(t.Context(), pool.newInputReader(), w); !errors.Is(err, expected) {
			t.Errorf("with the versions %s: got %v, expected %v", versions, err, expected)
		}
	}
}

func TestNoPodIsCreatedForAnImageThatCannotBeResolved(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"not found": http.NotFound,
		"timeout":   func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		server := httptest.NewServer(handler)
		cfg := &api.Config{WarmRegistries: []api.WarmRegistry{{Host: "registry.test", Mirror: server.URL}}}
		inputs := New(Options{K8s: fake.NewClientset(), Config: cfg}).newInputReader()
		images := []render.TaggedImage{{Image: "registry.test/app:1", Container: "c"}}
		if _, err := recordInputs(t.Context(), inputs, &corev1.PodSpec{}, nil, images); err == nil {
			t.Errorf("%s: expected an error", name)
		}
		server.Close()
	}
}

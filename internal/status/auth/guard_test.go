package auth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
)

// guarded is a status behind a guard, as a transport.
type guarded struct {
	http.Handler
	k8s *fake.Clientset
}

func newGuarded(k8s *fake.Clientset) guarded {
	guard := NewGuard(zap.NewNop(), k8s, types.NamespacedName{Namespace: "jobs", Name: "ci-status"})
	return guarded{guard.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), k8s}
}

func (g guarded) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	g.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

func (g guarded) reader() *Transport {
	return &Transport{Next: g, Connect: func() (kubernetes.Interface, error) { return g.k8s, nil }}
}

func expect(t *testing.T, what string, transport http.RoundTripper, key string, want int) {
	t.Helper()
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set(keyHeader, key)
	response, err := transport.RoundTrip(request)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		t.Errorf("%s: status %d, want %d", what, response.StatusCode, want)
	}
}

func TestOnlyARecentKeyIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuarded(fake.NewClientset())
		expect(t, "no key, before there is one", g, "", http.StatusForbidden)
		expect(t, "no key", g, "", http.StatusForbidden)
		expect(t, "a wrong key", g, "wrong", http.StatusForbidden)
		first, second := g.reader(), g.reader()
		expect(t, "a reader", first, "", http.StatusOK)

		time.Sleep(rotationPeriod)
		expect(t, "a later reader", second, "", http.StatusOK)
		expect(t, "a key that was just replaced", g, first.key, http.StatusOK)

		time.Sleep(keyLifetime - rotationPeriod)
		expect(t, "the later key", g, second.key, http.StatusOK)
		expect(t, "an expired key", g, first.key, http.StatusForbidden)
		expect(t, "a reader whose key has expired", first, "", http.StatusOK)

		first.Next = newGuarded(g.k8s)
		expect(t, "the last leader's key", first.Next, first.key, http.StatusForbidden)
		expect(t, "a reader after a failover", first, "", http.StatusOK)
	})
}

func TestRefusedRequestsCauseFewCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, broken := newGuarded(fake.NewClientset()), true
		g.k8s.PrependReactor("create", "leases", func(k8stesting.Action) (bool, runtime.Object, error) {
			return broken, nil, errors.New("down")
		})
		for range 100 {
			expect(t, "while the Lease cannot be written", g, "", http.StatusServiceUnavailable)
		}
		broken = false
		time.Sleep(retryPeriod)
		for range 100 {
			expect(t, "once it can", g, "", http.StatusForbidden)
		}
		if calls := len(g.k8s.Actions()); calls != 4 {
			t.Errorf("%d calls, want a read and a write for each of two tries", calls)
		}
	})
}

func TestAReaderWhoCannotGetTheLeaseIsToldWhich(t *testing.T) {
	reader := newGuarded(fake.NewClientset()).reader()
	reader.Connect = func() (kubernetes.Interface, error) { return nil, errors.New("no kubeconfig") }
	response, err := reader.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil))
	if err == nil {
		defer response.Body.Close()
		t.Fatalf("status %d, want an error", response.StatusCode)
	}
	if want := "needs get on Lease jobs/ci-status: no kubeconfig"; !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %q, want %q in it", err, want)
	}
}

package auth

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Transport reads from a [Guard] as a user. It fetches the key when it is asked for one, and keeps
// it for later requests. It is only for requests without a body, and not for concurrent use.
type Transport struct {
	Next http.RoundTripper
	// Connect returns the user's client. It is not called for a controller that asks for no key.
	Connect func() (kubernetes.Interface, error)

	key string
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.send(req)
	if err != nil {
		return nil, err
	}
	lease := response.Header.Get(leaseHeader)
	if lease == "" {
		return response, nil
	}
	_ = response.Body.Close()
	t.key, err = t.fetchKey(req.Context(), lease)
	if err != nil {
		return nil, fmt.Errorf("reading the status needs get on Lease %s: %w", lease, err)
	}
	return t.send(req)
}

func (t *Transport) send(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set(keyHeader, t.key)
	return t.Next.RoundTrip(req)
}

func (t *Transport) fetchKey(ctx context.Context, lease string) (string, error) {
	k8s, err := t.Connect()
	if err != nil {
		return "", err
	}
	namespace, name, _ := strings.Cut(lease, "/")
	found, err := k8s.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return found.Annotations[keyAnnotation], nil
}

package rest

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	kuberest "k8s.io/client-go/rest"
)

func TestKubernetesTokenStaysOnItsHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another host got %q", r.Header.Get("Authorization"))
	}))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer server.Close()

	client, err := kuberest.HTTPClientFor(&kuberest.Config{Host: server.URL, BearerToken: "private", WrapTransport: StayOnHost})
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Get(server.URL)
	if err == nil {
		_ = response.Body.Close()
	}
	if !errors.Is(err, errRedirect) {
		t.Errorf("got %v, want the redirect refused", err)
	}
}

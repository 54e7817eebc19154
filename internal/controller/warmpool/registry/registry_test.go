package registry

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/api"
)

// fakeTransport answers every request in memory, and records it.
type fakeTransport struct {
	handler  http.HandlerFunc
	requests []string
}

func (f *fakeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	f.requests = append(f.requests, strings.TrimSpace(fmt.Sprint(request.Method, " ", request.URL, " ", request.Header.Get("Authorization"))))
	recorder := httptest.NewRecorder()
	f.handler(recorder, request)
	response := recorder.Result()
	response.Request = request
	return response, nil
}

func serveDigest(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Docker-Content-Digest", "sha256:1")
}

func requireAuthorization(challenge string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			fmt.Fprint(w, `{"token":"T"}`)
		case r.Header.Get("Authorization") == "":
			w.Header().Set("WWW-Authenticate", challenge)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			serveDigest(w, r)
		}
	}
}

func redirectTo(location string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host == "registry.test" {
			http.Redirect(w, r, location, http.StatusTemporaryRedirect)
			return
		}
		next(w, r)
	}
}

func TestResolveDigest(t *testing.T) {
	const image, head = "registry.test/app:1", "HEAD https://registry.test/v2/app/manifests/1"
	cfg := &api.Config{WarmRegistries: []api.WarmRegistry{{Host: "registry.test"}, {Host: "docker.io", Mirror: "http://mirror.test:5000"}}}
	for name, test := range map[string]struct {
		image            string
		handler          http.HandlerFunc
		expectedRequests []string
		expectedError    string
	}{
		"anonymous":     {image, serveDigest, []string{head}, ""},
		"mirror":        {"go", serveDigest, []string{"HEAD http://mirror.test:5000/v2/library/go/manifests/latest?ns=docker.io"}, ""},
		"unlisted host": {"other.test/app:1", serveDigest, nil, "not in warm-registries"},
		"unlisted port": {"registry.test:81/app:1", serveDigest, nil, "not in warm-registries"},
		"unknown tag":   {image, http.NotFound, []string{head}, "status 404"},
		"no digest":     {image, func(http.ResponseWriter, *http.Request) {}, []string{head}, "no Docker-Content-Digest"},
		"basic":         {image, requireAuthorization(`Basic realm="r"`), []string{head, head + " Basic C"}, ""},
		"bearer": {image, requireAuthorization(`Bearer realm="https://auth.test/token",service="s"`), []string{
			head, "GET https://auth.test/token?scope=repository%3Aapp%3Apull&service=s Basic C", head + " Bearer T",
		}, ""},
		"http realm":    {image, requireAuthorization(`Bearer realm="http://auth.test/token"`), []string{head}, "token realm"},
		"http redirect": {image, redirectTo("http://other.test/", serveDigest), []string{head}, "only to https"},
		"challenge after a redirect": {
			image, redirectTo("https://other.test/", requireAuthorization("Basic")), []string{head, "HEAD https://other.test/"}, "status 401",
		},
	} {
		t.Run(name, func(t *testing.T) {
			transport := &fakeTransport{handler: test.handler}
			pullSecrets := [][]byte{[]byte(`{"auths":{"registry.test":{"auth":"C"}}}`)}
			digest, err := Resolver{Config: cfg, Transport: transport}.ResolveDigest(t.Context(), test.image, pullSecrets)
			if (digest == "sha256:1") != (test.expectedError == "") || !strings.Contains(fmt.Sprint(err), test.expectedError) {
				t.Errorf("got %q and error %v, expected error %q", digest, err, test.expectedError)
			}
			if diff := cmp.Diff(test.expectedRequests, transport.requests); diff != "" {
				t.Errorf("requests (-expected +actual):\n%s", diff)
			}
		})
	}
}

func TestFindCredentials(t *testing.T) {
	pullSecrets := [][]byte{
		nil,
		[]byte(`{"auths":{"https://index.docker.io/v1/":{"auth":"hub"},"*.a.test":{"auth":"wildcard"},"b.test/team":{"auth":"team"}}}`),
		[]byte(`{"b.test":{"username":"u","password":"p"}}`),
	}
	for image, expected := range map[string]string{
		"go": "hub", "x.a.test/app": "wildcard", "x.y.a.test/app": "", "b.test/team/app": "team", "b.test:5000/app": "", "c.test/app": "",
		"b.test/app": base64.StdEncoding.EncodeToString([]byte("u:p")),
	} {
		named, err := reference.ParseNormalizedNamed(image)
		if err != nil {
			t.Fatal(err)
		}
		if actual := strings.TrimPrefix(findCredentials(pullSecrets, named), "Basic "); actual != expected {
			t.Errorf("%s: got %q, expected %q", image, actual, expected)
		}
	}
}

package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/utils/clock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// hastyClock ends every wait at once.
type hastyClock struct{ clock.RealClock }

func (c hastyClock) NewTimer(time.Duration) clock.Timer { return c.RealClock.NewTimer(0) }

func TestDoClassifiesReplies(t *testing.T) {
	for name, tc := range map[string]struct {
		status    int
		body      string
		want      string
		transient bool
	}{
		"refusal":      {422, `{"message":"too\nlong"}`, "HTTP 422 Unprocessable Entity: too long", false},
		"echoed token": {401, `{"message":"s3cret is unknown"}`, "HTTP 401 Unauthorized: [redacted] is unknown", false},
		"redirect":     {307, ``, "HTTP 307 Temporary Redirect", false},
		"GraphQL 429":  {429, `{"errors":[{"message":"wait"}]}`, "HTTP 429 Too Many Requests: wait", true},
		"proxy's page": {502, `<html>`, "HTTP 502 Bad Gateway", true},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(tc.status)
				_, _ = fmt.Fprint(w, tc.body)
			}))
			client := NewClient(Options{Clock: hastyClock{}, Transport: server.Client().Transport})

			err := client.Do(t.Context(), Request{URL: server.URL, Token: "s3cret"}, nil)
			if err == nil || err.Error() != tc.want || IsTransient(err) != tc.transient {
				t.Errorf("Do() = %v (transient: %t), want %s (%t)", err, IsTransient(err), tc.want, tc.transient)
			}
			if want := map[bool]int32{true: maxAttempts, false: 1}[tc.transient]; calls.Load() != want {
				t.Errorf("made %d calls, want %d", calls.Load(), want)
			}
		})
	}
}

func TestDoGivesUpOnAHang(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	client := NewClient(Options{Clock: hastyClock{}, Timeout: 10 * time.Millisecond})

	if err := client.Do(t.Context(), Request{URL: server.URL}, nil); !IsTransient(err) {
		t.Errorf("Do() = %v, want a transient error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := client.Do(ctx, Request{URL: server.URL}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("Do() = %v, want it cancelled", err)
	}
}

func TestBackoffDoublesUpToItsMax(t *testing.T) {
	backoff := Backoff(time.Second, 5*time.Second)
	for i, seconds := range []int{1, 2, 4, 5, 5, 5} {
		least := time.Duration(seconds) * time.Second
		if got := backoff.Step(); got < least || got > least*3/2 {
			t.Errorf("delay %d = %s, want %s and up to half again", i+1, got, least)
		}
	}
}

func TestRedactBody(t *testing.T) {
	for body, want := range map[string]string{
		`{"env":{"A":"x"},"id":"1"}`:       `{"env":{"A":"#"},"id":"1"}`,
		`{"jobs":[{"env":["A=x=y","x"]}]}`: `{"jobs":[{"env":["A=#","#"]}]}`,
		`{"env":"x"}`:                      `{"env":"#"}`,
		`{"access_token":"x","token":"x"}`: `{"access_token":"#","token":"#"}`,
		`{"step":{"command":"x"}}`:         `{"step":{"command":"#"}}`,
		`{"env":{"A":"x`:                   `[14 bytes]`,
	} {
		if got, want := redactBody([]byte(body)), strings.ReplaceAll(want, "#", redacted); got != want {
			t.Errorf("redactBody(%s) = %s, want %s", body, got, want)
		}
	}
}

func TestAProxysPageIsNoSuccess(t *testing.T) {
	for body, transient := range map[string]bool{"": false, "{}": false, "<html>": true} {
		if err := (Reply{Status: 200, body: []byte(body)}).decode(Request{}, nil); IsTransient(err) != transient || (err != nil) != transient {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

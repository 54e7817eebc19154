package checks

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
)

var deploy = &admission.Plan{Job: &api.Job{UUID: "1", Pipeline: "deploy", Command: "secret", Env: map[string]string{"TOKEN": "secret"}}}

// firstVerdict asks one check that is served by handler.
func firstVerdict(t *testing.T, entry api.AdmissionCheck, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	entry.Name, entry.URL = "freeze", server.URL
	answered := make(chan struct{}, 1)
	checker := New(zap.NewNop(), []api.AdmissionCheck{entry}, clock.RealClock{}, nil, func() { answered <- struct{}{} })
	inquiry := checker.Ask(t.Context(), "default", deploy)
	defer inquiry.Close()
	<-answered
	why, retryAt := inquiry.Verdict()
	if why == nil {
		return "ready"
	}
	if !retryAt.IsZero() {
		return fmt.Sprint("away for ", time.Until(retryAt).Round(time.Minute))
	}
	return string(why.Kind) + ": " + why.Message
}

func TestAnswers(t *testing.T) {
	const unusable = "admission check freeze: it gave no usable answer."
	for _, tc := range []struct{ body, onFailure, want string }{
		{`{"state":"ready"}`, "", "ready"},
		{`{"state":"pending","message":"Until\nMonday."}`, "ready", "Checking: Waiting for admission check freeze: Until Monday."},
		{`{"state":"retry"}`, "", "away for 1m0s"},
		{`{"state":"retry","retryAfterSeconds":9223372036854775807}`, "", "away for 1h0m0s"},
		{`{"state":"reject"}`, "", "CheckRejected: The job was refused by admission check freeze."},
		{`{"state":"yes"}`, "", "Checking: Waiting for " + unusable},
		{`<html>`, "reject", "CheckRejected: The job was refused by " + unusable},
		{``, "ready", "ready"},
	} {
		got := firstVerdict(t, api.AdmissionCheck{OnFailure: tc.onFailure}, func(w http.ResponseWriter, r *http.Request) {
			if asked, _ := io.ReadAll(r.Body); strings.Contains(string(asked), "secret") || !strings.Contains(string(asked), `"pipeline":"deploy"`) {
				t.Errorf("the check was sent %s", asked)
			}
			_, _ = io.WriteString(w, tc.body)
		})
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.body, got, tc.want)
		}
	}
}

func TestSilenceAndRedirectsAreFailures(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout time.Duration
		handler http.HandlerFunc
	}{
		"silence": {time.Millisecond, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			<-r.Context().Done()
		}},
		"redirect": {time.Minute, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/" {
				http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
				return
			}
			_, _ = io.WriteString(w, `{"state":"ready"}`)
		}},
	} {
		check := api.AdmissionCheck{Timeout: tc.timeout, OnFailure: "reject"}
		if got := firstVerdict(t, check, tc.handler); !strings.HasPrefix(got, "CheckRejected") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOnlyMatchingJobsAreAskedAbout(t *testing.T) {
	entry := api.AdmissionCheck{Match: []api.JobPattern{{Pipeline: "release-*"}}}
	if New(zap.NewNop(), []api.AdmissionCheck{entry}, clock.RealClock{}, nil, func() {}).Ask(t.Context(), "default", deploy) != nil {
		t.Error("a job that matches no pattern has an inquiry")
	}
}

func TestDocumentedQuestionIsWhole(t *testing.T) {
	page, _ := os.ReadFile("../../../docs/reference/admission.md")
	example := regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(page)
	var q question
	if example == nil || json.Unmarshal(example[1], &q) != nil {
		t.Fatalf("the page has no question: %q", example)
	}
	if sent, _ := json.Marshal(q); string(sent) != strings.Join(strings.Fields(string(example[1])), "") {
		t.Errorf("a check is sent %s, and the page shows %s", sent, example[1])
	}
}

func TestCheckUsesNewConnectionAfterTimeout(t *testing.T) {
	var stalledAddress atomic.Value
	server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stall" {
			stalledAddress.Store(r.RemoteAddr)
			<-r.Context().Done()
		} else if stalledAddress.Load() != r.RemoteAddr {
			_, _ = fmt.Fprint(w, `{"state":"ready"}`)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", roots)

	k := New(zap.NewNop(), []api.AdmissionCheck{{URL: server.URL + "/stall", Timeout: time.Second}}, clock.RealClock{}, nil, func() {}).all[0]
	if _, err := k.post(t.Context(), question{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the stalled call returned %v, expected a timeout", err)
	}
	k.URL, k.Timeout = server.URL, time.Minute
	if _, err := k.post(t.Context(), question{}); err != nil {
		t.Errorf("the call after the timeout failed: %v", err)
	}
}

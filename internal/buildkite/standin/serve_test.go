package standin_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

func TestFaults(t *testing.T) {
	for _, tc := range []struct {
		name    string
		fault   standintest.Fault
		outcome string
		applied bool
	}{
		{"delay", standintest.Fault{Delay: time.Millisecond}, "200 OK", true},
		{"status", standintest.Fault{Status: 503}, "503 Service Unavailable", false},
		{"not JSON", standintest.Fault{NotJSON: true}, "not JSON", false},
		{"hang", standintest.Fault{Hang: true}, "no reply", false},
		{"truncate", standintest.Fault{Truncate: true}, "cut short", true},
		{"drop", standintest.Fault{DropReply: true}, "no reply", true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHarness(t, standin.Options{})
			h.register("s")
			h.AddJob(standin.JobSpec{UUID: "j"})
			server := httptest.NewServer(h)
			defer server.Close()
			h.SetFault(func(c standintest.Call) standintest.Fault {
				if c.Endpoint != standin.StackReserve || c.Number != 1 || c.Stack != "s" {
					t.Errorf("hook got %+v", c)
				}
				h.SetFault(nil) // which ends a hang
				return tc.fault
			})

			if got := reserveOverHTTP(t, server); got != tc.outcome {
				t.Errorf("outcome = %s, want %s", got, tc.outcome)
			}
			if applied := h.Job("j").State == standin.Reserved; applied != tc.applied {
				t.Errorf("applied = %t, want %t", applied, tc.applied)
			}
		})
	}
}

func reserveOverHTTP(t *testing.T, server *httptest.Server) (outcome string) {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPut,
		server.URL+"/v3/stacks/s/scheduled-jobs/batch-reserve", strings.NewReader(`{"job_uuids":["j"]}`))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Authorization", "Token "+standin.DefaultAgentToken)
	r.Header.Set("Content-Type", "application/json")
	resp, err := server.Client().Do(r)
	if err != nil {
		return "no reply"
	}
	defer resp.Body.Close()
	switch body, err := io.ReadAll(resp.Body); {
	case err != nil:
		return "cut short"
	case !json.Valid(body):
		return "not JSON"
	default:
		return resp.Status
	}
}

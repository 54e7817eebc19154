package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

func TestFaultsAreRetriedThenTransient(t *testing.T) {
	for name, fault := range map[string]standintest.Fault{
		"500":       {Status: http.StatusInternalServerError},
		"429":       {Status: http.StatusTooManyRequests},
		"not JSON":  {NotJSON: true},
		"truncated": {Truncate: true},
		"dropped":   {DropReply: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackEnd(t, func(f *fixture) {
				client, want := f.connect(), f.addJobs(2)
				f.failNext(f.listEndpoint(), 2, fault)
				if diff := cmp.Diff(want, uuidsOf(f.listAll(client))); diff != "" {
					f.Error(diff)
				}
				f.failNext(f.listEndpoint(), 100, fault)
				if _, err := client.ListJobs(f.Context(), client.Queues()[0].Key, ""); !IsTransient(err) {
					f.Errorf("ListJobs() = %v during an outage, want a transient error", err)
				}
			})
		})
	}
}

func TestEmptyRepliesAreNotBelieved(t *testing.T) {
	for _, reply := range []string{`{}`, `null`, `{"data":{}}`, `{"data":{"job0":null},"errors":[{"message":"Timeout"}]}`} {
		eachBackEnd(t, func(f *fixture) {
			client, uuids := f.connect(), f.addJobs(1)
			f.rewriteReplies(func(*http.Request, string) string { return reply })
			if _, err := client.ListJobs(f.Context(), client.Queues()[0].Key, ""); !IsTransient(err) {
				f.Errorf("ListJobs() = %v for %s, want a transient error", err, reply)
			}
			if _, err := client.States(f.Context(), uuids); !IsTransient(err) {
				f.Errorf("States() = %v for %s, want a transient error", err, reply)
			}
		})
	}
}

func TestMalformedJobsDoNotSpoilTheirPage(t *testing.T) {
	eachBackEnd(t, func(f *fixture) {
		client, uuids := f.connect(), f.addJobs(4)
		spoil := strings.NewReplacer(`"`+uuids[1]+`"`, `17`, `"`+uuids[2]+`"`, `"../x"`)
		f.rewriteReplies(func(_ *http.Request, body string) string { return spoil.Replace(body) })
		if diff := cmp.Diff([]string{uuids[0], uuids[3]}, uuidsOf(f.listAll(client))); diff != "" {
			f.Error(diff)
		}
	})
}

func TestOversizedReplies(t *testing.T) {
	f := newFixture(t, sourceStacks, standin.Options{})
	client, uuids := f.connect(), f.addJobs(1)
	f.rewriteReplies(func(r *http.Request, body string) string {
		if r.FormValue("limit") == "1000" || strings.Contains(r.URL.Path, uuids[0]) {
			return strings.Repeat(" ", rest.MaxReplyBytes) + body
		}
		return body
	})
	jobs := f.listAll(client)
	if diff := cmp.Diff(uuids, uuidsOf(jobs)); diff != "" {
		t.Fatalf("an oversized page was not read in smaller ones: %s", diff)
	}
	if _, err := client.Fetch(t.Context(), jobs[0]); !errors.Is(err, rest.ErrReplyTooLarge) || IsTransient(err) {
		t.Errorf("Fetch() = %v, want a permanent error about its size", err)
	}
}

func TestFailOutlastsALostReply(t *testing.T) {
	for endpoint, source := range map[standin.Endpoint]string{
		standin.StackFinish:   sourceStacks,
		standin.AgentRegister: sourceGraphQL,
		standin.JobAcquire:    sourceGraphQL,
		standin.JobStart:      sourceGraphQL,
		standin.JobChunk:      sourceGraphQL,
		standin.JobFinish:     sourceGraphQL,
	} {
		t.Run(string(endpoint), func(t *testing.T) {
			f := newFixture(t, source, standin.Options{})
			client, uuid := f.connect(), f.addJobs(1)[0]
			f.failNext(endpoint, 1, standintest.Fault{DropReply: true})
			if err := client.Fail(t.Context(), &Job{UUID: uuid}, "why", 7); err != nil && !errors.Is(err, ErrJobTaken) {
				t.Fatal(err)
			}
			job := f.bk.Job(uuid)
			if job.State != standin.Finished || *job.ExitStatus != 7 || strings.TrimSpace(job.FinishDetail+job.Log) != "why" {
				t.Errorf("the job is %s and shows %q, want it failed with the message", job.State, job.FinishDetail+job.Log)
			}
		})
	}
}

func TestPayloadLogHoldsNoSecrets(t *testing.T) {
	eachBackEnd(t, func(f *fixture) {
		f.cfg.LogHTTPPayloads = true
		f.bk.AddJob(standin.JobSpec{Command: "login hunter2", Env: map[string]string{"PASSWORD": "hunter2"}})
		client := f.connect()
		job, err := client.Fetch(f.Context(), f.listAll(client)[0])
		if err != nil {
			f.Fatal(err)
		}
		if err := client.Fail(f.Context(), job, "why", -1); err != nil {
			f.Fatal(err)
		}
		log := fmt.Sprint(f.logs.All())
		if !strings.Contains(log, "PASSWORD") {
			f.Errorf("the log has no payloads: %s", log)
		}
		for _, secret := range []string{"hunter2", standin.DefaultAgentToken, standin.DefaultAPIToken} {
			if strings.Contains(log, secret) {
				f.Errorf("the log holds %q", secret)
			}
		}
	})
}

func TestObserverSeesErrorsInsideA200(t *testing.T) {
	const page = `"data":{"queue":{},"organization":{"jobs":{"edges":[]}}}`
	for name, tc := range map[string]struct {
		source, reply, observed string
		listed                  bool
	}{
		"errors alone":       {sourceGraphQL, `{"errors":[{"message":"Too complex"}]}`, "Too complex", false},
		"errors and no page": {sourceGraphQL, `{"data":{"queue":{}},"errors":[{"message":"Timeout"}]}`, "Timeout", false},
		"errors and a page":  {sourceGraphQL, `{` + page + `,"errors":[{"message":"Timeout"}]}`, "Timeout", true},
		"an absence":         {sourceGraphQL, `{` + page + `,"errors":[{"message":"Job not found"}]}`, "<nil>", true},
		"empty data":         {sourceGraphQL, `{"data":{}}`, "the reply does not say", false},
		"an empty object":    {sourceStacks, `{}`, "not a page of jobs", false},
		"the wrong shape":    {sourceStacks, `[]`, "decoding the reply", false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tc.source, standin.Options{})
			var last error
			f.opts = append(f.opts, WithObserver(func(err error) { last = err }))
			client := f.connect()
			f.failNext(f.listEndpoint(), 100, standintest.Fault{Body: tc.reply})
			if _, err := client.ListJobs(t.Context(), standin.DefaultQueue, ""); (err == nil) != tc.listed {
				t.Errorf("ListJobs() = %v, want a page: %t", err, tc.listed)
			}
			if !strings.Contains(fmt.Sprint(last), tc.observed) {
				t.Errorf("observed %v, want %s", last, tc.observed)
			}
		})
	}
}

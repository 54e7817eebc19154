package api

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-ci/slipway/internal/buildkite/agentapi"
	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

// acquire takes a job as a real agent would.
func (f *fixture) acquire(client *Client, uuid string) {
	f.Helper()
	agents := agentapi.NewClient(client.caller, f.cfg.AgentConfig.Endpoint, f.cfg.AgentToken)
	agent, err := agents.Register(f.Context(), agentapi.Registration{Name: "other"})
	if err != nil {
		f.Fatal(err)
	}
	if err := agent.Connect(f.Context()); err != nil {
		f.Fatal(err)
	}
	if _, err := agent.Acquire(f.Context(), uuid); err != nil {
		f.Fatal(err)
	}
}

func TestListPagesOldestFirst(t *testing.T) {
	eachBackEnd(t, func(f *fixture) {
		f.cfg.PaginationPageSize, f.cfg.GraphQLResultsLimit = 4, 4
		want := f.addJobs(5)
		f.bk.AddJob(standin.JobSpec{Queue: "elsewhere"})
		want = append(want, f.addJobs(6)...)
		if diff := cmp.Diff(want, uuidsOf(f.listAll(f.connect()))); diff != "" {
			f.Error(diff)
		}
	})
}

func TestListThenFetch(t *testing.T) {
	eachBackEnd(t, func(f *fixture) {
		f.cfg.Queue = "gpu"
		f.addJobs(1)
		uuid := f.bk.AddJob(standin.JobSpec{
			Queue: "gpu", Tags: []string{"arch=arm64"}, Priority: -3, Pipeline: "web", Branch: "fix", StepKey: "test",
			BuildNumber: 7, Command: "make", Env: map[string]string{"FLAGS": "a=b"},
		})
		client := f.connect()
		jobs := f.listAll(client)
		want := []*Job{{
			UUID: uuid, Queue: "gpu", Tags: f.bk.Job(uuid).Spec.Tags, Priority: -3, Pipeline: "web", Branch: "fix", StepKey: "test",
			BuildNumber: 7, ScheduledAt: f.bk.Job(uuid).Entered(standin.Scheduled),
		}}
		if diff := cmp.Diff(want, jobs, cmpopts.EquateApproxTime(time.Second)); diff != "" {
			f.Fatal(diff)
		}

		fetched, err := client.Fetch(f.Context(), jobs[0])
		if err != nil || fetched.Command != "make" || fetched.Env["FLAGS"] != "a=b" || fetched.Priority != -3 || jobs[0].Env != nil {
			f.Fatalf("Fetch() = %+v, %v; want a copy with the command and env", fetched, err)
		}
		if _, err := client.Fetch(f.Context(), &Job{UUID: unknownJob}); !errors.Is(err, ErrJobTaken) {
			f.Errorf("Fetch(an unknown job) = %v, want ErrJobTaken", err)
		}
		f.bk.SetFault(func(standintest.Call) standintest.Fault { return standintest.Fault{DropReply: true} })
		if _, err := client.Fetch(f.Context(), fetched); err != nil {
			f.Errorf("Fetch(a fetched job) = %v, want no call", err)
		}
	})
}

func TestReserveAndStates(t *testing.T) {
	eachBackEnd(t, func(f *fixture) {
		client, uuids := f.connect(), f.addJobs(1010) // more than a batch
		f.bk.Cancel(uuids[0])
		f.acquire(client, uuids[1])
		asked := append(slices.Clone(uuids), unknownJob)

		for _, call := range []string{"reserving", "renewing"} {
			reserved, err := client.Reserve(f.Context(), asked, time.Hour)
			if diff := cmp.Diff(uuids[2:], reserved); err != nil || diff != "" {
				f.Fatalf("%s: %v %s", call, err, diff)
			}
		}

		want := map[string]JobState{uuids[0]: JobCanceled, uuids[1]: JobAccepted}
		for _, uuid := range uuids[2:] {
			want[uuid] = map[bool]JobState{true: JobReserved, false: JobScheduled}[client.CanReserve()]
		}
		got, err := client.States(f.Context(), asked)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			f.Errorf("States(): %v %s", err, diff)
		}
	})
}

func TestFail(t *testing.T) {
	eachBackEnd(t, func(f *fixture) {
		client := f.connect()
		f.addJobs(2)
		jobs := f.listAll(client)
		if err := client.Fail(f.Context(), jobs[0], "no image: "+strings.Repeat("日", 5000), -1); err != nil {
			f.Fatal(err)
		}
		failed := f.bk.Job(jobs[0].UUID)
		shown := failed.FinishDetail + failed.Log
		if failed.State != standin.Finished || *failed.ExitStatus != -1 || failed.SignalReason != "stack_error" {
			f.Errorf("the job is %s with reason %q, want it finished with -1 and stack_error", failed.State, failed.SignalReason)
		}
		if !strings.HasPrefix(shown, "no image: 日") || len(shown) > 4096 || !utf8.ValidString(shown) {
			f.Errorf("the build page shows %d bytes: %.40q", len(shown), shown)
		}
		if n := f.bk.ConnectedAgents(); n != 0 {
			f.Errorf("%d agents were left connected", n)
		}

		f.acquire(client, jobs[1].UUID)
		for name, job := range map[string]*Job{"finished": jobs[0], "acquired": jobs[1], "unknown": {UUID: unknownJob}} {
			if err := client.Fail(f.Context(), job, "late", -1); !errors.Is(err, ErrJobTaken) {
				f.Errorf("Fail(%s) = %v, want ErrJobTaken", name, err)
			}
			// As if it was taken just after the client read its state.
			if err := client.backend.Fail(f.Context(), job, "late", -1); !errors.Is(err, ErrJobTaken) {
				f.Errorf("the back end's Fail(%s) = %v, want ErrJobTaken", name, err)
			}
		}
		if state := f.bk.Job(jobs[1].UUID).State; state != standin.Accepted {
			f.Errorf("the other agent's job is %s, want it left alone", state)
		}
	})
}

func TestNotify(t *testing.T) {
	eachBackEnd(t, func(f *fixture) {
		client, uuid := f.connect(), f.addJobs(1)[0]
		err := client.Notify(f.Context(), []Notification{
			{JobUUID: unknownJob, Detail: "lost"},
			{JobUUID: uuid, Detail: strings.Repeat("é", 300)},
		})
		if err != nil {
			f.Fatal(err)
		}
		var want, got []string
		if client.Source() == sourceStacks {
			want = []string{strings.Repeat("é", 126) + "…"}
		}
		for _, notification := range f.bk.Job(uuid).Notifications {
			got = append(got, notification.Detail)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			f.Error(diff)
		}
	})
}

func TestJobStateGroups(t *testing.T) {
	for state, want := range map[JobState][3]bool{
		"": {}, "limited": {},
		JobScheduled: {0: true}, JobReserved: {0: true},
		JobAccepted: {1: true}, JobCanceling: {1: true}, JobTimingOut: {1: true},
		JobFinished: {2: true}, JobExpired: {2: true}, "skipped": {2: true},
	} {
		if got := [3]bool{state.Waiting(), state.Acquired(), state.Over()}; got != want {
			t.Errorf("%q is waiting, held, over = %v, want %v", state, got, want)
		}
	}
}

func TestEitherPauseFlagIsRead(t *testing.T) {
	for flags, want := range map[string]bool{
		`"dispatch_paused":true`:                true,
		`"paused":true`:                         true,
		`"dispatch_paused":false,"paused":true`: true,
		`"paused":false`:                        false,
	} {
		f := newFixture(t, sourceStacks, standin.Options{})
		client := f.connect()
		f.rewriteReplies(func(_ *http.Request, body string) string {
			return strings.Replace(body, `"dispatch_paused":false`, flags, 1)
		})
		if page, err := client.ListJobs(t.Context(), standin.DefaultQueue, ""); err != nil || page.Paused != want {
			t.Errorf("with %s, Paused = %t (%v), want %t", flags, page.Paused, err, want)
		}
	}
}

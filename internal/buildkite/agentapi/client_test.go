package agentapi

import (
	"errors"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestAgentRunsAJob(t *testing.T) {
	bk := standin.New(standin.Options{})
	transport := httptest.NewTestServer(t, bk).Client().Transport
	ctx, uuid := t.Context(), bk.AddJob(standin.JobSpec{Command: "make"})
	client := NewClient(rest.NewClient(rest.Options{Transport: transport}), "http://example.com/v3", standin.DefaultAgentToken)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	connect := func(name string) *Agent {
		agent, err := client.Register(ctx, Registration{Name: name, Tags: []string{"os=linux"}})
		must(err)
		must(agent.Connect(ctx))
		return agent
	}
	winner, loser := connect("winner"), connect("loser")

	job, err := winner.Acquire(ctx, uuid)
	must(err)
	if _, err := loser.Acquire(ctx, uuid); !errors.Is(err, ErrNotAcquirable) {
		t.Errorf("a second Acquire() = %v, want ErrNotAcquirable", err)
	}
	must(job.Start(ctx))
	must(job.UploadChunk(ctx, "one\n"))
	must(job.UploadChunk(ctx, "two\n"))
	if state, err := job.State(ctx); state != "running" || job.Env["BUILDKITE_COMMAND"] != "make" {
		t.Errorf("State() = %q, %v with env %v; want make to be running", state, err, job.Env)
	}
	must(job.Finish(ctx, 0, ""))
	must(winner.Disconnect(ctx))

	got := bk.Job(uuid)
	if !got.Passed() || got.Log != "one\ntwo\n" || !slices.Contains(got.Acquires[0].Tags, "os=linux") || bk.ConnectedAgents() != 1 {
		t.Errorf("the job is %+v with %d agents connected", got, bk.ConnectedAgents())
	}
}

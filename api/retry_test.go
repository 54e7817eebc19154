package api

import (
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestRetry(t *testing.T) {
	f := newFixture(t, "stacks", standin.Options{})
	f.cfg.Org, f.cfg.RetryOn = "", []string{"NodeLost"}
	client := f.connect()
	rule := RetryRule{Limit: 2}
	endAndRetry := func(uuid string, exitStatus int) bool {
		t.Helper()
		if err := client.Fail(t.Context(), &Job{UUID: uuid}, "ended", exitStatus); err != nil {
			t.Fatal(err)
		}
		retried, err := client.Retry(t.Context(), uuid, rule)
		if err != nil || retried != (f.bk.Job(uuid).RetriedIn != "") {
			t.Fatalf("retried is %t, with error %v, and the job is %+v", retried, err, f.bk.Job(uuid))
		}
		return retried
	}

	if endAndRetry(f.bk.AddJob(standin.JobSpec{}), 1) {
		t.Error("a job that failed by itself was retried")
	}
	first := f.bk.AddJob(standin.JobSpec{})
	retries := 0
	for uuid := first; endAndRetry(uuid, -1); uuid = f.bk.Job(uuid).RetriedIn {
		retries++
	}
	if retries != 2 {
		t.Errorf("%d retries under a limit of 2", retries)
	}
	if again, err := client.Retry(t.Context(), first, rule); again || err != nil {
		t.Errorf("a job was retried twice: %t, %v", again, err)
	}

	rule.AnyFailure = true
	if !endAndRetry(f.bk.AddJob(standin.JobSpec{}), 137) || endAndRetry(f.bk.AddJob(standin.JobSpec{}), 0) {
		t.Error("with AnyFailure, a job with a status of its own was not retried, or one that passed was")
	}
}

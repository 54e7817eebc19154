package local

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/pipeline"
)

// follow prints what a build page would show of a job, until it is over and has no retry left.
func (b *build) follow(ctx context.Context, j *job, cluster pods) {
	for {
		uuid, page := j.uuid, &page{out: b.out, name: j.name, uuid: j.uuid}
		j.pages = append(j.pages, page)
		record, err := b.buildkite.Wait(ctx, uuid, func(record standin.Job) bool {
			page.update(record)
			return record.Over()
		})
		if err != nil {
			return // The run is ending, and knows why.
		}
		how, result := judge(record, j.SoftFail)
		if record.Passed() {
			b.end(j, how, result) // what depends on it need not wait for its report
		}
		isHeld := cluster.awaitReport(ctx, uuid)
		page.update(b.buildkite.Job(uuid))
		if record.Passed() {
			return
		}

		isRetried := !how.good() && b.retry(j, record)
		if isHeld {
			b.desk.debug(ctx, j.name, uuid, cluster, !how.good() && !isRetried)
		}
		if !isRetried {
			b.end(j, how, result)
			return
		}
		b.out.job(j.name, result+"; retrying as job "+j.uuid)
	}
}

func (b *build) end(j *job, how outcome, result string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if tries := len(j.pages); tries > 1 {
		result += fmt.Sprintf(", on try %d", tries)
	}
	b.out.job(j.name, result)
	delete(b.inFlight, j.uuid)
	j.outcome, j.result = how, result
	j.step.jobEnded(how)
	b.wake()
}

// awaitReport waits only briefly.
func (c *cluster) awaitReport(ctx context.Context, uuid string) (isHeld bool) {
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, 20*time.Second, true, func(ctx context.Context) (bool, error) {
		jobs, err := c.client.BatchV1().Jobs(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: kubejob.UUIDLabel + "=" + uuid})
		if err != nil {
			return false, err
		}
		isHeld = slices.ContainsFunc(jobs.Items, func(job batchv1.Job) bool { return kubejob.Read(&job).HeldUntil.After(time.Now()) })
		return !slices.ContainsFunc(jobs.Items, func(job batchv1.Job) bool { return kubejob.Read(&job).Outcome == "" }), nil
	})
	return isHeld
}

// page remembers how much of a job has been printed.
type page struct {
	out                             *output
	name, uuid                      string
	hasFinishDetail                 bool
	log, notifications, annotations int
}

func (p *page) update(j standin.Job) {
	for _, n := range j.Notifications[p.notifications:] {
		p.out.job(p.name, "slipway: "+n.Detail)
	}
	fresh := j.Log[p.log:]
	if !j.Over() { // hold back a line that is not whole, or other jobs' would cut into it
		fresh = fresh[:strings.LastIndexByte(fresh, '\n')+1]
	}
	p.out.job(p.name, fresh)
	for _, a := range j.Annotations[p.annotations:] {
		p.out.job(p.name, "annotation: "+a.Body)
	}
	if j.FinishDetail != "" && !p.hasFinishDetail {
		p.hasFinishDetail = true
		p.out.job(p.name, "slipway: "+j.FinishDetail)
	}
	p.log, p.notifications, p.annotations = p.log+len(fresh), len(j.Notifications), len(j.Annotations)
}

func judge(j standin.Job, soft pipeline.SoftFail) (_ outcome, result string) {
	took := j.Entered(j.State).Sub(j.Entered(standin.Scheduled)).Round(100 * time.Millisecond)
	switch {
	case j.Passed():
		return allPassed, fmt.Sprintf("passed in %v", took)
	case j.State != standin.Finished:
		return errored, fmt.Sprintf("%s after %v", strings.ReplaceAll(string(j.State), "_", " "), took)
	case soft.Covers(*j.ExitStatus):
		return softFailed, fmt.Sprintf("soft-failed with exit status %d in %v", *j.ExitStatus, took)
	case j.SignalReason != "":
		return hardFailed, fmt.Sprintf("failed with exit status %d (%s) in %v", *j.ExitStatus, j.SignalReason, took)
	default:
		return hardFailed, fmt.Sprintf("failed with exit status %d in %v", *j.ExitStatus, took)
	}
}

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	typedbatch "k8s.io/client-go/kubernetes/typed/batch/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// history follows Jobs through every revision of the API server's storage. An
// informer would not do: after a restart it lists, and so skips what came between.
type history struct {
	jobs       typedbatch.JobInterface
	emit       func(change)
	revision   string
	unfinished map[types.UID]change
	// heldUntil has the unfinished Jobs that have been held. emitHold may be nil if none will be.
	heldUntil map[types.UID]time.Time
	emitHold  func(hold)
}

// newHistory begins at the present revision.
func (r *run) newHistory(emit func(change)) *history {
	jobs := r.k8s.BatchV1().Jobs(metav1.NamespaceAll)
	now, err := jobs.List(r.ctx, metav1.ListOptions{Limit: 1})
	r.must(err)
	return &history{
		jobs: jobs, emit: emit, revision: now.ResourceVersion,
		unfinished: map[types.UID]change{}, heldUntil: map[types.UID]time.Time{},
	}
}

// follow returns when ctx ends.
func (h *history) follow(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		// A new API server cannot watch from before its start, but storage still has those revisions.
		for apierrors.IsResourceExpired(h.watch(ctx)) && h.step(ctx) == nil {
			continue
		}
	}, pollInterval)
}

func (h *history) watch(ctx context.Context) error {
	events, err := h.jobs.Watch(ctx, metav1.ListOptions{ResourceVersion: h.revision, AllowWatchBookmarks: true})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		job, ok := event.Object.(*batchv1.Job)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		if event.Type == watch.Deleted {
			h.end(job.UID)
		} else if event.Type != watch.Bookmark {
			h.see(job)
		}
		h.revision = job.ResourceVersion
	}
	return errors.New("the watch ended")
}

// step reads the next revision, in which at most one object changed.
func (h *history) step(ctx context.Context) error {
	last, err := strconv.Atoi(h.revision)
	if err != nil {
		return err
	}
	next := strconv.Itoa(last + 1)
	list, err := h.jobs.List(ctx, metav1.ListOptions{ResourceVersion: next, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	if err != nil {
		return err
	}
	for uid := range h.unfinished {
		if !slices.ContainsFunc(list.Items, func(job batchv1.Job) bool { return job.UID == uid }) {
			h.end(uid)
		}
	}
	for _, job := range list.Items {
		h.see(&job)
	}
	h.revision = next
	return nil
}

func (h *history) see(job *batchv1.Job) {
	if kubejob.Finished(job) {
		h.end(job.UID)
	} else if last, known := h.unfinished[job.UID]; !kubejob.Read(job).IsParked() && (!known || last.job != kubejob.UUID(job)) {
		h.end(job.UID)
		c := change{
			at: time.Now(), warm: kubejob.Read(job).IsClaimed(), stack: stackOf(job.Name), name: job.Name, job: kubejob.UUID(job),
			learned: kubejob.Read(job).Pool == kubejob.LearnedPool,
			writer:  job.Annotations[writerAnnotation], claim: claimOf(&job.Spec.Template.Spec),
		}
		c.uid, c.group, c.cores = job.UID, kubejob.Read(job).Group.ID, coresOf(&job.Spec.Template.Spec)
		h.unfinished[job.UID] = c
		h.emit(c)
	}
	h.seeHold(job)
}

func (h *history) seeHold(job *batchv1.Job) {
	until, now := kubejob.Read(job).HeldUntil, time.Now()
	if _, isUnfinished := h.unfinished[job.UID]; !isUnfinished || !until.After(now) || !h.heldUntil[job.UID].IsZero() {
		return
	}
	h.heldUntil[job.UID] = until
	seen := hold{at: now, stack: stackOf(job.Name), name: job.Name}
	for uid, c := range h.unfinished {
		if c.stack == seen.stack && h.heldUntil[uid].After(now) {
			seen.together++
		}
	}
	h.emitHold(seen)
}

func coresOf(pod *corev1.PodSpec) (cores int) {
	for _, c := range pod.Containers {
		cores += int(c.Resources.Requests.Cpu().Value())
	}
	return cores
}

func (h *history) end(uid types.UID) {
	if c, known := h.unfinished[uid]; known {
		delete(h.unfinished, uid)
		c.at, c.ended = time.Now(), true
		h.emit(c)
	}
}

func TestHistoryHasNoGapAcrossARestart(t *testing.T) {
	r := newRun(t)
	changes := make(chan change)
	behind := r.newHistory(func(c change) { changes <- c })

	jobs := r.k8s.BatchV1().Jobs(metav1.NamespaceDefault)
	comeAndGo := func(name string) {
		_, err := jobs.Create(r.ctx, &batchv1.Job{Name: name, Spec: batchv1.JobSpec{
			Suspend: new(true),
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{{Name: "none", Image: "none"}},
			}},
		}}, metav1.CreateOptions{})
		r.must(err)
		r.must(jobs.Delete(r.ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	}
	comeAndGo("before")
	r.must(r.cluster.RestartAPIServer(r.ctx))
	comeAndGo("after")

	r.background.Go(func() { behind.follow(r.ctx) })
	var got []string
	for !slices.Contains(got, "after ended=true") {
		c := <-changes
		got = append(got, fmt.Sprintf("%s ended=%t", c.name, c.ended))
	}
	if diff := cmp.Diff([]string{"before ended=false", "before ended=true", "after ended=false", "after ended=true"}, got); diff != "" {
		t.Errorf("changes (-want +got):\n%s", diff)
	}
}

package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"uuid"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchapply "k8s.io/client-go/applyconfigurations/batch/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// mostGroupTries, with the pauses between them, last about a quarter of an hour.
const mostGroupTries = 8

// groupCreation creates what one admission needs: a gang's Jobs, or a Job and its objects.
//
// The order makes a crash at any point harmless. The Jobs come first, so that each object
// has an owner from birth. No gate opens until they are marked as created, which comes
// last; without that mark, the executor sends them back and deletes the rest.
type groupCreation struct {
	*Launcher
	id       string
	admitted admission.Admission
	jobs     []*batchv1.Job // those that are known to exist
}

func (l *Launcher) launchGroup(ctx context.Context, admitted admission.Admission) (withJob int, err error) {
	if l.Objects.Dynamic == nil {
		return 0, cause.Newf(cause.NotOffered, "This controller can create nothing but Jobs, and the step needs more.")
	}
	g := &groupCreation{Launcher: l, id: uuid.New().String(), admitted: admitted}
	err = g.createAll(ctx)
	if err != nil {
		g.abandon(ctx, err)
	}
	switch {
	case len(g.jobs) == len(admitted):
		return len(g.jobs), nil // whatever went wrong is the executor's to report
	case leavesNoJob(err):
		return len(g.jobs), err
	}
	return len(g.jobs) + 1, err
}

func (g *groupCreation) createAll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timeouts.CreateGroup)
	defer cancel()
	for _, attempt := range g.admitted {
		if err := g.createJob(ctx, attempt); err != nil {
			return err
		}
	}
	for _, d := range g.dependents() {
		if err := g.createDependent(ctx, d); err != nil {
			return err
		}
	}
	for i, job := range g.jobs {
		if err := g.markCreated(ctx, job); err != nil {
			return err
		}
		g.Reporter.Announce(g.admitted[i], "Created Job "+job.Name)
	}
	return nil
}

func (g *groupCreation) createJob(ctx context.Context, attempt admission.Attempt) error {
	job := g.jobFor(attempt)
	job.Labels[kubejob.GroupLabel] = g.id
	job.Annotations[kubejob.GroupAnnotation] = kubejob.Encode(g.describe(attempt))
	g.joinPodGroup(&job.Spec.Template)
	if g.hasPodGroup() {
		// Volcano refuses a pod whose PodGroup is not there, and that needs the Jobs as its owners.
		job.Spec.Completions, job.Spec.Parallelism = new(int32(1)), new(int32(0))
	}
	err := g.createWithCache(ctx, attempt, job, g.Caches.Lease(ctx, attempt, job))
	if errors.Is(err, errNameSpent) {
		attempt.Number++
		return g.createJob(ctx, attempt)
	}
	if err != nil {
		return err
	}
	created, err := g.K8s.BatchV1().Jobs(job.Namespace).Get(ctx, job.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading Job %s: %w", job.Name, err)
	}
	if created.Labels[kubejob.GroupLabel] != g.id {
		return fmt.Errorf("job %s has a Job from an earlier admission", kubejob.UUID(job))
	}
	g.logLaunch("Created a Job", attempt, job.Name)
	g.jobs = append(g.jobs, created)
	return nil
}

// describe is what one of its Jobs stores about the group.
func (g *groupCreation) describe(attempt admission.Attempt) kubejob.Group {
	planned := attempt.Plan.Group
	group := kubejob.Group{Gated: planned.Gated(), Members: len(g.admitted)}
	for _, o := range planned.Objects {
		group.Kinds = append(group.Kinds, o.Kind.Name)
		if o.Kind.Watched() {
			group.Awaited = append(group.Awaited, o.String())
		}
	}
	if g.hasPodGroup() {
		group.Kinds = append(group.Kinds, objects.PodGroupKind.Name)
	}
	slices.Sort(group.Kinds)
	group.Kinds = slices.Compact(group.Kinds)
	if planned.Gang != nil {
		byAge := func(a, b admission.Attempt) int { return a.Plan.Job.ScheduledAt.Compare(b.Plan.Job.ScheduledAt) }
		group.Rank, group.Since = planned.Gang.Rank, slices.MinFunc(g.admitted, byAge).Plan.Job.ScheduledAt
	}
	return group
}

// markCreated also clears up after a Job that the executor finished with meanwhile.
func (g *groupCreation) markCreated(ctx context.Context, job *batchv1.Job) error {
	patch := cluster.JobPatch{Annotations: map[string]string{kubejob.CreatedAnnotation: "true"}}
	if g.hasPodGroup() {
		patch.Spec = batchapply.JobSpec().WithParallelism(1)
	}
	written, err := cluster.PatchJob(ctx, g.K8s, job, patch)
	if written == nil {
		return err
	}
	if record := kubejob.Read(written); record.Outcome != "" || record.StoppedFor != nil || record.IsFinished() {
		return DeleteDependents(ctx, g.Objects, record, len(g.jobs) == 1)
	}
	return nil
}

// abandon stops the Jobs that there are. If it cannot, the executor will, later.
func (g *groupCreation) abandon(ctx context.Context, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Call)
	defer cancel()
	why, isRefusal := errors.AsType[*cause.Cause](err)
	if !isRefusal {
		why = lifecycle.GroupIncomplete
	}
	// A quota that is too small for all of them looks like one that is merely full.
	if tries := g.admitted[0].History.Regroupings + 1; why.Kind == cause.Regrouping && tries >= mostGroupTries {
		why = cause.Newf(cause.PendingTimeout, "It could not be started in %d tries. %s", tries, why.Message).
			Advise("Check that the namespace's ResourceQuotas have room for all of it.")
	}
	for _, job := range g.jobs {
		if _, err := cluster.PatchJob(ctx, g.K8s, job, cluster.Stop(why)); err != nil && ctx.Err() == nil {
			g.Log.Warn("Cannot stop a Job whose group is incomplete", zap.String("job", kubejob.UUID(job)), zap.Error(err))
		}
	}
}

package completion

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/objects"
)

// watch has a job looked at whenever something that gather reads changes. It starts only the watches that the config needs.
func (e *Executor) watch(ctx context.Context) (err error) {
	e.State.Subscribe(e.onChange)
	e.events, err = cluster.WatchEvents(ctx, e.K8s, e.Config.Namespace, func(subject types.UID) { e.enqueue(e.State.UUIDOf(subject)) })
	if err != nil || e.Dynamic == nil {
		return err
	}
	watched := objects.Watched(e.Config)
	e.observer, err = e.objects.Observe(ctx, watched, func(owner types.UID) {
		if job, isOurs := e.State.Job(owner); isOurs {
			e.enqueue(job.UUID)
			e.enqueueGang(job.Group.Gang)
		}
	})
	stepsMayList := func(kind *objects.Kind) bool { return slices.Contains(e.Config.AllowedResources, kind.Name) }
	if err != nil || !slices.ContainsFunc(watched, stepsMayList) {
		return err
	}
	e.dependentPods, err = cluster.WatchDependentPods(ctx, e.K8s, e.Config.Namespace, e.enqueue)
	return err
}

func (e *Executor) onChange(change cluster.Change) {
	if change.IsPod {
		change.Op.Count(e.metrics.PodEvents)
	} else {
		change.Op.Count(e.metrics.JobEvents)
	}
	e.enqueue(change.UUID)
	e.enqueueGang(change.Gang)
}

func (e *Executor) enqueue(uuid string) {
	if uuid != "" {
		e.queue.Add(uuid)
	}
}

// enqueueGang has a gang's members look again when one of them changes, until they have started.
func (e *Executor) enqueueGang(gang string) {
	for _, member := range e.State.InGang(gang) {
		if member.Group.OpenedAt.IsZero() && member.Outcome == "" {
			e.enqueue(member.UUID)
		}
	}
}

// gather collects what is known about one Job.
func (e *Executor) gather(job kubejob.Observed, memory lifecycle.Memory) lifecycle.Attempt {
	a := lifecycle.Attempt{Observed: job, Memory: memory, Config: e.Config}
	a.Events = e.events.About(job.Job.UID)
	if job.Pod != nil {
		a.Events = append(a.Events, e.events.About(job.Pod.UID)...)
	}
	a.Objects = e.observer.Of(job.Job.UID)
	a.HasSuccessor = e.State.HasSuccessor(job)
	if job.Group.ID == "" {
		return a
	}
	a.DependentPods = e.dependentPods.Of(job.Record)
	for _, other := range e.State.InGroup(job.Group.ID) {
		if other.Job.UID != job.Job.UID {
			a.Siblings = append(a.Siblings, lifecycle.Member{Observed: other, Objects: e.observer.Of(other.Job.UID)})
		}
	}
	slices.SortFunc(a.Siblings, func(x, y lifecycle.Member) int { return cmp.Compare(x.Job.Name, y.Job.Name) })
	a.OlderGangWaits = func() bool {
		return slices.ContainsFunc(e.State.Gangs(), func(gang string) bool { return e.waitsBefore(gang, job.Record) })
	}
	return a
}

// waitsBefore reports whether a gang is older than a Job's, and has only part of the room that both want.
// This orders all gangs, so of any that block each other, one keeps what it has.
func (e *Executor) waitsBefore(gang string, own *kubejob.Record) bool {
	lacksRoom, holdsRoom := false, false
	for _, member := range e.State.InGang(gang) {
		isOlder := cmp.Or(member.Group.Since.Compare(own.Group.Since), cmp.Compare(gang, own.Group.Gang)) < 0 && gang != own.Group.Gang
		isGathering := !member.IsFinished() && member.StoppedFor == nil && member.IsGateShut()
		if !isOlder || !isGathering || member.Flavor != own.Flavor || member.KueueQueue != own.KueueQueue {
			continue
		}
		lacksRoom = lacksRoom || lifecycle.Member{Observed: member}.LacksRoom()
		// One that is wholly in a batch scheduler's queue holds nothing, and has its place there.
		holdsRoom = holdsRoom || (member.LivePod() != nil && member.Wait.Kind != cause.Suspended)
	}
	return lacksRoom && holdsRoom
}

package render

import (
	"slices"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/objects"
)

// Group is what a job has beside its own pod.
type Group struct {
	Gang    *Gang
	Objects []objects.Object
	// KueueQueue and VolcanoQueue are set if it goes through that scheduler.
	KueueQueue, VolcanoQueue string
}

// Gated reports whether the job's gate has to wait for the rest.
func (c Group) Gated() bool { return c.Gang != nil || len(c.Objects) > 0 }

// Alone reports whether the job needs nothing but a Job.
func (c Group) Alone() bool { return !c.Gated() && c.VolcanoQueue == "" }

// readGroup reads the step's gang and objects. It runs before the layers, so that only the step's own references are renamed to its
// objects, and a step cannot substitute an object for one of the operator's.
func (d *draft) readGroup() error {
	d.chooseBatchQueue()
	if err := d.readGang(); err != nil || len(d.plugin.Resources) == 0 {
		return err
	}
	set, problems := objects.Read(d.plugin.Resources, d.Config, d.Job.UUID, max(d.Attempt, 1))
	if set.Withheld {
		return notOfferedError{problems}
	}
	if len(problems) > 0 {
		return problems
	}
	manifests := d.plugin.Resources
	d.plugin.Resources = nil
	objects.Rename(set, d.plugin)
	d.plugin.Resources = manifests
	d.group.Objects, d.groupEnv = set.Objects, append(d.groupEnv, set.Env...)
	return nil
}

func (d *draft) joinGroup() {
	d.joinGang()
	d.joinBatchQueue()
	if !d.group.Gated() {
		return
	}
	for c := range d.all() {
		if !slices.Contains(ownContainers, c.Name) {
			c.Env = slices.Concat(d.groupEnv, c.Env) // first, where its own can refer to them
		}
	}
}

func (d *draft) groupLabels() map[string]string {
	labels := map[string]string{}
	if d.group.Gang != nil {
		labels[kubejob.GangLabel] = d.group.Gang.Name
	}
	if len(d.group.Objects) > 0 {
		labels[kubejob.OwnedByLabel] = d.Job.UUID // so that its Services can select it
	}
	return labels
}

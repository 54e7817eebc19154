package render

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
)

const kueuePriorityLabel = "kueue.x-k8s.io/priority-class"

// chooseBatchQueue picks the job's Kueue or Volcano queue. Kueue wins if both match.
func (d *draft) chooseBatchQueue() {
	d.group.KueueQueue = d.batchQueue(d.Config.Kueue.Queues)
	if d.group.KueueQueue == "" {
		d.group.VolcanoQueue = d.batchQueue(d.Config.Volcano.Queues)
	}
}

func (d *draft) batchQueue(queues []api.BatchQueue) string {
	for _, q := range queues {
		tenant := match.Tenant(d.Config, d.Job)
		if match.Optional(q.Queue, d.Job.Queue) && match.Optional(q.ResourceClass, d.className()) && match.Optional(q.Tenant, tenant) {
			return q.Name
		}
	}
	return ""
}

// goesThroughKueue reports whether the job has a Kueue queue, from the config or from a label that a user set.
func (d *draft) goesThroughKueue() bool {
	return d.group.KueueQueue+d.plugin.Metadata.Labels[kubejob.KueueLabel]+d.Config.DefaultMetadata.Labels[kubejob.KueueLabel] != ""
}

// joinBatchQueue sends the pods of the job's objects the same way as its own.
func (d *draft) joinBatchQueue() {
	scheduler := cmp.Or(d.Config.Volcano.SchedulerName, "volcano")
	if d.group.VolcanoQueue != "" {
		d.pod.SchedulerName = scheduler
	}
	for _, o := range d.group.Objects {
		for _, pods := range o.Pods() {
			if d.group.VolcanoQueue != "" {
				pods.Template.Spec.SchedulerName = scheduler
			}
			if d.group.KueueQueue != "" {
				delete(o.Meta().GetLabels(), kueuePriorityLabel)
			}
			o.Meta().SetLabels(merged(o.Meta().GetLabels(), d.kueueLabels()))
		}
	}
}

// sendToKueue leaves the pod's labels alone, or Kueue might admit the pod a second time.
func (d *draft) sendToKueue(job *batchv1.Job) {
	if d.group.KueueQueue != "" {
		delete(job.Labels, kueuePriorityLabel)
		job.Labels, job.Spec.Suspend = merged(job.Labels, d.kueueLabels()), new(true)
	}
}

func (d *draft) kueueLabels() map[string]string {
	if d.group.KueueQueue == "" {
		return nil
	}
	labels := map[string]string{kubejob.KueueLabel: d.group.KueueQueue}
	if class := classFor(d.Config.Kueue.PriorityClasses, d.Job.Priority); class != "" {
		labels[kueuePriorityLabel] = class
	}
	return labels
}

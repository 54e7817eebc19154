package launcher

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/objects"
)

// dependent is an object of a group, and the Jobs that it goes with.
type dependent struct {
	objects.Object
	owners []metav1.OwnerReference
}

// dependents lists what the group's Jobs share, and then each one's own objects.
func (g *groupCreation) dependents() (all []dependent) {
	everyJob := kubejob.OwnerReferences(g.jobs...)
	// The policy comes first, so that it is in effect by the time an object's pod connects to another.
	if networkGroup := g.jobs[0].Labels[kubejob.NetworkGroupLabel]; networkGroup != "" && g.admitted[0].Plan.Group.Gated() {
		policy := objects.GroupNetworkPolicy(g.sharedObjectName(), g.Config.Namespace, networkGroup)
		g.label(policy.Meta())
		all = append(all, dependent{policy, everyJob})
	}
	if g.hasPodGroup() {
		podGroup := objects.PodGroup(g.sharedObjectName(), g.Config.Namespace, g.podGroupSpec())
		g.label(podGroup.Meta())
		all = append(all, dependent{podGroup, everyJob})
	}
	if gang := g.admitted[0].Plan.Group.Gang; gang != nil {
		all = append(all, dependent{objects.GangService(gang.Name, g.Config.Namespace), everyJob})
	}
	for i, attempt := range g.admitted {
		for _, o := range attempt.Plan.Group.Objects {
			all = append(all, dependent{g.adopt(o, attempt), kubejob.OwnerReferences(g.jobs[i])})
		}
	}
	return all
}

// adopt returns a copy of an object that is in the group, with its pods on the attempt's flavor.
func (g *groupCreation) adopt(o objects.Object, attempt admission.Attempt) objects.Object {
	o = o.Copy()
	g.label(o.Meta())
	for _, pods := range o.Pods() {
		g.label(pods.Template)
		for _, key := range []string{kubejob.TenantLabel, kubejob.PipelineLabel, kubejob.NetworkGroupLabel, kubejob.ForkLabel} {
			if value, ok := attempt.Plan.Object.Labels[key]; ok {
				metav1.SetMetaDataLabel(&pods.Template.ObjectMeta, key, value)
			}
		}
		g.Egress.LabelNewPod(pods.Template.Labels)
		g.joinPodGroup(pods.Template)
		if attempt.Option.Flavor != nil {
			demand.PutOn(&pods.Template.Spec, attempt.Option.Flavor)
		}
	}
	return o
}

func (g *groupCreation) label(meta metav1.Object) {
	meta.SetLabels(labels.Merge(meta.GetLabels(), labels.Set{kubejob.GroupLabel: g.id}))
}

// createDependent returns a *cause.Cause if the object can never be created.
func (g *groupCreation) createDependent(ctx context.Context, d dependent) error {
	backoff := createBackoff
	for {
		err := g.Objects.Create(ctx, d.Object, d.owners)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, objects.ErrNoKind):
			return cause.Newf(cause.NotOffered, "%s cannot be created: %v.", d, err).Advise("Ask the cluster's operator to install it.")
		case errors.Is(err, objects.ErrTaken) && g.Config.MaxAttempts > g.admitted[0].Number:
			return cause.Newf(cause.Regrouping, "%s cannot be created: %v.", d, err) // the next attempt has other names
		case errors.Is(err, objects.ErrTaken):
			return cause.Newf(cause.Rejected, "%s cannot be created: %v.", d, err).Advise("Have it removed, and retry the job.")
		case lifecycle.LacksPermission(err):
			return cause.Newf(cause.NotOffered, "The controller may not create %s.", d).Advise("Ask the cluster's operator to add that to its Role.")
		}
		why := whyNotCreated(d.String(), d.Unstructured(), err)
		if !mayPass(why) {
			return why
		}
		if rest.Sleep(ctx, g.Clock, backoff.Step()) != nil {
			return cause.Newf(cause.Regrouping, "%s was not created in time. %s", d, why.Message)
		}
	}
}

// DeleteDependents deletes a Job's objects and, if it is the last of its group, their PodGroup.
// It leaves a gang's Service to go with its last Job, since a retry may be joining it.
func DeleteDependents(ctx context.Context, client objects.Client, job *kubejob.Record, isLast bool) error {
	for _, name := range job.Group.Kinds {
		var err error
		switch kind := objects.KindNamed(name); {
		case kind == nil || client.Dynamic == nil:
		case kind != objects.PodGroupKind:
			err = client.Remove(ctx, kind, job.Group.ID, job.UUID)
		case isLast:
			err = client.Remove(ctx, kind, job.Group.ID, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *groupCreation) hasPodGroup() bool { return g.admitted[0].Plan.Group.VolcanoQueue != "" }

func (g *groupCreation) sharedObjectName() string { return "slipway-" + g.id }

func (g *groupCreation) joinPodGroup(template *corev1.PodTemplateSpec) {
	if g.hasPodGroup() {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, objects.GroupAnnotation, g.sharedObjectName())
	}
}

// podGroupSpec asks for room for every pod, but counts only the jobs' own as members:
// those of an object may be made to wait for each other.
func (g *groupCreation) podGroupSpec() objects.PodGroupSpec {
	first := g.admitted[0]
	need := demand.Resources{}
	if first.Option.Demand != nil {
		need.Add(first.Option.Demand.Total, int64(len(g.admitted)))
	} else {
		for _, pods := range PodsOf(first.Plan) {
			need.Add(demand.ShapeOf(&pods.Template.Spec, demand.Defaults{}).Requests, int64(pods.Count*len(g.admitted)))
		}
	}
	return objects.PodGroupSpec{
		Queue: first.Plan.Group.VolcanoQueue, MinMember: len(g.admitted), MinResources: need,
		PriorityClass: first.Plan.Object.Spec.Template.Spec.PriorityClassName,
	}
}

// PodsOf lists a job's own pod, and then those of its objects.
func PodsOf(plan *admission.Plan) []objects.Pods {
	all := []objects.Pods{{Count: 1, Template: &plan.Object.Spec.Template}}
	for _, o := range plan.Group.Objects {
		all = append(all, o.Pods()...)
	}
	return all
}

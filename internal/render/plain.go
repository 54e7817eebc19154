package render

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// PlainJob renders the Job of a step that asks for nothing but a resource class. All that is in it is the operator's.
func PlainJob(cfg *api.Config, class string, jobToken bool) (*batchv1.Job, error) {
	result, err := Job(plainInput(cfg, class, jobToken))
	return result.Job, err
}

// ForkJob is PlainJob for a fork's pull request.
func ForkJob(cfg *api.Config, class string, jobToken bool) (*batchv1.Job, error) {
	in := plainInput(cfg, class, jobToken)
	in.Job.Env, in.Example = map[string]string{"BUILDKITE_PULL_REQUEST": "1"}, false
	result, err := Job(in)
	return result.Job, err
}

func plainInput(cfg *api.Config, class string, jobToken bool) Input {
	job := &api.Job{UUID: "00000000-0000-0000-0000-000000000000", Command: "true"}
	if class != "" {
		job.Tags = []string{"resource_class=" + class}
	}
	return Input{Config: cfg, Job: job, JobToken: jobToken, Example: true}
}

// Classes lists the config's resource classes, after "" for a step that names none.
func Classes(cfg *api.Config) []string {
	return append([]string{""}, slices.Sorted(maps.Keys(cfg.ResourceClasses))...)
}

// noteChanges records which containers and volumes the step changed, so that their failure is not taken for a fault of the
// installation.
func (d *draft) noteChanges() {
	if len(d.keys) == 0 {
		return
	}
	changed := sets.New[string]()
	for _, name := range d.changedContainers() {
		changed.Insert(cause.ContainerPart(name).String())
	}
	for _, name := range d.changedVolumes() {
		changed.Insert(cause.VolumePart(name).String())
	}
	if len(changed) > 0 {
		d.annotations[kubejob.ChangedAnnotation] = kubejob.Encode(sets.List(changed))
	}
}

func (d *draft) changedContainers() (names []string) {
	if d.changesWholePod() {
		return []string{kubejob.EveryContainer.Name}
	}
	for _, c := range d.written() {
		names = append(names, c.Name)
	}
	for _, key := range d.keys {
		switch key {
		case "podSpec", "podSpecPatch", "warm", "rightSize", "holdOnFailure", "preemptible",
			"jobActiveDeadlineSeconds", "gang", "gangTopology", "resources":
		case "checkout": // whose options go on the agent
			names = append(names, cmp.Or(d.annotations[kubejob.CheckoutInAnnotation], kubejob.CheckoutContainer), kubejob.AgentContainer)
		case "commandParams", "gitEnvFrom":
			names = append(names, d.workers()...)
		default:
			return []string{kubejob.EveryContainer.Name}
		}
	}
	return names
}

// changesWholePod reports whether the step's podSpec or patch sets anything but containers.
func (d *draft) changesWholePod() bool {
	for _, spec := range []*corev1.PodSpec{d.plugin.PodSpec, d.decodedPatch()} {
		rest := ptr.Deref(spec, corev1.PodSpec{})
		rest.Containers = nil
		if !reflect.ValueOf(rest).IsZero() {
			return true
		}
	}
	return false
}

func (d *draft) changedVolumes() (names []string) {
	volumes := slices.Concat(d.stepsSpec.Volumes, d.decodedPatch().Volumes)
	if mirrors := d.plugin.Checkout.GitMirrors.Volume; mirrors != nil {
		volumes = append(volumes, *mirrors)
	}
	if d.plugin.Checkout.GitCredentialsSecret != nil {
		names = append(names, credentialsSecretVolume)
	}
	for _, v := range volumes {
		names = append(names, v.Name)
	}
	return names
}

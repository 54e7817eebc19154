// Package plugin reads the settings of a step's kubernetes plugin.
package plugin

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Source is the name under which Buildkite delivers the plugin. The agent takes
// exactly this name out of the plugins to run, and would try to clone any other.
const Source = "github.com/buildkite-plugins/kubernetes-buildkite-plugin"

// Limits on all of a step's plugins together. Kubernetes cannot store a much larger Job.
const (
	maxBytes  = 1 << 20
	MaxValues = 50_000
)

// Kubernetes is the value of a step's kubernetes plugin.
type Kubernetes struct {
	PodSpec                  *corev1.PodSpec        `json:"podSpec,omitempty" doc:"Spec to start from. Each of its containers runs a command, in order."`
	PodTemplate              string                 `json:"podTemplate,omitempty" doc:"PodTemplate in the controller's namespace to start from, when there is no podSpec."`
	PodSpecPatch             json.RawMessage        `json:"podSpecPatch,omitempty" patch:"pod" doc:"Strategic merge patch, applied after everything else."`
	Sidecars                 []corev1.Container     `json:"sidecars,omitempty" doc:"Containers that start before the checkout and stop when the job ends."`
	GitEnvFrom               []corev1.EnvFromSource `json:"gitEnvFrom,omitempty" doc:"Sources of env variables for the checkout, the commands and the sidecars."`
	ExtraVolumeMounts        []corev1.VolumeMount   `json:"extraVolumeMounts,omitempty" doc:"Mounts for the agent, the checkout, the commands and the sidecars."`
	Metadata                 api.Metadata           `json:"metadata,omitzero" doc:"Labels and annotations for the Job and its pod."`
	Checkout                 api.CheckoutParams     `json:"checkout,omitzero" doc:"Settings of the checkout container."`
	CommandParams            api.CommandParams      `json:"commandParams,omitzero" doc:"Settings of command containers."`
	SidecarParams            api.ContainerParams    `json:"sidecarParams,omitzero" doc:"Settings of the sidecars."`
	JobActiveDeadlineSeconds int64                  `json:"jobActiveDeadlineSeconds,omitempty" doc:"Deadline of the Job, in place of the controller's."`
	Preemptible              bool                   `json:"preemptible,omitempty" doc:"Let the job be stopped while it runs, where the cluster preempts."`
	Gang                     bool                   `json:"gang,omitempty" doc:"Start the step's parallel jobs together or not at all, and let them find each other."`
	GangTopology             *GangTopology          `json:"gangTopology,omitempty" doc:"Keep the gang within one zone, rack or node. It can be just the key."`
	Resources                []json.RawMessage      `json:"resources,omitempty" doc:"Manifests of objects that are created with the job, and go with it."`
	Cache                    *Cache                 `json:"cache,omitempty" doc:"Directories to keep for the pipeline's later jobs. It can be just the list of paths."`
	HoldOnFailure            time.Duration          `json:"holdOnFailure,omitempty" min:"0" doc:"How long to keep the pod for slipway shell if the step fails, up to the cluster's max-hold."`
	RightSize                *bool                  `json:"rightSize,omitempty" doc:"With false, the step keeps its own requests and limits on a cluster that has right-size."`
	Warm                     *bool                  `json:"warm,omitempty" doc:"With false, the step gets a new pod even if a warm one has its shape."`
}

// Keys lists those that are set.
func (k *Kubernetes) Keys() (keys []string) {
	fields := reflect.ValueOf(k).Elem()
	for _, f := range decode.Fields(fields.Type()) {
		if !fields.FieldByIndex(f.Index).IsZero() {
			keys = append(keys, f.Key)
		}
	}
	return keys
}

// GangTopology places a gang within one domain.
type GangTopology struct {
	Key       string `json:"key" shorthand:"true" doc:"Label whose value all of its nodes must share."`
	Exclusive bool   `json:"exclusive,omitempty" doc:"Keep other jobs out of that domain."`
}

// Cache is what a step keeps between jobs.
type Cache struct {
	Paths    []string            `json:"paths,omitempty" shorthand:"true" doc:"Directories of the command containers: absolute, under ~, or relative to the checkout."`
	Name     string              `json:"name,omitempty" doc:"Steps of a pipeline that give one name share volumes. Unset, those with the same paths do."`
	Size     *resource.Quantity  `json:"size,omitempty" doc:"Size of the volume, which also holds the checkout. Unset means the cluster's default."`
	Sidecars map[string][]string `json:"sidecars,omitempty" doc:"Absolute directories of sidecars, by the sidecar's name."`
}

// Parse finds the plugin in the value of BUILDKITE_PLUGINS, and returns nil if
// it is not there. If it is listed several times, they are merged in order.
// Unknown keys are no error, since pipelines that have them have always run;
// they come back for the author to be told.
func Parse(plugins string) (settings *Kubernetes, unknown decode.Problems, err error) {
	listed, err := find(plugins)
	if len(listed) == 0 || err != nil {
		return nil, nil, err
	}
	settings = &Kubernetes{}
	var faults decode.Problems
	for _, p := range decode.MergeInto(settings, listed, "kubernetes") {
		p.Line = 0 // of the JSON, which nobody wrote
		if p.UnknownKey {
			unknown = append(unknown, p)
		} else {
			faults = append(faults, p)
		}
	}
	if len(faults) > 0 {
		return nil, unknown, faults
	}
	return settings, unknown, nil
}

func find(plugins string) ([]*yaml.Node, error) {
	if len(plugins) > maxBytes {
		return nil, fault(
			"plugins",
			"they take %d bytes and the limit is %d; move large values to a ConfigMap or PodTemplate",
			len(plugins),
			maxBytes,
		)
	}
	if strings.TrimSpace(plugins) == "" {
		return nil, nil
	}
	list, err := decode.ParseJSONWithin([]byte(plugins), MaxValues)
	if err != nil {
		return nil, fault("plugins", "BUILDKITE_PLUGINS cannot be read: %v", err)
	}
	if list.Kind != yaml.SequenceNode && list.Tag != "!!null" {
		return nil, fault("plugins", "BUILDKITE_PLUGINS is not a list")
	}
	var found []*yaml.Node
	for _, item := range list.Content {
		for i := 0; item.Kind == yaml.MappingNode && i < len(item.Content); i += 2 {
			switch source, version, versioned := strings.Cut(item.Content[i].Value, "#"); {
			case source != Source:
			case versioned:
				return nil, fault("kubernetes", "this plugin has no versions; drop the version #%.40s and write just kubernetes", version)
			default:
				found = append(found, item.Content[i+1])
			}
		}
	}
	return found, nil
}

func fault(path, format string, args ...any) error {
	return decode.Problems{{Path: path, Message: fmt.Sprintf(format, args...)}}
}

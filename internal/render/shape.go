package render

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/tags"
)

// Shape is a pod without its job. It has the users' own labels and annotations,
// since webhooks act on those only when a pod is created.
type Shape struct {
	// Digest is the same for two shapes only if they are.
	Digest string
	Flavor string
	// Requests are the whole pod's, before any LimitRange.
	Requests demand.Resources

	encoded []byte
	// labels and annotations are Slipway's own, without those of any job.
	labels, annotations map[string]string
}

func (d *draft) outline() Shape {
	pod, flavor := d.onFirstFlavor()
	encoded, _ := json.Marshal(corev1.PodTemplateSpec{ObjectMeta: d.ownMetadata(), Spec: pod}) // a pod always encodes
	return Shape{
		Digest: digestOf(encoded), Flavor: flavor, encoded: encoded, labels: d.selectedLabels(), annotations: maps.Clone(d.annotations),
		Requests: demand.ShapeOf(&pod, demand.Defaults{}).Requests,
	}
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// selectedLabels are those that the informers and the NetworkPolicies may select by. The UUID is empty.
func (d *draft) selectedLabels() map[string]string {
	labels := d.jobLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return key != kubejob.ControllerIDLabel && key != kubejob.TagLabelPrefix+tags.Queue
	})
	labels[kubejob.UUIDLabel] = ""
	return merged(labels, d.networkLabels())
}

// WithVolumeOf is the shape of the same pod with a volume of a cache's pool.
func (s Shape) WithVolumeOf(pool string) Shape {
	s.Digest = digestOf([]byte(s.Digest + "/" + pool))
	return s
}

// CanPark is false for a shape of which only the digest is known.
func (s Shape) CanPark() bool { return s.encoded != nil }

// Differences names the fields in which two shapes differ. It leaves out their
// values, which can be secret.
func (s Shape) Differences(other Shape) []string {
	var ours, theirs map[string]any
	_ = json.Unmarshal(s.encoded, &ours) // a zero shape has no fields
	_ = json.Unmarshal(other.encoded, &theirs)
	return slices.Concat(differences("metadata", ours["metadata"], theirs["metadata"]), differences("spec", ours["spec"], theirs["spec"]))
}

func differences(path string, a, b any) (paths []string) {
	if reflect.DeepEqual(a, b) {
		return nil
	}
	ours, theirs := children(a), children(b)
	for _, step := range slices.Sorted(maps.Keys(merged(ours, theirs))) {
		if len(ours) > 0 && len(theirs) > 0 {
			paths = append(paths, differences(path+step, ours[step], theirs[step])...)
		} else if _, isMap := merged(ours, theirs)[step].(map[string]any); isMap || step[0] == '.' && step != ".name" {
			paths = append(paths, path+step)
		}
	}
	if len(paths) == 0 {
		return []string{path}
	}
	return paths
}

// children keys the items of a list by their names, where they have any.
func children(value any) map[string]any {
	steps := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			steps["."+key] = child
		}
	case []any:
		for _, item := range value {
			if fields, _ := item.(map[string]any); fields["name"] != nil {
				steps[fmt.Sprintf("[%v]", fields["name"])] = item
			}
		}
	}
	return steps
}

package objects

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

const (
	mostObjects = 50
	mostPods    = 1000
	// longestName leaves room for the suffix, and for what a StatefulSet adds to that.
	longestName = 40
)

// Set is the objects of one attempt at one job.
type Set struct {
	Objects []Object
	// Env gives the objects' generated names to the job's containers.
	Env []corev1.EnvVar
	// Withheld is set if the cluster does not allow one of their kinds.
	Withheld bool
	names    map[reference]string
}

// reading is the state of Read while it builds a Set.
type reading struct {
	*Set
	config   *api.Config
	uuid     string
	suffix   string
	problems decode.Problems
	// path is the current manifest's field path, and written is the name that the step gave it.
	path, written string
}

// Read makes a step's manifests into objects of one attempt. Their names differ
// between attempts too, so that an attempt never waits for the previous one's objects to be deleted.
func Read(manifests []json.RawMessage, cfg *api.Config, uuid string, attempt int) (*Set, decode.Problems) {
	hash := sha256.Sum256(fmt.Append(nil, uuid, "/", attempt))
	r := &reading{Set: &Set{names: map[reference]string{}}, config: cfg, uuid: uuid, suffix: fmt.Sprintf("-%x", hash[:5])}
	if len(manifests) > mostObjects {
		r.problems.Addf("kubernetes.resources", "a step can have %d objects, and this has %d", mostObjects, len(manifests))
		return r.Set, r.problems
	}
	for i, raw := range manifests {
		r.path = fmt.Sprintf("kubernetes.resources[%d]", i)
		r.decode(raw)
	}
	for _, o := range r.Objects {
		r.path, r.written = o.Path, o.value.GetName()
		r.confine(o)
	}
	count := 0
	for _, o := range r.Objects {
		for _, pods := range o.Pods() {
			count += pods.Count
			r.injectEnv(&pods.Template.Spec)
		}
	}
	if count > mostPods {
		r.problems.Addf("kubernetes.resources", "a step's objects can have %d pods, and these have more", mostPods)
	}
	return r.Set, r.problems
}

func (r *reading) fault(field, format string, args ...any) {
	r.problems.Addf(r.path+"."+field, format, args...)
}

func (r *reading) decode(raw json.RawMessage) {
	var head metav1.TypeMeta
	_ = json.Unmarshal(raw, &head) // a missing kind is reported next
	kind := r.kindOf(head)
	if kind == nil {
		return
	}
	value := kind.empty()
	node, err := decode.ParseJSON(raw)
	if err != nil {
		r.problems.Addf(r.path, "%v", err)
		return
	}
	problems := decode.Into(value, node, r.path)
	for _, p := range problems {
		r.problems.Addf(p.Path, "%s", p.Message)
	}
	switch ref := (reference{kind.Name, value.GetName()}); {
	case len(problems) > 0:
	case len(validation.IsDNS1035Label(ref.name)) > 0 || len(ref.name) > longestName:
		r.fault("metadata.name", "%.80q cannot be used; start with a letter, and use at most %d lower-case letters, digits and hyphens",
			ref.name, longestName)
	case r.names[ref] != "":
		r.fault("metadata.name", "%s %s is listed twice; rename one", ref.kind, ref.name)
	default:
		r.names[ref] = ref.name + r.suffix
		if kind == secretKind {
			r.names[ref] = ref.name + kubejob.SecretMark + r.suffix // the mark stops other steps from referring to it
		}
		r.Objects = append(r.Objects, Object{Kind: kind, Path: r.path, value: value})
	}
}

func (r *reading) kindOf(head metav1.TypeMeta) *Kind {
	switch kind := KindNamed(head.Kind); {
	case kind == nil || kind == PodGroupKind || kind == WorkloadKind:
		r.fault("kind", "expected one of %s, found %.80q", strings.Join(Listable(), ", "), head.Kind)
	case !r.allows(kind):
		r.fault("kind", "this cluster does not allow a %s; ask for it to be added to allowed-resources", kind.Name)
	case head.APIVersion != "" && head.APIVersion != kind.Resource.GroupVersion().String():
		r.fault("apiVersion", "expected %s, found %.80q", kind.Resource.GroupVersion(), head.APIVersion)
	default:
		return kind
	}
	return nil
}

func (r *reading) allows(kind *Kind) bool {
	allowed := slices.Contains(r.config.AllowedResources, kind.Name)
	r.Withheld = r.Withheld || !allowed
	return allowed
}

// Listable names the kinds that an operator can allow.
func Listable() (names []string) {
	for _, kind := range kinds {
		if kind != PodGroupKind && kind != WorkloadKind {
			names = append(names, kind.Name)
		}
	}
	return names
}

func (r *reading) confine(o Object) {
	Rename(r.Set, o.value)
	r.own(o.value, "metadata")
	o.value.SetName(r.names[reference{o.Kind.Name, r.written}])
	o.value.SetNamespace(r.config.Namespace)
	r.export(o.value.GetName(), o.Kind.Name, r.written)
	o.value.confine(r)
	for _, pods := range o.Pods() {
		r.own(pods.Template, pods.Path+".metadata")
		r.narrowNeighbours(&pods.Template.Spec)
		if len(pods.Template.Spec.Containers) == 0 {
			r.fault(pods.Path+".spec.containers", "a pod needs a container")
		}
		pods.Template.Annotations = kubejob.OmitFalseDoNotDisrupt(labels.Merge(kubejob.DisruptionMarks(true), pods.Template.Annotations))
	}
}

// own labels an object, or the template of one, as the job's.
func (r *reading) own(meta metav1.Object, field string) {
	if namespace := meta.GetNamespace(); namespace != "" && namespace != r.config.Namespace {
		r.fault(field+".namespace", "a job's objects are in its own namespace; remove this")
	}
	if len(meta.GetOwnerReferences())+len(meta.GetFinalizers()) > 0 {
		r.fault(field, "with ownerReferences or finalizers, it might outlive the job; remove them")
	}
	for section, values := range map[string]map[string]string{"labels": meta.GetLabels(), "annotations": meta.GetAnnotations()} {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if kubejob.IsReserved(key) {
				r.fault(field+"."+section+"."+key, "Slipway sets this; remove it")
			}
		}
	}
	meta.SetLabels(r.narrowed(meta.GetLabels()))
}

// count reads a number of replicas, of which unset means one.
func count(replicas *int32) int {
	if replicas == nil {
		return 1
	}
	return min(max(int(*replicas), 0), mostPods+1)
}

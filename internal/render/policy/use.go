package policy

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// subject is a kind of thing that a pod can use, by its key in a rule.
type subject string

const (
	images          subject = "images"
	serviceAccounts subject = "service-accounts"
	secrets         subject = "secrets"
	configMaps      subject = "config-maps"
	claims          subject = "claims"
	volumeTypes     subject = "volume-types"
	hostPaths       subject = "host-paths"
	nodeSelectors   subject = "node-selectors"
	tolerations     subject = "tolerations"
	priorityClasses subject = "priority-classes"
	pluginKeys      subject = "plugin-keys"
)

// isStorage reports whether a mount can get a directory of the thing, and may or may not write to it.
func (s subject) isStorage() bool { return s == hostPaths || s == claims }

// TokenProjection counts as a type of volume, since it undoes automountServiceAccountToken.
const TokenProjection = "serviceAccountToken"

// thing is something that a pod uses, such as a Secret or a host path. Being given one by the operator does not allow another part of
// it, or writing to it.
type thing struct {
	subject subject
	value   string
	// key is the one key of a Secret that is read, or the subPath of a host path or claim. Empty is for all.
	key      string
	writable bool
}

// use is a thing, and where a pod has it.
type use struct {
	thing
	// written is the text by which to find it in the step.
	written          string
	container, field string
	// volume is the one that it comes by, if any. asEnv is set for a whole Secret or ConfigMap in envFrom.
	volume string
	asEnv  bool
}

func using(s subject, value string) use {
	return use{subject: s, value: value, written: value}
}

// containerUses includes what it gets by mounting any of these volumes.
func containerUses(c *corev1.Container, volumes []corev1.Volume) (uses []use) {
	uses = append(envUses(c), using(images, c.Image))
	mounted := func(name, subPath string, writable bool) {
		i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == name })
		if i < 0 {
			return
		}
		for _, u := range volumeUses(&volumes[i], writable) {
			if u.subject.isStorage() {
				u.key = subPath
			}
			uses = append(uses, u)
		}
	}
	for _, m := range c.VolumeMounts {
		mounted(m.Name, subPathOf(c, m), !m.ReadOnly)
	}
	for _, device := range c.VolumeDevices {
		mounted(device.Name, "", true)
	}
	for i := range uses {
		uses[i].container = c.Name
	}
	return uses
}

// ListSecrets names the Secrets that a container reads through its env, or by mounting any of volumes.
func ListSecrets(c *corev1.Container, volumes []corev1.Volume) (names []string) {
	for _, u := range containerUses(c, volumes) {
		if u.subject == secrets {
			names = append(names, u.value)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// subPathOf is the same for two mounts only if they get the same directory, so it includes the variables of an expression.
func subPathOf(c *corev1.Container, m corev1.VolumeMount) string {
	parts := []string{m.SubPath + m.SubPathExpr}
	for _, e := range c.Env {
		if strings.Contains(m.SubPathExpr, "$("+e.Name+")") {
			field := cmp.Or(cmp.Or(e.ValueFrom, &corev1.EnvVarSource{}).FieldRef, &corev1.ObjectFieldSelector{})
			parts = append(parts, e.Value+field.FieldPath)
		}
	}
	return strings.Join(parts, " ")
}

func envUses(c *corev1.Container) (uses []use) {
	for _, e := range c.Env {
		if from := e.ValueFrom; from != nil && from.SecretKeyRef != nil {
			uses = append(uses, secretUses(from.SecretKeyRef.Name, corev1.KeyToPath{Key: from.SecretKeyRef.Key})...)
		}
		if from := e.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
			uses = append(uses, using(configMaps, from.ConfigMapKeyRef.Name))
		}
	}
	for _, from := range c.EnvFrom {
		if from.SecretRef != nil {
			whole := using(secrets, from.SecretRef.Name)
			whole.asEnv = true
			uses = append(uses, whole)
		}
		if from.ConfigMapRef != nil {
			uses = append(uses, using(configMaps, from.ConfigMapRef.Name))
		}
	}
	return uses
}

func secretUses(name string, items ...corev1.KeyToPath) (uses []use) {
	if len(items) == 0 {
		return []use{using(secrets, name)}
	}
	for _, item := range items {
		one := using(secrets, name)
		one.key = item.Key
		uses = append(uses, one)
	}
	return uses
}

func volumeUses(v *corev1.Volume, writable bool) (uses []use) {
	source := reflect.ValueOf(&v.VolumeSource).Elem()
	for _, f := range decode.Fields(source.Type()) {
		if value := source.FieldByIndex(f.Index); !value.IsNil() && f.Key != "emptyDir" {
			kind := using(volumeTypes, f.Key)
			kind.written, kind.key = v.Name, v.Name // so that only the operator's own volume of a type is trusted
			uses = append(append(uses, kind), driverSecrets(value.Elem())...)
		}
	}
	uses = append(uses, contentsOf(v)...)
	for i := range uses {
		uses[i].volume = v.Name
		uses[i].writable = writable && (uses[i].subject.isStorage() || uses[i].subject == volumeTypes)
	}
	return uses
}

// driverSecrets finds the Secret that a storage driver is given, in whichever type of volume.
func driverSecrets(source reflect.Value) (uses []use) {
	for _, field := range source.Fields() {
		if ref, ok := reflect.TypeAssert[*corev1.LocalObjectReference](field); ok && ref != nil {
			uses = append(uses, using(secrets, ref.Name))
		}
	}
	return uses
}

func contentsOf(v *corev1.Volume) (uses []use) {
	if v.Secret != nil {
		uses = secretUses(v.Secret.SecretName, v.Secret.Items...)
	}
	if file := v.AzureFile; file != nil { //nolint:staticcheck // a step can still use this deprecated type
		uses = append(uses, using(secrets, file.SecretName))
	}
	if v.ConfigMap != nil {
		uses = append(uses, using(configMaps, v.ConfigMap.Name))
	}
	if v.Image != nil {
		uses = append(uses, using(images, v.Image.Reference))
	}
	if e := v.Ephemeral; e != nil && e.VolumeClaimTemplate != nil {
		if sources := listClaimSources(e.VolumeClaimTemplate.Spec); len(sources) > 0 {
			uses = append(uses, sources...)
			uses = append(uses, use{subject: volumeTypes, value: "persistentVolumeClaim", key: v.Name, written: v.Name})
		}
	}
	if v.PersistentVolumeClaim != nil {
		uses = append(uses, using(claims, v.PersistentVolumeClaim.ClaimName))
	}
	if v.HostPath != nil {
		uses = append(uses, use{subject: hostPaths, value: hostPathOf(v), written: v.HostPath.Path})
	}
	for _, source := range cmp.Or(v.Projected, &corev1.ProjectedVolumeSource{}).Sources {
		if source.Secret != nil {
			uses = append(uses, secretUses(source.Secret.Name, source.Secret.Items...)...)
		}
		if source.ServiceAccountToken != nil {
			uses = append(uses, use{subject: volumeTypes, value: TokenProjection, key: v.Name, written: v.Name})
		}
		if source.ConfigMap != nil {
			uses = append(uses, using(configMaps, source.ConfigMap.Name))
		}
	}
	return uses
}

// listClaimSources lists the existing data that a new claim would get. A selector can match any volume.
func listClaimSources(claim corev1.PersistentVolumeClaimSpec) (uses []use) {
	if claim.DataSource != nil {
		uses = append(uses, using(claims, claim.DataSource.Name))
	}
	if claim.DataSourceRef != nil {
		uses = append(uses, using(claims, claim.DataSourceRef.Name))
	}
	if claim.VolumeName != "" {
		uses = append(uses, using(claims, claim.VolumeName))
	}
	if claim.Selector != nil {
		uses = append(uses, use{subject: claims, value: "*", written: "selector"})
	}
	return uses
}

func hostPathOf(v *corev1.Volume) string { return path.Clean("/" + v.HostPath.Path) }

// podUses are those that belong to no container, other than volumes.
func podUses(pod *corev1.PodSpec) (uses []use) {
	uses = append(nodeUses(pod), using(serviceAccounts, kubejob.GetServiceAccount(pod)))
	for _, secret := range pod.ImagePullSecrets {
		pull := using(secrets, secret.Name)
		pull.key = corev1.DockerConfigJsonKey
		uses = append(uses, pull)
	}
	for _, claim := range pod.ResourceClaims {
		if claim.ResourceClaimName != nil {
			uses = append(uses, using(claims, *claim.ResourceClaimName))
		}
	}
	if pod.PriorityClassName != "" {
		uses = append(uses, using(priorityClasses, pod.PriorityClassName))
	}
	for _, t := range pod.Tolerations {
		toleration := using(tolerations, cmp.Or(t.Key, "*"))
		toleration.written = cmp.Or(t.Key, "operator")
		toleration.key = strings.Join([]string{string(t.Operator), t.Value, string(t.Effect)}, "/")
		uses = append(uses, toleration)
	}
	if pod.NodeName != "" { // it skips the scheduler, and so most taints
		uses = append(uses, use{subject: tolerations, value: "*", written: pod.NodeName})
	}
	return uses
}

func nodeUses(pod *corev1.PodSpec) (uses []use) {
	add := func(key, value, written string) {
		uses = append(uses, use{subject: nodeSelectors, value: key + "=" + value, written: written})
	}
	for _, key := range slices.Sorted(maps.Keys(pod.NodeSelector)) {
		add(key, pod.NodeSelector[key], pod.NodeSelector[key])
	}
	if pod.NodeName != "" {
		add(corev1.LabelHostname, pod.NodeName, pod.NodeName)
	}
	for _, term := range nodeTerms(pod) {
		for _, e := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			values := e.Values
			if e.Operator != corev1.NodeSelectorOpIn {
				values = []string{"*"}
			}
			for _, value := range values {
				add(e.Key, value, e.Key)
			}
		}
	}
	return uses
}

func nodeTerms(pod *corev1.PodSpec) (terms []corev1.NodeSelectorTerm) {
	affinity := cmp.Or(cmp.Or(pod.Affinity, &corev1.Affinity{}).NodeAffinity, &corev1.NodeAffinity{})
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		terms = slices.Clone(required.NodeSelectorTerms)
	}
	for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.Preference)
	}
	return terms
}

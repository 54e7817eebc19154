package render

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// alternatives names the fields of which a struct may have only one. Nil stands for all.
var alternatives = map[reflect.Type][]string{
	reflect.TypeFor[corev1.EnvVar]():           {"Value", "ValueFrom"},
	reflect.TypeFor[corev1.EnvVarSource]():     nil,
	reflect.TypeFor[corev1.LifecycleHandler](): nil,
	reflect.TypeFor[corev1.PodResourceClaim](): {"ResourceClaimName", "ResourceClaimTemplateName"},
	reflect.TypeFor[corev1.ProbeHandler]():     nil,
	reflect.TypeFor[corev1.VolumeMount]():      {"SubPath", "SubPathExpr"},
	reflect.TypeFor[corev1.VolumeSource]():     nil,
}

// keepNewChoices removes the old value where a patch picks another of several exclusive fields, such as a volume's source. A strategic
// merge keeps both, which Kubernetes refuses.
func keepNewChoices(result, patch reflect.Value) {
	result, patch = reflect.Indirect(result), reflect.Indirect(patch)
	if !result.IsValid() || !patch.IsValid() || result.Kind() != reflect.Struct || decode.DecodesItself(result.Type()) {
		return
	}
	keepNewChoice(result, patch)
	for i := range result.NumField() {
		if patch.Field(i).IsZero() {
			continue
		}
		if key := result.Type().Field(i).Tag.Get("patchMergeKey"); key != "" {
			keepNewChoicesInList(result.Field(i), patch.Field(i), key)
		} else {
			keepNewChoices(result.Field(i), patch.Field(i))
		}
	}
}

func keepNewChoicesInList(result, patch reflect.Value, mergeKey string) {
	fields := decode.Fields(result.Type().Elem())
	key := fields[slices.IndexFunc(fields, func(f decode.Field) bool { return f.Key == mergeKey })].Index
	idOf := func(item reflect.Value) string { return fmt.Sprint(item.FieldByIndex(key)) }
	items := map[string][]reflect.Value{}
	for _, item := range result.Seq2() {
		items[idOf(item)] = append(items[idOf(item)], item)
	}
	for i := patch.Len() - 1; i >= 0; i-- { // of two entries for one item, the last wins
		for _, item := range items[idOf(patch.Index(i))] {
			keepNewChoices(item, patch.Index(i))
		}
	}
}

func keepNewChoice(result, patch reflect.Value) {
	if _, isProfile := result.Type().FieldByName("LocalhostProfile"); isProfile { // of seccomp or AppArmor
		if result.FieldByName("Type").String() != "Localhost" && !patch.FieldByName("Type").IsZero() {
			result.FieldByName("LocalhostProfile").SetZero()
		}
	}
	names, exclusive := alternatives[result.Type()]
	if !exclusive {
		return
	}
	var old []reflect.Value
	chosen := false
	for field, value := range result.Fields() {
		switch {
		case value.IsZero(), names != nil && !slices.Contains(names, field.Name):
		case patch.FieldByIndex(field.Index).IsZero():
			old = append(old, value)
		default:
			chosen = true
		}
	}
	for _, value := range old {
		if chosen {
			value.SetZero()
		}
	}
}

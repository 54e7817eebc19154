package objects

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// reference identifies an object by the name that the step gave it.
type reference struct{ kind, name string }

// referrers lists the fields in which a pod refers to an object by name.
// It maps a field's parent key and own key to the kind of that object.
var referrers = map[[2]string]string{
	{"configMap", "name"}:                  "ConfigMap",
	{"configMapRef", "name"}:               "ConfigMap",
	{"configMapKeyRef", "name"}:            "ConfigMap",
	{"secret", "name"}:                     "Secret",
	{"secret", "secretName"}:               "Secret",
	{"secretRef", "name"}:                  "Secret",
	{"secretKeyRef", "name"}:               "Secret",
	{"imagePullSecrets", "name"}:           "Secret",
	{"gitCredentialsSecret", "secretName"}: "Secret",
	{"spec", "serviceName"}:                "Service",
	{"spec", "subdomain"}:                  "Service",
	{"podSpec", "subdomain"}:               "Service",
	{"podSpecPatch", "subdomain"}:          "Service",
	{"persistentVolumeClaim", "claimName"}: "PersistentVolumeClaim",
}

// Rename points a step's references to its own objects at their real names. It
// works on JSON, so that it finds them in patches too. value must be a pointer.
func Rename[T any](set *Set, value T) {
	data, _ := json.Marshal(value) // it was decoded from JSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	_ = decoder.Decode(&tree)
	set.rename("", tree)
	data, _ = json.Marshal(tree)
	_ = json.Unmarshal(data, value)
}

func (s *Set) rename(parent string, tree any) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			s.rename(parent, item)
		}
	case map[string]any:
		for key, child := range node {
			name, _ := child.(string)
			if actual, ours := s.names[reference{referrers[[2]string{parent, key}], name}]; ours {
				node[key] = actual
			}
			s.rename(key, child)
		}
	}
}

// export adds an environment variable for the job's containers, such as SLIPWAY_SERVICE_DB.
func (s *Set) export(value string, words ...string) {
	name := strings.ToUpper(strings.ReplaceAll("slipway_"+strings.Join(words, "_"), "-", "_"))
	s.Env = append(s.Env, corev1.EnvVar{Name: name, Value: value})
}

// injectEnv prepends the exported variables, so that a container's own variables can refer to them.
func (s *Set) injectEnv(pod *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].Env = slices.Concat(s.Env, containers[i].Env)
		}
	}
}

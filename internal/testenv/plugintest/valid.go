package plugintest

import (
	"maps"

	"pgregory.net/rapid"
)

// Valid generates settings each part of which Kubernetes accepts on its own, so
// that only rendering can be to blame for a refusal. The parts use few names and
// paths, Slipway's among them, so that they often meet.
func Valid() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string { return encode(valid(t)) })
}

func valid(t *rapid.T) object {
	settings := some(t, 3, choices{
		"sidecars":          containers("", "db"),
		"gitEnvFrom":        envFrom,
		"extraVolumeMounts": mounts,
		"metadata":          one(`{"labels":{"team":"a","buildkite.com/job-uuid":"x"}}`, `{"annotations":{"note":"$(a) b"}}`),
		"commandParams":     params,
		"sidecarParams":     params,
		"checkout": one(`{"skip":true}`, `{"skip":false,"cloneFlags":"-v"}`, `{"gitCredentialsSecret":{"secretName":"git"}}`,
			`{"gitMirrors":{"path":"/a","volume":{"name":"data","emptyDir":{}}}}`),
		"cache":                    one(`["/a","~/b","c"]`, `["/a/b","/tmp","/buildkite/git-mirrors"]`, `{"name":"n","sidecars":{"db":["/a"]}}`),
		"jobActiveDeadlineSeconds": one(`-1`, `60`, `9223372036854775807`),
	})
	spec := some(t, 5, podFields)
	maps.Copy(spec, some(t, 2, choices{"containers": containers("", "app"), "initContainers": initContainers}))
	spec["volumes"] = volumes(t)
	settings["podSpec"] = spec
	if !chance(t, 4, "no patch") {
		settings["podSpecPatch"] = patch(t)
	}
	return settings
}

var (
	envFrom = one(`[{"secretRef":{"name":"s"}}]`, `[{"prefix":"P_","configMapRef":{"name":"c"}}]`)
	mounts  = one(`[{"name":"data","mountPath":"/a"}]`, `[{"name":"data","mountPath":"/a","subPath":"x"}]`,
		`[{"name":"data","mountPath":"/a","subPathExpr":"$(A)"}]`, `[{"name":"data","mountPath":"/workspace","subPath":"x"}]`,
		`[{"name":"data","mountPath":"/slipway"},{"name":"data","mountPath":"/etc/passwd","readOnly":true}]`)
	volumes = one(`[{"name":"data","emptyDir":{}}]`, `[{"name":"data","secret":{"secretName":"s"}}]`,
		`[{"name":"data","persistentVolumeClaim":{"claimName":"c"}},{"name":"workspace","hostPath":{"path":"/w"}}]`,
		`[{"name":"data","configMap":{"name":"c"}},{"name":"slipway-gate","emptyDir":{}}]`)
	initContainers = one(`[{"name":"prepare","image":"busybox"}]`, `[{"name":"prepare","image":"busybox","restartPolicy":"Always"}]`)
)

func params(t *rapid.T) any {
	return some(t, 2, choices{"envFrom": envFrom, "extraVolumeMounts": mounts})
}

var podFields = choices{
	"nodeSelector":                  one(`{"pool":"a"}`, `{"zone":"b"}`),
	"tolerations":                   one(`[{"operator":"Exists"}]`, `[{"key":"c","value":"d"}]`),
	"restartPolicy":                 one(`"Always"`, `"OnFailure"`),
	"serviceAccountName":            one(`"ci"`),
	"terminationGracePeriodSeconds": one(`0`, `5`, `600`),
	"hostAliases":                   one(`[{"ip":"192.0.2.1","hostnames":["a"]}]`),
	"resources":                     one(`{"limits":{"cpu":"16"}}`, `{"requests":{"cpu":"2"}}`),
	"securityContext": one(`{"runAsUser":1000}`, `{"runAsUser":0}`, `{"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}}`,
		`{"runAsNonRoot":true,"runAsUser":7,"seccompProfile":{"type":"Localhost","localhostProfile":"p"}}`),
}

// containerFields leaves out, for the operator, what only a step may set or can know of.
func containerFields(ofStep bool) choices {
	fields := choices{
		"envFrom":         envFrom,
		"imagePullPolicy": one(`"Always"`, `"Never"`),
		"ports":           one(`[{"name":"web","containerPort":80}]`, `[{"name":"web","containerPort":8080}]`, `[{"containerPort":80}]`),
		"resources":       one(`{"requests":{"cpu":"100m"}}`, `{"limits":{"cpu":"500m"}}`, `{"requests":{"cpu":2},"limits":{"cpu":2}}`),
		"livenessProbe":   one(`{"exec":{"command":["true"]}}`, `{"tcpSocket":{"port":80}}`),
		"lifecycle":       one(`{"preStop":{"exec":{"command":["true"]}}}`, `{"preStop":{"httpGet":{"port":80}}}`),
		"env": one(`[{"name":"A","value":"a"}]`, `[{"name":"A","valueFrom":{"secretKeyRef":{"name":"s","key":"k"}}}]`,
			`[{"name":"A","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}},{"name":"BUILDKITE_SHELL","value":"/bin/bash -ec"}]`,
			`[{"name":"A","value":"a"},{"name":"A","valueFrom":{"configMapKeyRef":{"name":"c","key":"k"}}}]`,
			`[{"name":"BUILDKITE_COMMAND","valueFrom":{"secretKeyRef":{"name":"s","key":"k"}}},{"name":"BUILDKITE_CONTAINER_ID","value":"9"}]`),
		"securityContext": one(`{"privileged":true}`, `{"allowPrivilegeEscalation":false}`, `{"runAsUser":5}`,
			`{"capabilities":{"add":["CAP_SYS_ADMIN"]}}`,
			`{"seccompProfile":{"type":"RuntimeDefault"}}`, `{"seccompProfile":{"type":"Localhost","localhostProfile":"p"}}`),
	}
	if ofStep {
		fields["volumeMounts"] = mounts
		fields["command"] = one(`["make"]`, `["echo $(A)","true"]`)
		fields["args"] = one(`["a b"]`)
	}
	return fields
}

// containers draws a container for each of the first few names.
func containers(names ...string) func(*rapid.T) any {
	return func(t *rapid.T) any {
		var list []object
		for _, name := range names[:rapid.IntRange(1, len(names)).Draw(t, "count")] {
			c := some(t, 4, containerFields(true))
			c["name"], c["image"] = name, "alpine:3"
			list = append(list, c)
		}
		return list
	}
}

func patch(t *rapid.T) object {
	p := some(t, 5, podFields)
	maps.Copy(p, some(t, 3, choices{"volumes": volumes}))
	maps.Copy(p, some(t, 24, podDirectives))
	names := rapid.SampledFrom([]string{"container-0", "app", "agent", "checkout", "copy-agent", "sidecar-0", "db", "extra"})
	var entries []object
	for _, name := range rapid.SliceOfN(names, 0, 3).Draw(t, "patched") {
		entry := some(t, 3, containerFields(name == "container-0" || name == "app" || name == "db"))
		if name == "copy-agent" { // which, as an init container, can have neither
			delete(entry, "livenessProbe")
			delete(entry, "lifecycle")
		}
		maps.Copy(entry, some(t, 24, containerDirectives))
		entry["name"], entry["image"] = name, "alpine:4"
		entries = append(entries, entry)
	}
	p["containers"] = entries
	return p
}

var podDirectives = choices{
	"$patch":                      one(`"replace"`, `"delete"`),
	"$setElementOrder/containers": one(`[{"name":"agent"},{"name":"container-0"}]`),
	"initContainers":              one(`[{"$patch":"replace"}]`, `[{"name":"copy-agent","$patch":"delete"}]`),
	"nodeSelector":                one(`{"$patch":"replace","pool":"b"}`, `{"$patch":"delete"}`),
	"securityContext":             one(`{"$patch":"delete"}`),
	"volumes": one(
		`[{"name":"workspace","$patch":"delete"}]`,
		`[{"name":"data","$retainKeys":["name","emptyDir"],"emptyDir":{}}]`,
	),
}

var containerDirectives = choices{
	"$patch":       one(`"delete"`, `"replace"`),
	"env":          one(`[{"name":"A","$patch":"delete"}]`, `[{"$patch":"replace"},{"name":"B","value":"b"}]`),
	"volumeMounts": one(`[{"mountPath":"/workspace","$patch":"delete"}]`),
	"resources":    one(`{"$patch":"replace","limits":{"cpu":"1"}}`),
}

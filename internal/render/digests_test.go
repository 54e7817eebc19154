package render

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/plugin"
)

// digestPod has the kinds of value whose JSON a new encoder or new API types could change.
const digestPod = `
securityContext: {runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
nodeSelector: {pool: ci, arch: arm64}
tolerations: [{key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 0}]
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}}
initContainers:
  - {name: db, image: db, restartPolicy: Always, ports: [containerPort: 5432], startupProbe: {tcpSocket: {port: 5432}}}
containers:
  - name: build
    image: go
    command: [sh, -c, "a <b && c >d \u2028 é \t\b\f\x01 \\ \" 🚀"]
    env:
      - {name: EMPTY}
      - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: a, optional: false}}}
    envFrom: [configMapRef: {name: settings}]
    resources: {requests: {cpu: 0.5, memory: 1.5Gi}, limits: {memory: 2e9}}
    readinessProbe: {httpGet: {port: http}}
    lifecycle: {preStop: {exec: {command: ["true"]}}}
    securityContext: {capabilities: {drop: [ALL]}}
    volumeMounts: [{name: workspace, mountPath: /workspace, subPathExpr: $(POD)}]
volumes:
  - {name: workspace, emptyDir: {}}
  - {name: memory, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
  - {name: keys, secret: {secretName: keys, defaultMode: 256}}
  - {name: data, persistentVolumeClaim: {claimName: data}}
  - {name: scratch, ephemeral: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 1Gi}}}}}}
  - name: projected
    projected: {sources: [secret: {name: keys}, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}]}
`

// These values are stored on objects that outlive an upgrade. The expected ones were computed by release 0d57e4d.
func TestStoredDigestsAreStable(t *testing.T) {
	d := newDraft(given{config: "default-metadata: {labels: {team: a}, annotations: {note: <b>}}"}.input(t), &plugin.Kubernetes{})
	if err := yaml.UnmarshalStrict([]byte(digestPod), &d.pod); err != nil {
		t.Fatal(err)
	}
	shape := d.outline()
	equal(t, "shape digest", shape.Digest, "5421f347d574b6135ac0c3bdbb74c3ac08f852ae8eb8770087e18e88cec91abd")
	equal(t, "digest with a cache pool", shape.WithVolumeOf("pool").Digest, "a73a24446d240e75f9711edd7603150c0699d1af0783a70afb62638e27eac484")

	gang := given{config: allowAll, plugin: "gang: true", env: secondOfThree}.input(t)
	gang.Job.Pipeline = "shop"
	equal(t, "gang name", mustRender(t, gang).job.Labels[kubejob.GangLabel], "gang-da8de2d24a4f")

	withObject := given{config: allowAll, plugin: "resources: [{kind: ConfigMap, metadata: {name: settings}}]"}.render(t)
	equal(t, "object name", envValue(withObject.container("container-0"), "SLIPWAY_CONFIGMAP_SETTINGS"), "settings-2e711c9f79")

	withCache := given{config: "caches: {}", plugin: "cache: [/root/.cache]"}.render(t)
	mounts := withCache.container("container-0").VolumeMounts
	index := slices.IndexFunc(mounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/root/.cache" })
	equal(t, "directory of a cached path", mounts[index].SubPath, "path-fffa904f4a97e030")
}

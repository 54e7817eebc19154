//go:build extended

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/render/objects"
)

const urgentPriority = 10

// underKueue runs tests side by side under one Kueue, which has this YAML in its config.
func (w *world) underKueue(kueue *addon, name, config string, tests map[string]func(*world)) {
	w.Run(name, func(t *testing.T) {
		(&world{T: t}).runKueue(kueue, config)
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(kueue.cover(newWorld(t))) })
		}
	})
}

// runKueue gives the process an /etc of its own, since it insists on a certificate at a fixed path there.
func (w *world) runKueue(kueue *addon, config string) {
	etc := w.TempDir()
	w.must(os.CopyFS(filepath.Join(etc, "kueue", "metrics", "certs"), os.DirFS(kueue.certDir)))
	file := kueue.configFile(w, config+`
apiVersion: config.kueue.x-k8s.io/v1beta2
integrations: {frameworks: [batch/job]}
featureGates: {VisibilityOnDemand: false}`)
	kueue.run(w, "/mutate-batch-v1-job",
		"unshare", "--mount", "--propagation=private", "sh", "-c", `mount --no-mtab --bind "$0" /etc && exec "$@"`,
		etc, kueue.program, "--config", file)
}

// startThroughKueue starts a controller whose jobs go to the LocalQueue ci, which admits so many pods.
func (w *world) startThroughKueue(pods int, config string) {
	w.setKueueQueue(pods, "None")
	w.start(config + fmt.Sprintf("\nkueue: {queues: [ci], priority-classes: [{name: %s, min-priority: %d}]}", w.namespace, urgentPriority))
}

// setKueueQueue names what is cluster-wide after the namespace.
func (w *world) setKueueQueue(pods int, stopPolicy string) {
	w.run(".", "kubectl", "apply", "--server-side", "--filename", w.localFile(fmt.Sprintf(`
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: %[1]s}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: %[1]s}
value: 1000
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: %[1]s}
spec:
  namespaceSelector: {}
  stopPolicy: %[3]s
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
    - coveredResources: [pods]
      flavors: [{name: %[1]s, resources: [{name: pods, nominalQuota: %[2]d}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: ci, namespace: %[1]s}
spec: {clusterQueue: %[1]s}
`, w.namespace, pods, stopPolicy)))
}

func (w *world) urgentStep(command string) string {
	return w.queue(standin.JobSpec{Command: command, Priority: urgentPriority})
}

func (w *world) deactivateWorkload() {
	w.patchCustom(objects.WorkloadKind, "spec: {active: false}")
}

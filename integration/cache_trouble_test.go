package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
)

const (
	// oneAttempt shows that trouble with a volume costs a job none.
	oneAttempt = "max-attempts: 1\n"
	keptPath   = "cache: [/kept]"
)

func (w *world) keptStep() standin.JobSpec {
	return standin.JobSpec{Command: countIn("/kept"), Plugins: w.plugins(keptPath)}
}

func (w *world) awaitDeleted(claim string) {
	w.Helper()
	w.eventually(claim+" is deleted", func() bool {
		return !slices.ContainsFunc(w.claims(), func(c corev1.PersistentVolumeClaim) bool {
			return c.Name == claim && c.DeletionTimestamp == nil
		})
	})
}

// labelNode gives the node a label of the world's own, or with "null" takes that away.
func (w *world) labelNode(value string) {
	patch := fmt.Sprintf(`{"metadata": {"labels": {%q: %s}}}`, w.namespace, value)
	_, err := w.k8s.CoreV1().Nodes().Patch(w.Context(), kube.NodeName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.must(err)
}

// serveByHand creates a volume of a class that is the world's own. The node reaches it while it has the world's label.
func (w *world) serveByHand(source corev1.PersistentVolumeSource) {
	w.labelNode(`"yes"`)
	onNode := corev1.NodeSelectorRequirement{Key: w.namespace, Operator: corev1.NodeSelectorOpExists}
	_, err := w.k8s.CoreV1().PersistentVolumes().Create(w.Context(), &corev1.PersistentVolume{
		Name: w.namespace,
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: w.namespace, PersistentVolumeSource: source,
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Capacity:    corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
			}},
		},
	}, metav1.CreateOptions{})
	w.must(err)
}

func TestJobRunsWithoutAVolumeThatDoesNotCome(t *testing.T) {
	t.Parallel()
	noDriver := corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "absent.example.com", VolumeHandle: "a"}}
	for name, test := range map[string]struct {
		prepare func(*world)
		why     string
	}{
		"the class provides nothing": {func(*world) {}, "Its cache volume was not provided within 5s."},
		"the attach hangs":           {func(w *world) { w.serveByHand(noDriver) }, "Its cache volume was not attached within 5s."},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			test.prepare(w)
			port := w.freePort()
			w.start(oneAttempt + w.caches(w.namespace, "wait: 5s") + "status-host: 127.0.0.1\nstatus-port: " + port)
			first := w.passes(w.queue(w.keptStep()), test.why, "The job gets another pod, without that volume.", "path 0: 1 runs")
			w.awaitDeleted(kubejob.CacheLeaseOf(&w.jobsOf(first.UUID)[0]).Claim)

			second := w.passes(w.queue(w.keptStep()), "New volumes are paused. "+test.why)
			if jobs := w.jobsOf(second.UUID); len(jobs) != 1 {
				t.Errorf("the next job had %d Jobs, want 1", len(jobs))
			}
			w.awaitAnswer([]string{"status", "--server", "127.0.0.1:" + port}, "Caches:", "A new volume failed", test.why)
		})
	}
}

func TestJobRunsWithoutAVolumeWhoseNodeIsGone(t *testing.T) {
	w := newWorld(t)
	w.serveByHand(corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: t.TempDir()}})
	first := w.start(oneAttempt + w.caches(w.namespace, ""))
	claim := w.claimOf(w.inTurn(w.keptStep(), "It gets a new volume").UUID)
	first.stop()

	w.labelNode("null")
	w.start(oneAttempt + w.caches(w.namespace, "wait: 5s"))
	job := w.passes(w.queue(w.keptStep()), "The job gets another pod, without that volume.", "path 0: 1 runs")
	// Where other tests' nodes are full, the scheduler cannot tell that from a busy node.
	if strings.Contains(page(job), "No node could reach its cache volume") {
		w.awaitDeleted(claim)
	}
}

func TestJobRunsWithoutAClaimThatIsRefused(t *testing.T) {
	w := newWorld(t)
	w.setQuota(corev1.ResourcePersistentVolumeClaims, "0")
	w.start(oneAttempt + w.caches(directories, ""))
	w.passes(w.queue(w.keptStep()), "miss, and nothing will be kept", "quota", "path 0: 1 runs")
}

// limitVolumeSize mounts a file system of 10 MiB on a claim's directory, since the provisioner's volumes have no size of their own.
func (w *world) limitVolumeSize(claim string) (dir string) {
	dirs, _ := filepath.Glob(filepath.Join(w.cluster.Dir, "volumes", directories, "*"+claim))
	if len(dirs) != 1 {
		w.Fatalf("the volume's directories: %q", dirs)
	}
	w.run(".", "mount", "-t", "tmpfs", "-o", "size=10m", "none", dirs[0])
	w.Cleanup(func() { w.must(exec.Command("umount", "--lazy", dirs[0]).Run()) })
	return dirs[0]
}

func TestVolumeThatFillsDuringAJobCostsOneFailure(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		passingKiB, failingKiB int
		stderr, expected       string
	}{
		"silently":        {7000, 3500, "/dev/null", "over 50% full, and its last job failed"},
		"under half full": {3500, 7000, "&1", "its job ran out of space"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(oneAttempt + w.caches(directories, ""))
			w.limitVolumeSize(w.claimOf(w.inTurn(w.keptStep()).UUID))
			newStep := func(kibibytes int) standin.JobSpec {
				const command = `f=/kept/$BUILDKITE_JOB_ID; dd if=/dev/zero of=$f bs=1k count=%d 2>%s || { rm $f; exit 1; }`
				return standin.JobSpec{Command: fmt.Sprintf(command, kibibytes, test.stderr), Plugins: w.plugins(keptPath)}
			}
			w.inTurn(newStep(test.passingKiB), "hit")
			w.endsWith(w.queue(newStep(test.failingKiB)), 1)
			w.awaitReleased()
			w.inTurn(newStep(test.failingKiB), test.expected)
		})
	}
}

func TestFullVolumeIsReplacedBeforeTheJobStarts(t *testing.T) {
	w := newWorld(t)
	w.start(oneAttempt + w.caches(directories, ""))
	claim := w.claimOf(w.inTurn(w.keptStep(), "path 0: 1 runs").UUID)
	w.must(os.WriteFile(filepath.Join(w.limitVolumeSize(claim), "filler"), make([]byte, 9<<20), 0o600))

	w.inTurn(w.keptStep(), "Its cache volume is over 80% full.", "It gets a new volume", "path 0: 1 runs")
	w.awaitDeleted(claim)
	w.inTurn(w.keptStep(), "path 0: 2 runs")
}

func TestVolumeOutlastsAFailureButNotAKill(t *testing.T) {
	w := newWorld(t)
	w.start(w.caches(directories, ""))
	failed := w.endsWith(w.step(countIn("/kept")+"exit 3", keptPath), 3)
	w.awaitReleased()

	killed := w.started(countIn("/kept")+"sleep 999", keptPath)
	w.shows(killed, "path 0: 2 runs")
	w.deletePod(w.podsOf(killed)[0])
	w.awaitDeleted(w.claimOf(failed.UUID))
	w.inTurn(w.keptStep(), "miss", "path 0: 1 runs")
}

func TestLeastRecentlyUsedVolumeMakesRoom(t *testing.T) {
	w := newWorld(t)
	awaitMetrics := w.startMeasured(w.caches(directories, "max-total: 128Mi"))
	step := func(pipeline string) standin.JobSpec {
		spec := w.keptStep()
		spec.Pipeline = pipeline
		return spec
	}
	w.inTurn(step("a"))
	oldest := w.claimOf(w.inTurn(step("b")).UUID)
	w.inTurn(step("a"), "hit")
	w.inTurn(step("c"))
	w.eventually("the oldest is gone", func() bool {
		return !slices.ContainsFunc(w.claims(), func(c corev1.PersistentVolumeClaim) bool { return c.Name == oldest })
	})
	w.inTurn(step("a"), "hit", "path 0: 3 runs")
	awaitMetrics(`slipway_cache_volumes_removed_total{reason="evicted"} 1`, `slipway_cache_requests_total{result="hit"} 2`)
}

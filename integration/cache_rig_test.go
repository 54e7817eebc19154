package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// The StorageClasses of the sandbox's provisioner.
const (
	// directories are open to every user, and ignore fsGroup.
	directories = "directories"
	// disks are root's, as a new file system is, and follow fsGroup.
	disks = "disks"
)

var provisionerOnce sync.Once

// caches returns the config for caches of a class, with more of its keys. The provisioner runs from then on.
func (w *world) caches(class, more string) string {
	provisionerOnce.Do(w.startProvisioner)
	return fmt.Sprintf("own-repositories: [github.com/acme/*]\ncaches: {storage-class: %s, size: 64Mi, %s}\n", class, more)
}

// startProvisioner runs Rancher's local-path-provisioner until the sandbox ends.
func (w *world) startProvisioner() {
	const name, namespace = "local-path-config", metav1.NamespaceDefault
	ctx, root := context.WithoutCancel(w.Context()), filepath.Join(w.cluster.Dir, "volumes")
	_, err := w.k8s.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{
		Name: name,
		Data: map[string]string{
			"config.json": fmt.Sprintf(`{"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": [%q, %q]}]}`,
				filepath.Join(root, directories), filepath.Join(root, disks)),
			"setup":          `case $VOL_DIR in */` + disks + `/*) mkdir -m 755 "$VOL_DIR" ;; *) mkdir -m 777 "$VOL_DIR" ;; esac`,
			"teardown":       `rm -rf "$VOL_DIR"`,
			"helperPod.yaml": "{metadata: {name: helper}, spec: {containers: [{name: helper, image: " + image.BusyBox + "}]}}",
		},
	}, metav1.CreateOptions{})
	w.must(err)
	for class, volumeType := range map[string]string{directories: "hostPath", disks: "local"} {
		_, err := w.k8s.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
			Name: class, Annotations: map[string]string{"defaultVolumeType": volumeType},
			Provisioner:       "rancher.io/local-path",
			Parameters:        map[string]string{"nodePath": filepath.Join(root, class)},
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}, metav1.CreateOptions{})
		w.must(err)
	}
	log, err := os.Create(filepath.Join(w.cluster.LogDir, tool.LocalPathProvisioner.Name+".log"))
	w.must(err)
	defer log.Close()
	provisioner := exec.CommandContext(ctx, w.tool(tool.LocalPathProvisioner), "start", "--kubeconfig", w.cluster.Kubeconfig,
		"--namespace", namespace, "--configmap-name", name, "--service-account-name", "default",
		"--helper-image", image.BusyBox, "--health-port", w.freePort())
	provisioner.Stdout, provisioner.Stderr = log, log
	w.must(provisioner.Start())
}

func (w *world) claims() []corev1.PersistentVolumeClaim {
	list, err := w.k8s.CoreV1().PersistentVolumeClaims(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	return list.Items
}

// claimOf is the claim that a job's last Job mounts, or empty.
func (w *world) claimOf(uuid string) string {
	jobs := w.jobsOf(uuid)
	for _, volume := range jobs[len(jobs)-1].Spec.Template.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			return volume.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

// awaitReleased waits until each volume is free or deleted.
func (w *world) awaitReleased() {
	w.Helper()
	w.eventually("no volume is leased", func() bool {
		return !slices.ContainsFunc(w.claims(), func(claim corev1.PersistentVolumeClaim) bool {
			return claim.DeletionTimestamp == nil && kubejob.CacheLeaseOf(&claim).ID != ""
		})
	})
}

// inTurn runs a job to its end, and waits until its volume can go to the next.
func (w *world) inTurn(spec standin.JobSpec, texts ...string) standin.Job {
	w.Helper()
	job := w.passes(w.queue(spec), texts...)
	w.awaitReleased()
	return job
}

// countIn is a command that prints, for each directory, how many jobs have run with it.
func countIn(dirs ...string) (command string) {
	for i, dir := range dirs {
		command += fmt.Sprintf("mkdir -p %[1]s; echo x >> %[1]s/runs; echo \"path %[2]d: $(wc -l < %[1]s/runs) runs\"\n", dir, i)
	}
	return command
}

// counted is what countIn prints in the nth job.
func counted(paths, n int) (texts []string) {
	for i := range paths {
		texts = append(texts, fmt.Sprintf("path %d: %d runs", i, n))
	}
	return texts
}

func (w *world) commit(files map[string]string) {
	for name, content := range files {
		w.must(os.WriteFile(filepath.Join(w.repoDir, name), []byte(content), 0o600))
	}
	w.run(w.repoDir, "git", "add", "--all")
	w.run(w.repoDir, "git", "-c", "user.name=Slipway", "-c", "user.email=slipway@example.invalid", "commit", "--no-gpg-sign", "-m", "Change")
}

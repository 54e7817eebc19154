package chaos

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// cachesConfig has room for fewer volumes than the steps want. All are idle, and so deleted, soon after the run.
var cachesConfig = config{"storage-class": "chaos", "size": "1Gi", "max-total": "6Gi", "max-volumes": 2, "max-idle": "15s"}

// withCache gives a step a cache, in one of few pools so that jobs contend for them.
func (r *run) withCache(s *script, settings config) standin.JobSpec {
	settings["cache"] = []string{"/kept"}
	step := stepWith(settings)
	s.pipeline = []string{"app", "web"}[r.random.IntN(2)]
	step.Branch = []string{"main", "main", "feature", "fix"}[r.random.IntN(4)]
	if r.random.IntN(8) == 0 {
		step.PullRequestRepo = "https://github.com/stranger/fork.git"
	}
	return step
}

// provision gives each claim a volume, until ctx ends. Simulated nodes mount nothing, so any will do.
func (r *run) provision(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		claims, err := r.k8s.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, claim := range claims.Items {
			if claim.Spec.VolumeName == "" {
				_, _ = r.k8s.CoreV1().PersistentVolumes().Create(ctx, volumeFor(claim), metav1.CreateOptions{}) // or the next pass does
			}
		}
	}, 2*pollInterval)
}

func volumeFor(claim corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		Name: string(claim.UID),
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: *claim.Spec.StorageClassName, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/simulated"}},
		},
	}
}

func claimOf(pod *corev1.PodSpec) string {
	for _, volume := range pod.Volumes {
		if volume.PersistentVolumeClaim != nil {
			return volume.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

// noteMount records that a pod has its claim, if it has one, from the first call until this one.
func (r *run) noteMount(pod *corev1.Pod) {
	claim := claimOf(&pod.Spec)
	if claim == "" {
		return
	}
	r.note(func(rec *record) {
		m, isKnown := rec.mounts[pod.Name]
		if !isKnown {
			m = mount{claim: claim, owner: metav1.GetControllerOf(pod).UID, from: time.Now()}
		}
		m.until = time.Now()
		rec.mounts[pod.Name] = m
	})
}

// requireVolumes fails a run in which the rules for volumes had nothing to judge.
func requireVolumes(t *testing.T, r *record) {
	claims, leases := sets.New[string](), 0
	for _, c := range r.changes {
		if c.claim != "" && !c.ended {
			claims.Insert(c.claim)
			leases++
		}
	}
	t.Logf("%d Jobs had one of %d cache volumes", leases, claims.Len())
	if leases == claims.Len() {
		t.Error("no cache volume went from one Job to another")
	}
}

package cachevolume

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/render"
)

func (r *rig) expectMessage(grant Grant, expected string) {
	r.Helper()
	if !strings.Contains(grant.News, expected) || len(grant.News) > api.MaxNotificationBytes || !utf8.ValidString(grant.News) {
		r.Errorf("the line is %q (%d bytes), expected %q within %d bytes", grant.News, len(grant.News), expected, api.MaxNotificationBytes)
	}
}

type keyEdit func(*api.Caches, *render.CacheRequest, *corev1.PodSpec)

func (r *rig) leaseWithEdit(edit keyEdit) Grant {
	r.jobs++
	source := &api.Job{UUID: fmt.Sprint("job-", r.jobs), Pipeline: "app", StepKey: "build"}
	plan := &admission.Plan{Job: source, Cache: &render.CacheRequest{Name: "go", Trust: match.TrustedBranches, Size: *gibibytes(1)}}
	job := &batchv1.Job{}
	job.Name, job.Annotations = source.UUID, kubejob.Describe(source)
	if edit != nil {
		edit(&r.keeper.limits, plan.Cache, &job.Spec.Template.Spec)
	}
	return r.keeper.Lease(r.Context(), admission.Attempt{Plan: plan}, job)
}

func (r *rig) updateClaim(name string, edit func(*corev1.PersistentVolumeClaim)) {
	stored, err := r.k8s.Tracker().Get(claimsResource, r.cfg.Namespace, name)
	r.must(err)
	edit(stored.(*corev1.PersistentVolumeClaim))
	r.must(r.k8s.Tracker().Update(claimsResource, stored, r.cfg.Namespace))
	r.pass(time.Second)
}

func TestMissNamesTheChangedInputOfThePoolKey(t *testing.T) {
	type cache = render.CacheRequest
	type pod = corev1.PodSpec
	const unrecorded = "user, node selector, node affinity or tolerations"
	affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{}}}
	for _, tc := range []struct {
		edit keyEdit
		// expectedForOldClaim is for a claim without keyAnnotation, if it differs from expected.
		expected, expectedForOldClaim string
	}{
		{func(_ *api.Caches, c *cache, _ *pod) { c.Trust = match.Tags }, "trust level (tags, was trusted)", ""},
		{func(_ *api.Caches, c *cache, _ *pod) { c.Size = *gibibytes(2) }, "size (was 1Gi)", ""},
		{func(_ *api.Caches, c *cache, _ *pod) { c.Name = strings.Repeat("é\u2028", 200) }, "name or paths", ""},
		{func(config *api.Caches, _ *cache, _ *pod) { config.StorageClass = "fast" }, "storage class", ""},
		{func(_ *api.Caches, c *cache, _ *pod) { c.Writers = []string{"commands as 1:1"} }, "user or image", unrecorded},
		{func(_ *api.Caches, _ *cache, p *pod) { p.NodeSelector = map[string]string{"a": "b"} }, "node selector", unrecorded},
		{func(_ *api.Caches, _ *cache, p *pod) { p.Affinity = affinity }, "node affinity", unrecorded},
		{
			func(_ *api.Caches, c *cache, p *pod) {
				c.Size, p.Tolerations = *gibibytes(2), []corev1.Toleration{{Key: "spot"}}
			},
			"size (was 1Gi), tolerations", "size (was 1Gi), " + unrecorded,
		},
	} {
		for _, isOldClaim := range []bool{false, true} {
			run(t, api.Caches{}, func(r *rig) {
				first := r.leaseWithEdit(nil)
				r.finish(r.launch(first))
				expected := tc.expected
				r.updateClaim(first.Lease.Claim, func(claim *corev1.PersistentVolumeClaim) {
					claim.Spec.StorageClassName = new("the-default")
					if isOldClaim {
						delete(claim.Annotations, keyAnnotation)
					}
				})
				if isOldClaim && tc.expectedForOldClaim != "" {
					expected = tc.expectedForOldClaim
				}
				r.expectMessage(r.leaseWithEdit(tc.edit), "existing volume's in: "+expected+".")
			})
		}
	}
}

func TestMissSaysFirstJobOrVolumesInUse(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		r.use(wish{pipeline: "other"}, fresh)
		r.expectMessage(r.lease(wish{}, fresh), "miss. It gets a new volume of 1Gi. It is the first job of this cache")
		r.expectMessage(r.lease(wish{}, fresh), "The pool's only volume is in use.")
		r.expectMessage(r.lease(wish{}, fresh), "All 2 volumes of the pool are in use.")
		r.expectMessage(r.lease(wish{retry: kubejob.NewVolumeOnly}, fresh), "The job's last pod could not use its volume.")
	})
}

func TestMissSaysWhyTheLastVolumeWasDeleted(t *testing.T) {
	for expected, deleteVolume := range map[string]func(r *rig, claim string){
		"unused for caches.max-idle": func(r *rig, _ string) { r.pass(time.Hour + time.Minute) },
		"evicted to stay within":     func(r *rig, _ string) { r.use(wish{pipeline: "other"}, fresh) },
		"by slipway cache clear":     func(r *rig, claim string) { r.must(r.k8s.Tracker().Delete(claimsResource, r.cfg.Namespace, claim)) },
		"its job was killed":         func(r *rig, _ string) { r.runToExit(137, "") },
		"ago: It is over 80% full.": func(r *rig, _ string) {
			job, _ := r.launch(r.lease(wish{}, hit))
			reason := cause.Newf(cause.CacheUnusable, "It is over 80%% full.").In(cause.VolumePart(kubejob.CacheVolume))
			job.Annotations[kubejob.CauseAnnotation] = kubejob.Encode(reason)
			r.update(job)
		},
	} {
		run(t, api.Caches{MaxTotal: gibibytes(1), MaxIdle: time.Hour}, func(r *rig) {
			deleteVolume(r, r.use(wish{}, fresh))
			r.pass(time.Second)
			grant := r.lease(wish{}, fresh)
			r.expectMessage(grant, "The pool's last volume was deleted")
			r.expectMessage(grant, expected)
		})
	}
}

package local

import (
	"context"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

const (
	// cacheScope is shared by all local runs, and by no controller.
	cacheScope = "local"
	// stableURL stands in for a served repository's own, which changes with each run. The agent names a mirror after it.
	stableURL = "http://slipway-local.invalid" + repositoryPath
	// stableRepository is that as own-repositories has it, so that a pull request is no fork's.
	stableRepository = "slipway-local.invalid/repo"
	// releaseTimeout outlasts a sidecar's stop.
	releaseTimeout = 30 * time.Second
)

var localClaims = metav1.ListOptions{LabelSelector: cachevolume.ScopeLabel + "=" + cacheScope}

// cacheSettings are the config's. With none there, a namespace that outlasts the run keeps caches and a mirror if it can.
func (c *cluster) cacheSettings(ctx context.Context, configured *api.Caches) *api.Caches {
	settings := api.Caches{Git: true}
	if configured != nil {
		settings = *configured
	} else if c.ownsNamespace || !c.canProvideVolumes(ctx) {
		return nil
	}
	settings.Scope, settings.TrustedBranches = cacheScope, []string{"*"} // every branch is the user's own
	return &settings
}

func (c *cluster) canProvideVolumes(ctx context.Context) bool {
	if _, err := cachevolume.FindClass(ctx, c.client, ""); err != nil {
		return false
	}
	_, err := c.client.CoreV1().PersistentVolumeClaims(c.namespace).List(ctx, localClaims)
	return err == nil
}

// withStableURL returns a job's env with what has git go to url in place of stableURL.
func withStableURL(env map[string]string, url string) map[string]string {
	const countVar = "GIT_CONFIG_COUNT"
	count, _ := strconv.Atoi(env[countVar])
	index := strconv.Itoa(count)
	return merged(env, map[string]string{
		countVar:                    strconv.Itoa(count + 1),
		"GIT_CONFIG_KEY_" + index:   "url." + url + ".insteadOf",
		"GIT_CONFIG_VALUE_" + index: stableURL,
	})
}

// awaitVolumes gives the controller time to take its volumes back. One that stays leased is deleted by a later run.
// It returns how many the namespace keeps.
func (c *cluster) awaitVolumes(ctx context.Context) (kept int) {
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, releaseTimeout, true, func(ctx context.Context) (bool, error) {
		jobs, err := c.client.BatchV1().Jobs(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: runLabel + "=" + c.id})
		if err != nil {
			return false, err
		}
		list, err := c.client.CoreV1().PersistentVolumeClaims(c.namespace).List(ctx, localClaims)
		if err != nil {
			return false, err
		}
		claims := slices.DeleteFunc(list.Items, func(claim corev1.PersistentVolumeClaim) bool { return claim.DeletionTimestamp != nil })
		kept = len(claims)
		return !slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return isLeasedTo(jobs.Items, &claim) }), nil
	})
	return kept
}

func isLeasedTo(jobs []batchv1.Job, claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(jobs, func(job batchv1.Job) bool { return job.Name == kubejob.CacheLeaseOf(claim).Job })
}

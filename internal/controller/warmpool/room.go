package warmpool

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
)

const (
	// giveWayInterval lets Kubernetes use the room that was made before more is.
	giveWayInterval = 2 * time.Second
	// A job that has not been placed helpTime after the last pod gave way may fit
	// nowhere. The pool is then refilled, and gives way again at helpAgainAfter.
	helpTime, helpAgainAfter = 20 * time.Second, 3 * time.Minute
	// quotaWantedFor outlasts the pause between two tries at creating a Job.
	quotaWantedFor = 5 * time.Second
	// uncreated stands for a Job that a quota has refused.
	uncreated types.UID = "uncreated"
)

// need is a real job that waits for room. A parked pod cannot be given a low
// priority and left to kube-scheduler, since it would keep that with its job.
type need struct {
	job types.UID
	// pod is nil if the job waits for quota, of which every pod holds some.
	pod   *corev1.Pod
	short []corev1.ResourceName
	// inVain is set while giving way has not helped.
	inVain bool
}

// needs lists the jobs that wait for room. The caller holds the lock.
func (p *Pool) needs(now time.Time) (needs []need) {
	if now.Sub(p.quotaWantedAt) < quotaWantedFor {
		needs = append(needs, need{job: uncreated})
	}
	for _, job := range p.state.Unfinished() {
		switch pod := job.LivePod(); {
		case pod == nil && job.Wait.Kind == cause.QuotaFull:
			needs = append(needs, need{job: job.Job.UID})
		case pod != nil && len(lifecycle.Shortages(pod)) > 0:
			since := now.Sub(p.helpedAt[job.Job.UID])
			needs = append(needs, need{job.Job.UID, pod, lifecycle.Shortages(pod), since > helpTime && since < helpAgainAfter})
		}
	}
	maps.DeleteFunc(p.helpedAt, func(_ types.UID, at time.Time) bool { return now.Sub(at) >= helpAgainAfter })
	return needs
}

// isBlockedBy reports whether a parked pod may hold, or be about to take, what the job lacks.
func (n need) isBlockedBy(w parked) bool {
	if n.pod == nil || w.Pod == nil {
		return n.pod == nil
	}
	if n.inVain && len(lifecycle.Shortages(w.Pod)) == 0 {
		return false // it has room that the job could not use, and so vies with it for none
	}
	for key, value := range n.pod.Spec.NodeSelector {
		if other, selects := w.Pod.Spec.NodeSelector[key]; selects && other != value {
			return false
		}
	}
	requests := resourcehelper.PodRequests(w.Pod, resourcehelper.PodResourcesOptions{})
	return slices.ContainsFunc(n.short, func(name corev1.ResourceName) bool {
		held := requests[name]
		return name == corev1.ResourcePods || !held.IsZero()
	})
}

// yielding picks who gives way to whom: for each need one pod that has its room,
// and all that are still looking for theirs, which could get there first.
func yielding(pool []parked, needs []need) map[types.UID]need {
	chosen := map[types.UID]need{}
	for _, n := range needs {
		madeRoom := false
		for _, w := range slices.Backward(pool) {
			hasRoom := w.Pod != nil && w.Pod.Spec.NodeName != ""
			if _, taken := chosen[w.Job.UID]; !taken && (!hasRoom || !madeRoom) && n.isBlockedBy(w) {
				chosen[w.Job.UID], madeRoom = n, madeRoom || hasRoom
			}
		}
	}
	return chosen
}

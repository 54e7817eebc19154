package render

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// cancelSeconds is how much of the pod's grace period is for cancelling the job.
func (d *draft) cancelSeconds() int64 {
	grace := *d.pod.TerminationGracePeriodSeconds
	if !d.Config.FinishOnTermination {
		return grace
	}
	const enoughToCancel = 20
	return min(enoughToCancel, grace/2)
}

// delaySignals lets a running job use the rest of the grace period to finish.
// The agent cancels at its first SIGTERM and a waiting worker dies of it, so a
// preStop hook delays the signal in each for as long as the agent has a job.
func (d *draft) delaySignals() {
	if !d.Config.FinishOnTermination {
		return
	}
	const wait = `n=$2; while [ -S "$1" ] && [ "$n" -gt 0 ] && sleep 1; do n=$((n - 1)); done`
	seconds := strconv.FormatInt(*d.pod.TerminationGracePeriodSeconds-d.cancelSeconds(), 10)
	for c := range d.named(append(d.workers(), kubejob.AgentContainer)...) {
		if c.Lifecycle == nil {
			c.Lifecycle = &corev1.Lifecycle{}
		}
		if c.Lifecycle.PreStop == nil {
			command := append(d.shell(c), "-c", wait, "slipway-drain", d.socket(), seconds)
			c.Lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
		}
	}
}

package cachevolume

import (
	"context"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// outOfSpace matches how programs report ENOSPC and EDQUOT.
var outOfSpace = regexp.MustCompile(`(?i)no space left on device|ENOSPC|disk quota exceeded`)

// findFailedWorker returns the name of the first worker that exited with an error, or "".
func findFailedWorker(job kubejob.Observed) string {
	if job.Pod == nil {
		return ""
	}
	for _, worker := range job.Workers {
		for _, s := range job.Pod.Status.ContainerStatuses {
			if s.Name == worker && s.State.Terminated != nil && s.State.Terminated.ExitCode != 0 {
				return worker
			}
		}
	}
	return ""
}

// ranOutOfSpace reports whether the end of a failed container's log says so. Such a job may have deleted its partial files, and the
// volume would then look healthy to each job that fails in the same way.
func (k *Keeper) ranOutOfSpace(ctx context.Context, pod, container string) bool {
	if k.Config.FailureLogLines == 0 { // the controller may read no logs
		return false
	}
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(200)), LimitBytes: new(int64(1 << 20))}
	log, err := k.K8s.CoreV1().Pods(k.Config.Namespace).GetLogs(pod, options).DoRaw(ctx)
	return err == nil && outOfSpace.Match(log)
}

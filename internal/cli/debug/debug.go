// Package debug is the commands that reach into a job's pod: `slipway logs`, `shell` and `release`.
// They use the caller's own credentials and never the controller, so RBAC and the audit log apply.
package debug

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/cli/release"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/status"
)

// Pod is that of a job's latest attempt.
type Pod struct {
	*corev1.Pod
	cluster *release.Cluster
}

// Find takes a job as `slipway why` does. A link to a build will do if only one of its jobs has a pod.
func Find(ctx context.Context, cluster *release.Cluster, job string) (Pod, error) {
	ref, err := status.ParseRef(job)
	if err != nil {
		return Pod{}, err
	}
	selector := kubejob.UUIDLabel
	if ref.IsUUID() {
		selector += "=" + ref.Prefix
	}
	list, err := cluster.Client.CoreV1().Pods(cluster.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return Pod{}, fmt.Errorf("looking for the job's pod: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	latest := map[string]*corev1.Pod{}
	for i, pod := range list.Items {
		build, _ := strconv.Atoi(path.Base(pod.Annotations[kubejob.BuildURLAnnotation])) // or it is of no build
		if ref.Matches(kubejob.UUID(&pod), pod.Annotations[kubejob.PipelineAnnotation], build) {
			latest[kubejob.UUID(&pod)] = &list.Items[i]
		}
	}
	switch uuids := slices.Sorted(maps.Keys(latest)); len(uuids) {
	case 0:
		return Pod{}, fmt.Errorf("namespace %s has no pod of %s. It may still wait, or its pod has been removed; see slipway why, and check -n",
			cluster.Namespace, ref)
	case 1:
		return Pod{latest[uuids[0]], cluster}, nil
	default:
		return Pod{}, ref.Ambiguous(uuids)
	}
}

// statuses are in the order in which the containers start.
func (p Pod) statuses() []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

func (p Pod) containers() []corev1.Container {
	return slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
}

// checkName takes an empty name for none.
func (p Pod) checkName(container string) error {
	var names []string
	for _, c := range p.containers() {
		names = append(names, c.Name)
	}
	if container != "" && !slices.Contains(names, container) {
		return fmt.Errorf("--container: the pod has no %q; choose from %s", container, strings.Join(names, ", "))
	}
	return nil
}

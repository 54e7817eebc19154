package capacity

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/api"
)

const permissionsTimeout = 30 * time.Second

// checkPermissions reports a missing permission as an error. An informer would only keep retrying.
func checkPermissions(ctx context.Context, k8s kubernetes.Interface, cfg *api.Config) error {
	ctx, cancel := context.WithTimeout(ctx, permissionsTimeout)
	defer cancel()
	core := k8s.CoreV1()
	const clusterWide, inClusterRole = "across the cluster", "Grant that in a ClusterRole, as the chart does, or "
	namespaceGrant := grant{
		"capacity", "in namespace " + cfg.Namespace, "Add that to the controller's Role, as the chart does, or unset capacity",
	}
	clusterGrant := grant{"capacity", clusterWide, inClusterRole + "set capacity to quotas"}
	checkNodesAndPods := func(g grant) error {
		return cmp.Or(mayFollow(ctx, core.Nodes(), "nodes", g), mayFollow(ctx, core.Pods(metav1.NamespaceAll), "pods", g))
	}
	if cfg.Capacity != "" {
		if err := mayFollow(ctx, core.ResourceQuotas(cfg.Namespace), "resourcequotas", namespaceGrant); err != nil {
			return err
		}
	}
	switch {
	case forecastsJobPods(cfg):
		return cmp.Or(
			checkNodesAndPods(clusterGrant),
			mayFollow(ctx, core.PersistentVolumes(), "persistentvolumes", clusterGrant),
			mayFollow(ctx, core.PersistentVolumeClaims(cfg.Namespace), "persistentvolumeclaims", namespaceGrant),
		)
	case cfg.CapacityGate.IsEnabled():
		return checkNodesAndPods(grant{"capacity-gate", clusterWide, inClusterRole + "unset capacity-gate"})
	}
	return nil
}

// grant describes a permission: the config key that needs it, where it applies, and how to give it.
type grant struct{ configKey, where, fix string }

type listWatcher[L metav1.ListInterface] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func mayFollow[L metav1.ListInterface](ctx context.Context, client listWatcher[L], resource string, g grant) error {
	list, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	if err == nil {
		var events watch.Interface
		events, err = client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
		if err == nil {
			events.Stop()
			return nil
		}
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s needs permission to list and watch %s %s. %s: %w", g.configKey, resource, g.where, g.fix, err)
	}
	return fmt.Errorf("reading %s %s: %w", resource, g.where, err)
}

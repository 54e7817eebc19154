package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-ci/slipway/api"
	slipwayrest "github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/util/version"
)

// startupTimeout bounds each call to Kubernetes that the start depends on.
const startupTimeout = 20 * time.Second

func findCluster(cfg api.Config) (*rest.Config, error) {
	cluster, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no Kubernetes cluster to use: set KUBECONFIG to a kubeconfig file, or run in a pod")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	cluster.QPS, cluster.Burst = float32(cfg.K8sClientRateLimiterQPS), cfg.K8sClientRateLimiterBurst
	cluster.ContentType = runtime.ContentTypeProtobuf
	cluster.UserAgent = "slipway/" + version.String()
	cluster.Wrap(slipwayrest.StayOnHost)
	return cluster, nil
}

// checkCluster turns a missing cluster or permission into an error. An informer
// would only retry.
func (c *controller) checkCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	one := metav1.ListOptions{Limit: 1}
	if _, err := c.k8s.BatchV1().Jobs(c.cfg.Namespace).List(ctx, one); err != nil {
		return fmt.Errorf("cannot list Jobs in namespace %q of the Kubernetes cluster: %w", c.cfg.Namespace, err)
	}
	if _, err := c.k8s.CoreV1().Pods(c.cfg.Namespace).List(ctx, one); err != nil {
		return fmt.Errorf("cannot list pods in namespace %q of the Kubernetes cluster: %w", c.cfg.Namespace, err)
	}
	if c.cfg.RestrictForkEgress {
		if _, err := c.k8s.NetworkingV1().NetworkPolicies(c.cfg.Namespace).List(ctx, one); err != nil {
			return fmt.Errorf("restrict-fork-egress is set, and NetworkPolicies cannot be listed; add that to the controller's Role: %w", err)
		}
	}
	if c.cfg.Caches == nil {
		return nil
	}
	if _, err := c.k8s.CoreV1().PersistentVolumeClaims(c.cfg.Namespace).List(ctx, one); err != nil {
		return fmt.Errorf("the config has caches, and PersistentVolumeClaims cannot be listed; add that to the controller's Role: %w", err)
	}
	return nil
}

// checkKinds stops the start if jobs are to go through a scheduler that is not there.
// A missing kind that steps may list fails only those that do.
func (c *controller) checkKinds(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	keys := map[*objects.Kind]string{objects.WorkloadKind: "kueue", objects.PodGroupKind: "volcano"}
	for _, kind := range objects.Watched(&c.cfg) {
		switch err := (objects.Client{Dynamic: c.dynamic, Namespace: c.cfg.Namespace}).Check(ctx, kind); {
		case err == nil:
		case keys[kind] != "":
			return fmt.Errorf("the config has %s, which cannot be used; install it, or remove that key: %w", keys[kind], err)
		default:
			c.log.Warn("Steps that list this kind of allowed-resources will fail", zap.String("kind", kind.Name), zap.Error(err))
		}
	}
	return nil
}

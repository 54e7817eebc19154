// Package release finds a controller that the chart installed, through the user's kubeconfig.
package release

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	calls "github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/status/auth"
)

// Label is on the controller's pods, with the name of their release.
const Label = "slipway.ci/release"

// ErrNoController means that the namespace has no pod of the release.
var ErrNoController = errors.New("no such controller")

// Options are as in kubectl, and any can be empty.
type Options struct {
	Kubeconfig, Context, Namespace string
	// Release is needed only where a namespace has several.
	Release string
}

// Cluster is the one that the options name.
type Cluster struct {
	Config    *rest.Config
	Client    kubernetes.Interface
	Namespace string
	release   string
}

// Connect makes no call yet.
func Connect(opts Options) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = opts.Kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: opts.Context}
	overrides.Context.Namespace = opts.Namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no Kubernetes cluster to ask: set KUBECONFIG, or give --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS, config.Burst = 50, 100
	config.Wrap(calls.StayOnHost)
	c := &Cluster{Config: config, release: opts.Release}
	c.Namespace, _, err = loader.Namespace()
	if err == nil {
		c.Client, err = kubernetes.NewForConfig(config)
	}
	return c, err
}

// Pod returns one of the release's pods, a ready one if there is any.
func (c *Cluster) Pod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := c.Pods(ctx)
	if err != nil {
		return nil, err
	}
	return &pods[max(slices.IndexFunc(pods, IsReady), 0)], nil
}

// Pods returns the release's pods. It is an error that there are none.
func (c *Cluster) Pods(ctx context.Context) ([]corev1.Pod, error) {
	list, err := c.Client.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: Label})
	if err != nil {
		return nil, fmt.Errorf("looking for the controller: %w", err)
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return c.release != "" && pod.Labels[Label] != c.release })
	names := sets.New[string]()
	for _, pod := range pods {
		names.Insert(pod.Labels[Label])
	}
	switch {
	case len(pods) == 0:
		return nil, fmt.Errorf(
			"namespace %s has %w; check -n, --context and --release against helm list --all-namespaces",
			c.Namespace,
			ErrNoController,
		)
	case names.Len() > 1:
		choices := strings.Join(sets.List(names), ", ")
		return nil, fmt.Errorf("namespace %s has several releases; choose with --release from %s", c.Namespace, choices)
	}
	return pods, nil
}

// IsReady reports whether a pod is ready, and is to stay.
func IsReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Status reaches the controller through the API server's proxy, so the user needs get on pods/proxy.
// The API server removes the user's credentials from what it passes on.
func (c *Cluster) Status(ctx context.Context) (status.Client, error) {
	pod, err := c.Pod(ctx)
	if err != nil {
		return status.Client{}, err
	}
	if !IsReady(*pod) {
		return status.Client{}, fmt.Errorf(
			"no pod of the controller is ready; see slipway doctor, or kubectl logs -n %s %s",
			pod.Namespace,
			pod.Name,
		)
	}
	ports := pod.Spec.Containers[0].Ports
	i := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name == "status" })
	if i < 0 {
		return status.Client{}, errors.New("the controller serves no status; set config.status-port")
	}
	toAPIServer, err := rest.TransportFor(c.Config)
	if err != nil {
		return status.Client{}, err
	}
	transport := &auth.Transport{Next: toAPIServer, Connect: func() (kubernetes.Interface, error) { return c.Client, nil }}
	target := fmt.Sprintf("%s:%d", pod.Name, ports[i].ContainerPort)
	proxy := c.Client.CoreV1().RESTClient().Get().Namespace(pod.Namespace).Resource("pods").Name(target).SubResource("proxy")
	return status.Client{HTTP: &http.Client{Transport: transport}, URL: proxy.URL().String()}, nil
}

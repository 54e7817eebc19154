package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	slipwayrest "github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

const (
	// runLabel is on every object of a run: the controller puts it on its Jobs and pods.
	runLabel = kubejob.ControllerIDLabel

	pollInterval = 100 * time.Millisecond
)

// cluster is a run's part of a Kubernetes cluster.
type cluster struct {
	client              kubernetes.Interface
	dynamic             dynamic.Interface
	config              *rest.Config
	kubeconfig, context string
	id                  string // the run's, and the name of its Secret
	namespace           string
	ownsNamespace       bool
	touched             bool // something may have been created
}

// connect makes no call yet.
func connect(opts Options, id string) (*cluster, error) {
	restConfig, contextName, err := namedCluster(opts.Kubeconfig, opts.Context)
	if err != nil {
		return nil, err
	}
	restConfig.QPS, restConfig.Burst = 100, 200
	if restConfig.Proxy == nil { // as by default, but leaving net/http's choice open for bypassProxy
		proxyFor := httpproxy.FromEnvironment().ProxyFunc()
		restConfig.Proxy = func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
	}
	restConfig.Wrap(slipwayrest.StayOnHost)
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	untyped, err := dynamic.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	return &cluster{
		client: client, dynamic: untyped, config: restConfig, kubeconfig: opts.Kubeconfig, context: contextName,
		id: id, namespace: cmp.Or(opts.Namespace, id), ownsNamespace: opts.Namespace == "",
	}, nil
}

// namedCluster never follows a current context, which changes behind one's
// back. A file names a cluster only if it has just one context.
func namedCluster(kubeconfig, name string) (_ *rest.Config, contextName string, _ error) {
	if kubeconfig == "" && name == "" {
		return nil, "", errors.New("name the cluster to run on with --context or --kubeconfig: the current context is never assumed")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	raw, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if name == "" && len(raw.Contexts) != 1 {
		return nil, "", fmt.Errorf("%s has %d contexts; name one with --context", kubeconfig, len(raw.Contexts))
	}
	for only := range raw.Contexts {
		name = cmp.Or(name, only)
	}
	if raw.Contexts[name] == nil {
		return nil, "", fmt.Errorf("the kubeconfig has no context %q; `kubectl config get-contexts` lists them", name)
	}
	restConfig, err := clientcmd.NewNonInteractiveClientConfig(*raw, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return restConfig, name, nil
}

func (c *cluster) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{runLabel: c.id}}
}

// create makes the namespace, if it is the run's own, and the token's Secret.
func (c *cluster) create(ctx context.Context, agentToken string) error {
	// A create that is broken off may still land, after the clean-up has looked.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	core := c.client.CoreV1()
	if c.ownsNamespace {
		_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: c.meta(c.namespace)}, metav1.CreateOptions{})
		c.note(err)
		if err != nil {
			return fmt.Errorf("creating a namespace (--namespace uses one that exists): %w", err)
		}
	}
	secret := &corev1.Secret{ObjectMeta: c.meta(c.id), Data: map[string][]byte{render.TokenKey: []byte(agentToken)}}
	_, err := core.Secrets(c.namespace).Create(ctx, secret, metav1.CreateOptions{})
	c.note(err)
	if err != nil {
		return fmt.Errorf("creating the token's Secret in namespace %s: %w", c.namespace, err)
	}
	return nil
}

// note records the outcome of a create, for the clean-up. Only a refusal proves that nothing was created.
func (c *cluster) note(err error) {
	refused := apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err)
	c.touched = c.touched || !refused
}

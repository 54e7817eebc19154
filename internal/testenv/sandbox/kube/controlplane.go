package kube

import (
	"context"
	"fmt"
	"net"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// ControlPlaneTools are the programs that StartControlPlane runs.
var ControlPlaneTools = []tool.Tool{tool.Etcd, tool.APIServer, tool.ControllerManager, tool.Scheduler}

// etcd has no authentication, so it listens on sockets in the cluster's
// private directory. It insists on names of the form host:port.
const (
	etcdClientURL = "unix://etcd:2379"
	etcdPeerURL   = "unix://etcd:2380"
)

// An Endpoint is where the API server listens.
type Endpoint struct {
	IP   string
	Port int
}

// LoopbackEndpoint picks a free port, for a cluster in the host's network.
func LoopbackEndpoint() (Endpoint, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Endpoint{}, err
	}
	defer listener.Close()
	return Endpoint{IP: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}, nil
}

func (e Endpoint) url() string { return "https://" + net.JoinHostPort(e.IP, strconv.Itoa(e.Port)) }

// RESTConfig reads a kubeconfig, and lifts the client's rate limit.
func RESTConfig(kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", kubeconfig, err)
	}
	config.QPS = -1
	return config, nil
}

// StartControlPlane returns once the API server is ready.
func (c *Cluster) StartControlPlane(ctx context.Context, api Endpoint) error {
	if err := c.writeCredentials(api); err != nil {
		return fmt.Errorf("making credentials: %w", err)
	}
	config, err := RESTConfig(c.path(Kubeconfig))
	if err != nil {
		return err
	}
	c.Client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, api); err != nil {
		return err
	}
	// The default of 20 requests a second would bound every benchmark.
	shared := []string{
		"--kubeconfig=" + Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=2000", "--kube-api-burst=4000",
	}
	if err := c.start(ctx, tool.Scheduler, shared...); err != nil {
		return err
	}
	return c.start(ctx, tool.ControllerManager, append(shared,
		"--root-ca-file="+servingCert,
		"--service-account-private-key-file="+serviceAccountKey,
		"--flex-volume-plugin-dir="+c.path("flex-volumes"),
	)...)
}

// AwaitControllers returns once pods can be created in the default namespace.
func (c *Cluster) AwaitControllers(ctx context.Context) error {
	return c.await(ctx, tool.ControllerManager, func(ctx context.Context) error {
		core := c.Client.CoreV1()
		if _, err := core.ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
			return err
		}
		_, err := core.ConfigMaps(metav1.NamespaceDefault).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	return c.start(ctx, tool.Etcd,
		"--data-dir=etcd", "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--heartbeat-interval=10", "--election-timeout=100", // its only election is at the start
		"--listen-client-urls="+etcdClientURL, "--advertise-client-urls="+etcdClientURL,
		"--listen-peer-urls="+etcdPeerURL, "--initial-advertise-peer-urls="+etcdPeerURL,
		"--initial-cluster=default="+etcdPeerURL,
	)
}

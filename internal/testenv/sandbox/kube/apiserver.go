package kube

import (
	"context"
	"net"
	"strconv"
	"sync"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// apiServer is what it takes to start it again.
type apiServer struct {
	restarting sync.Mutex
	endpoint   Endpoint
	kill       func()
}

// RestartAPIServer kills the API server, and returns once a new one is ready.
// That one lives until ctx ends.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.apiServer.restarting.Lock()
	defer c.apiServer.restarting.Unlock()
	c.apiServer.kill()
	return c.startAPIServer(ctx, c.apiServer.endpoint)
}

func (c *Cluster) startAPIServer(ctx context.Context, api Endpoint) error {
	// In a network of its own it also answers at its Service's address.
	listen := []string{"--bind-address=0.0.0.0"}
	if net.ParseIP(api.IP).IsLoopback() {
		listen = []string{"--bind-address=" + api.IP, "--endpoint-reconciler-type=none"}
	}
	kill, err := c.startKillable(ctx, tool.APIServer, append(listen,
		"--advertise-address="+api.IP, "--secure-port="+strconv.Itoa(api.Port),
		"--etcd-servers="+etcdClientURL,
		"--tls-cert-file="+servingCert, "--tls-private-key-file="+servingKey,
		"--token-auth-file="+tokenFile, "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file="+serviceAccountKey, "--service-account-signing-key-file="+serviceAccountKey,
		"--service-cluster-ip-range="+serviceCIDR,
		"--kubelet-preferred-address-types=InternalIP",
		"--allow-privileged",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", // as on OpenShift
	)...)
	if err != nil {
		return err
	}
	c.apiServer.endpoint, c.apiServer.kill = api, kill
	return c.await(ctx, tool.APIServer, func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

package kube

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// Every sandbox has a network of its own, so all use the same addresses.
const (
	// NodeIP is the real node's address, and the pods' gateway.
	NodeIP = "10.88.0.1"

	podCIDR      = "10.88.0.0/16"
	serviceCIDR  = "10.96.0.0/16"
	apiServiceIP = "10.96.0.1"
	bridge       = "sandbox0"
)

// NodeEndpoint is the API server's beside a real node. The port is that of the
// kubernetes Service, so pods reach it without kube-proxy.
var NodeEndpoint = Endpoint{IP: NodeIP, Port: 443}

// SetUpNetwork fills an empty network namespace. It has no way out.
func (c *Cluster) SetUpNetwork(ctx context.Context) error {
	for _, command := range []string{
		"link set lo up",
		"address add " + apiServiceIP + "/32 dev lo",
		"link add " + bridge + " type bridge",
		// Left alone, a bridge's MAC address changes as pods come and go,
		// which stalls their connections.
		"link set " + bridge + " address 02:00:0a:58:00:01",
		"address add " + NodeIP + "/16 dev " + bridge,
		"link set " + bridge + " up",
	} {
		ip := exec.CommandContext(ctx, c.Programs[tool.BusyBox.Name], strings.Fields("ip "+command)...)
		if out, err := ip.CombinedOutput(); err != nil {
			return fmt.Errorf("setting up the network: ip %s: %w: %s", command, err, out)
		}
	}
	return nil
}

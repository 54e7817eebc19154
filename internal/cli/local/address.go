package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// dockerDesktopHost is how Docker Desktop's pods name this machine's loopback.
const dockerDesktopHost = "host.docker.internal"

// listen opens the run's one port, and settles the address at which pods find it.
func (r *run) listen(ctx context.Context, opts Options) (net.Listener, error) {
	if err := r.cluster.ping(ctx); err != nil {
		return nil, err
	}
	advertise := opts.Advertise
	if advertise == "" {
		var err error
		advertise, err = r.cluster.routeBack(ctx)
		if err != nil {
			return nil, fmt.Errorf("finding the address at which pods reach this machine: give --advertise: %w", err)
		}
	}
	listener, address, err := listenFor(advertise, opts.Listen)
	r.address = address
	return listener, err
}

// listenFor takes addresses whose ports are optional.
func listenFor(advertise, listen string) (_ net.Listener, address string, _ error) {
	host, port := splitAddress(advertise)
	listenHost, listenPort := splitAddress(listen)
	if host == dockerDesktopHost {
		listenHost = cmp.Or(listenHost, "127.0.0.1")
	}
	local, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(listenHost, host), cmp.Or(listenPort, port, "0")))
	if err != nil {
		return nil, "", fmt.Errorf("reading --advertise and --listen: %w", err)
	}
	if host == "" || local.IP == nil || local.IP.IsUnspecified() {
		return nil, "", errors.New("--advertise and --listen must name one address of this machine, not all of them")
	}
	listener, err := net.ListenTCP("tcp", local)
	if err != nil {
		return nil, "", fmt.Errorf("%w; --advertise must be an address of this machine, or --listen must name one that it leads to", err)
	}
	return listener, net.JoinHostPort(host, cmp.Or(port, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))), nil
}

func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

func (c *cluster) ping(ctx context.Context) error {
	err := c.client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(15 * time.Second).Do(ctx).Error()
	if err != nil {
		return fmt.Errorf("reaching the cluster: %w", err)
	}
	return nil
}

// routeBack guesses this machine's address as pods see it: the one that it uses
// to reach a node.
func (c *cluster) routeBack(ctx context.Context) (string, error) {
	nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("listing nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if node.Name == "docker-desktop" || node.Name == "desktop-control-plane" {
			return dockerDesktopHost, nil
		}
		for _, address := range node.Status.Addresses {
			if address.Type == corev1.NodeInternalIP {
				return sourceAddress(ctx, address.Address)
			}
		}
	}
	return "", errors.New("no node has an internal address")
}

// sourceAddress only asks the routing table: dialing UDP sends nothing.
func sourceAddress(ctx context.Context, destination string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(destination, "9"))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	host, _ := splitAddress(conn.LocalAddr().String())
	return host, nil
}

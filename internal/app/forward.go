package app

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/status/auth"
)

// forwardedHeader keeps two replicas that each take the other for the leader from passing a request round.
const forwardedHeader = "Slipway-Forwarded"

// toLeader goes straight to the pod, whatever proxy is set for Buildkite.
var toLeader = &http.Transport{DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext, ResponseHeaderTimeout: 20 * time.Second}

func statusAddress(cfg api.Config) string {
	if cfg.StatusPort == 0 || cfg.StatusHost == "" {
		return ""
	}
	return net.JoinHostPort(cfg.StatusHost, strconv.Itoa(cfg.StatusPort))
}

// statusLease is where the leader publishes the key to its status.
func statusLease(cfg api.Config) types.NamespacedName {
	return types.NamespacedName{Namespace: cfg.Namespace, Name: leasePrefix(cfg) + "-status"}
}

// listenForStatus asks for a key unless only this machine can connect.
func (c *controller) listenForStatus(ctx context.Context) error {
	address := statusAddress(c.cfg)
	var own http.Handler = http.HandlerFunc(c.serveOwnStatus)
	if !isLoopback(address) {
		address = onAllInterfaces(c.cfg.StatusPort)
		own = auth.NewGuard(c.log.Named("status"), c.k8s, statusLease(c.cfg)).Protect(own)
	}
	return c.listen(ctx, "status-port", address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.status.Load() != nil || c.role.Leading() {
			own.ServeHTTP(w, r)
		} else {
			c.forwardStatus(w, r)
		}
	}))
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return net.ParseIP(host).IsLoopback()
}

func (c *controller) serveOwnStatus(w http.ResponseWriter, r *http.Request) {
	own := c.status.Load()
	if own == nil {
		reason := cmp.Or(c.contact.connection("", 0).Error, "it is connecting")
		status.Refuse(w, http.StatusServiceUnavailable, "The leader has yet to start: "+reason)
		return
	}
	(*own).ServeHTTP(w, r)
}

// forwardStatus passes a request on with its key, for the leader to check.
func (c *controller) forwardStatus(w http.ResponseWriter, r *http.Request) {
	unavailable := func(w http.ResponseWriter, _ *http.Request, _ error) {
		status.Refuse(w, http.StatusServiceUnavailable, "No leader can be reached just now. One may be taking over, or have no status-host.")
	}
	address := c.role.LeaderAddress()
	// A leader on loopback asks for no key, so it must not be reachable through a standby that is not.
	exposes := isLoopback(address) && !isLoopback(statusAddress(c.cfg))
	if address == "" || exposes || r.Header.Get(forwardedHeader) != "" {
		unavailable(w, r, nil)
		return
	}
	(&httputil.ReverseProxy{Transport: toLeader, ErrorHandler: unavailable, Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(&url.URL{Scheme: "http", Host: address})
		p.Out.Header.Set(forwardedHeader, "true")
	}}).ServeHTTP(w, r)
}

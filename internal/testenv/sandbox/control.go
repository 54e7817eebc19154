package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
)

// The supervisor takes requests on a socket in the sandbox's private directory.
const (
	controlSocket = "control.sock"
	restartPath   = "/restart-api-server"
)

// RestartAPIServer kills the API server, and returns once a new one is ready.
// Objects survive; connections and the watch cache's history do not. Everything
// in the sandbox notices, so call it only in one that is not shared.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(c.Dir, controlSocket))
		},
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://supervisor"+restartPath, nil)
	if err != nil {
		return err
	}
	reply, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("restarting the API server: %w", err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(reply.Body)
		return fmt.Errorf("restarting the API server: %s", why)
	}
	return nil
}

// serveControl answers for as long as this process lives.
func serveControl(ctx context.Context, daemons *kube.Cluster) error {
	listener, err := net.Listen("unix", filepath.Join(daemons.Dir, controlSocket))
	if err != nil {
		return fmt.Errorf("opening the control socket: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+restartPath, func(w http.ResponseWriter, _ *http.Request) {
		if err := daemons.RestartAPIServer(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	go func() { daemons.Fail(fmt.Errorf("serving the control socket: %w", http.Serve(listener, mux))) }()
	return nil
}

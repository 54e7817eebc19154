package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
)

// serve starts the endpoints that are switched on. Any but the status may share a port.
// They stop when ctx ends.
func (c *controller) serve(ctx context.Context) error {
	muxes := map[string]*http.ServeMux{} // by port
	for _, endpoint := range []struct {
		key, address string
		route        func(*http.ServeMux)
	}{
		{"prometheus-port", onAllInterfaces(c.cfg.PrometheusPort), c.routeMetrics},
		{"health-port", onAllInterfaces(c.cfg.HealthPort), c.health.route},
		{"profiler-address", c.cfg.ProfilerAddress, routeProfiler},
	} {
		_, port, err := net.SplitHostPort(endpoint.address)
		if err != nil {
			continue // it is off
		}
		if mux := muxes[port]; mux != nil {
			endpoint.route(mux)
			continue
		}
		muxes[port] = http.NewServeMux()
		endpoint.route(muxes[port])
		if err := c.listen(ctx, endpoint.key, endpoint.address, muxes[port]); err != nil {
			return err
		}
	}
	if c.cfg.StatusPort == 0 {
		return nil
	}
	// Sharing would put one of them on interfaces that it was not meant for.
	if muxes[strconv.Itoa(c.cfg.StatusPort)] != nil {
		return fmt.Errorf("status-port: %d is also the port of the metrics, the probes or the profiler; choose another, or 0", c.cfg.StatusPort)
	}
	return c.listenForStatus(ctx)
}

func onAllInterfaces(port int) string {
	if port == 0 {
		return ""
	}
	return ":" + strconv.Itoa(port)
}

func (c *controller) routeMetrics(mux *http.ServeMux) {
	mux.Handle("GET /metrics", promhttp.InstrumentMetricHandler(c.registry, promhttp.HandlerFor(c.registry, promhttp.HandlerOpts{})))
}

func routeProfiler(mux *http.ServeMux) {
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
}

func (c *controller) listen(ctx context.Context, key, address string, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("serving %s: %w", key, err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			c.log.Error("Stopped serving", zap.String("key", key), zap.Error(err))
		}
	}()
	return nil
}

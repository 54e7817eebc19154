package app

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
)

// loops are the checks of the leader's loops, by name.
type loops map[string]func() error

// health answers the probes. Neither depends on Buildkite: no restart would mend it.
type health struct {
	ready atomic.Bool
	loops atomic.Pointer[loops] // nil on a standby
}

func (h *health) route(mux *http.ServeMux) {
	mux.Handle("GET /healthz", probe(h.checkLoops))
	mux.Handle("GET /readyz", probe(h.checkReady))
}

func (h *health) checkLoops() error {
	running := h.loops.Load()
	if running == nil {
		return nil
	}
	for name, check := range *running {
		if err := check(); err != nil {
			return fmt.Errorf("the %s is %w", name, err)
		}
	}
	return nil
}

func (h *health) checkReady() error {
	if !h.ready.Load() {
		return errors.New("the caches are not full yet")
	}
	return nil
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

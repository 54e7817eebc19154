package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/app"
	"github.com/slipway-ci/slipway/internal/app/logging"
)

// withController runs the controller for as long as work takes. The controller
// finds the stand-in at the address that it listens on, which pods may not.
func (r *run) withController(ctx context.Context, listening string, work func(context.Context) error) error {
	if err := bypassProxy(listening); err != nil {
		return err
	}
	logger := r.logger()
	ctx, stop := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		err := app.RunAlone(ctx, logger, r.confinedClient(), r.cluster.dynamic, r.confinedConfig(endpointAt(listening), r.usableKinds(ctx)))
		stop(fmt.Errorf("running the controller: %w", cmp.Or(err, errors.New("it stopped early"))))
	}()
	err := work(ctx)
	stop(nil)
	<-stopped
	return err
}

// bypassProxy keeps calls to this machine from going to HTTP_PROXY. net/http
// reads the variables once, so nothing may have asked it for a proxy yet.
func bypassProxy(address string) error {
	return os.Setenv("NO_PROXY", cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))+","+address)
}

// logger shows only trouble, unless the config asks for everything.
func (r *run) logger() *zap.Logger {
	cfg := r.cfg
	if cfg.LogLevel == "info" {
		cfg.LogLevel = "warn"
	}
	logger := logging.New(r.out, cfg)
	logging.CaptureClientGo(logger)
	return logger
}

// Package logging builds the controller's logger.
package logging

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
	"k8s.io/klog/v2"

	"github.com/slipway-ci/slipway/api"
)

// New returns a logger with the level and format that cfg asks for.
func New(out io.Writer, cfg api.Config) *zap.Logger {
	level, _ := zapcore.ParseLevel(cfg.LogLevel) // config checked it, and the zero level is info
	if cfg.Debug {
		level = zapcore.DebugLevel
	}
	encoding := zap.NewProductionEncoderConfig()
	encoding.TimeKey, encoding.EncodeTime = "time", zapcore.RFC3339NanoTimeEncoder
	encoding.EncodeDuration = zapcore.StringDurationEncoder
	sink := zapcore.Lock(zapcore.AddSync(escaping{out}))

	switch {
	case cfg.LogFormat == "json":
		return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(encoding), sink, level))
	case isTerminal(out) && !cfg.NoColor:
		encoding.EncodeLevel, encoding.EncodeTime = zapcore.CapitalColorLevelEncoder, zapcore.TimeEncoderOfLayout("15:04:05.000")
		return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(encoding), sink, level))
	}
	return zap.New(newLogfmtCore(out, level))
}

// CaptureClientGo sends what client-go logs to logger, for the whole process.
func CaptureClientGo(logger *zap.Logger) {
	klog.SetLogger(logr.New(clientGoSink{zapr.NewLogger(logger.Named("client-go")).GetSink()}))
}

// clientGoSink leaves out what is only noise in client-go's errors.
type clientGoSink struct{ logr.LogSink }

func (s clientGoSink) Error(err error, msg string, keysAndValues ...any) {
	if errors.Is(err, context.Canceled) {
		return // every watch reports this at shutdown
	}
	if len(keysAndValues) >= 2 && keysAndValues[0] == "logger" {
		keysAndValues = keysAndValues[2:] // the line has that key already
	}
	s.LogSink.Error(err, msg, keysAndValues...)
}

func (s clientGoSink) WithValues(keysAndValues ...any) logr.LogSink {
	return clientGoSink{s.LogSink.WithValues(keysAndValues...)}
}

func (s clientGoSink) WithName(name string) logr.LogSink {
	return clientGoSink{s.LogSink.WithName(name)}
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

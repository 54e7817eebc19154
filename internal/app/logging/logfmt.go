package logging

import (
	"context"
	"io"
	"log/slog"

	"go.uber.org/zap/zapcore"
)

// logfmtCore writes through slog's text handler, since zap has no logfmt.
type logfmtCore struct {
	zapcore.LevelEnabler
	handler slog.Handler
}

func newLogfmtCore(out io.Writer, level zapcore.LevelEnabler) zapcore.Core {
	return logfmtCore{LevelEnabler: level, handler: slog.NewTextHandler(out, nil)}
}

func (c logfmtCore) With(fields []zapcore.Field) zapcore.Core {
	c.handler = c.handler.WithAttrs(attrs(fields))
	return c
}

func (c logfmtCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c logfmtCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	// Both put info at 0, and slog's levels are four apart.
	record := slog.NewRecord(entry.Time, slog.Level(entry.Level)*slog.LevelWarn, entry.Message, 0)
	if entry.LoggerName != "" {
		record.AddAttrs(slog.String("logger", entry.LoggerName))
	}
	record.AddAttrs(attrs(fields)...)
	return c.handler.Handle(context.Background(), record)
}

func (logfmtCore) Sync() error { return nil }

func attrs(fields []zapcore.Field) []slog.Attr {
	values := zapcore.NewMapObjectEncoder()
	out := make([]slog.Attr, 0, len(fields))
	for _, field := range fields {
		field.AddTo(values)
		if value, ok := values.Fields[field.Key]; ok {
			out = append(out, slog.Any(field.Key, value))
		}
	}
	return out
}

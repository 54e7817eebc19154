package logging

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"go.uber.org/zap"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"

	"github.com/slipway-ci/slipway/api"
)

func TestFormats(t *testing.T) {
	for format, want := range map[string]string{
		"logfmt": `level=WARN msg="Cannot go on" job=a error="two\nlines"`,
		"json":   `"msg":"Cannot go on","job":"a","error":"two\nlines"}`,
	} {
		var out bytes.Buffer
		logger := New(&out, api.Config{LogFormat: format, LogLevel: "warn"}).With(zap.String("job", "a"))
		logger.Info("Below the level")
		logger.Warn("Cannot go on", zap.Error(errors.New("two\nlines")))
		if got := out.String(); !strings.HasSuffix(got, want+"\n") || strings.Count(got, "\n") != 1 {
			t.Errorf("%s: got %q, want one line that ends with %q", format, got, want)
		}
	}
}

func TestClientGoIsCaptured(t *testing.T) {
	var out bytes.Buffer
	CaptureClientGo(New(&out, api.Config{}))
	t.Cleanup(klog.ClearLogger)
	klog.InfoS("Watch ended", "type", "Job")
	utilruntime.HandleErrorWithContext(t.Context(), context.Canceled, "Shutting down")
	utilruntime.HandleErrorWithContext(t.Context(), errors.New("refused"), "Failed to watch")
	want := `msg="Failed to watch" logger=client-go error=refused` + "\n"
	if strings.Contains(out.String(), "Shutting down") || !strings.HasSuffix(out.String(), want) {
		t.Errorf("errors were logged as %q", out.String())
	}
	if want := `msg="Watch ended" logger=client-go type=Job`; !strings.Contains(out.String(), want) {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

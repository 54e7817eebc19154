package tool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func writeWidget(dir, version string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "widget"), []byte("#!/bin/sh\necho "+version+"\n"), 0o755)
}

// widget returns a tool with an empty cache and an empty PATH.
func widget(t *testing.T, sources ...source) Tool {
	t.Setenv(CacheEnv, t.TempDir())
	t.Setenv("PATH", t.TempDir())
	return Tool{Name: "widget", version: `^v2\.`, sources: sources}
}

func widgetSource(fetches *atomic.Int32) source {
	return source{title: "the widget package", dir: "widget", file: "widget", fetch: func(_ context.Context, dir string) error {
		fetches.Add(1)
		return writeWidget(dir, "v2.0")
	}}
}

func TestPathPrefersAFittingCopyOnPATH(t *testing.T) {
	for version, wantOnPATH := range map[string]bool{"v2.1": true, "v1.9": false} {
		t.Run(version, func(t *testing.T) {
			tool := widget(t, widgetSource(new(atomic.Int32)))
			if err := writeWidget(os.Getenv("PATH"), version); err != nil {
				t.Fatal(err)
			}
			path, err := Path(t.Context(), tool)
			if err != nil {
				t.Fatal(err)
			}
			if onPATH := filepath.Dir(path) == os.Getenv("PATH"); onPATH != wantOnPATH {
				t.Errorf("Path = %s; on PATH = %t, want %t", path, onPATH, wantOnPATH)
			}
		})
	}
}

func TestConcurrentCallersInstallOnce(t *testing.T) {
	var fetches atomic.Int32
	tool := widget(t, widgetSource(&fetches))
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if path, err := Path(t.Context(), tool); err != nil || !exists(path) {
				t.Errorf("Path = %q, %v", path, err)
			}
		})
	}
	callers.Wait()
	if n := fetches.Load(); n != 1 {
		t.Errorf("fetched %d times, want once", n)
	}
}

func TestAFailedInstallationIsNotUsed(t *testing.T) {
	var fetches atomic.Int32
	broken := source{title: "a broken package", dir: "broken", file: "widget", fetch: func(_ context.Context, dir string) error {
		return errors.Join(writeWidget(dir, "half"), errors.New("connection lost"))
	}}
	tool := widget(t, broken, widgetSource(&fetches))
	for range 2 {
		path, err := Path(t.Context(), tool)
		if err != nil || filepath.Base(filepath.Dir(path)) != "widget" {
			t.Fatalf("Path = %q, %v; want the second source's", path, err)
		}
	}
	if n := fetches.Load(); n != 1 {
		t.Errorf("fetched %d times, want once", n)
	}
}

func TestTheErrorNamesWhatToInstall(t *testing.T) {
	_, err := Path(t.Context(), widget(t, conda("widgets", "2.0", "widget"), debian("widget-bin", "usr/bin/widget")))
	const want = "install conda-forge's widgets=2.0 or Debian's widget-bin and put widget on PATH"
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want it to say %q", err, want)
	}
}

// Package tool finds the programs that the sandbox, the tests and the linters
// run, and installs the missing ones into a cache outside the checkout.
package tool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// CacheEnv names the variable that moves the cache.
const CacheEnv = "SLIPWAY_CACHE"

// A Tool is a program, the versions of it that will do, and where to get one.
type Tool struct {
	// Name is the program's file name.
	Name string

	// A copy on PATH fits if, run with versionArgs, its output matches version.
	// Without a version, any copy fits.
	versionArgs []string
	version     string

	sources []source
}

// Path returns the absolute path of t: a fitting copy on PATH, or else one in
// the cache, which it installs if need be, with progress on standard error.
// Any number of goroutines and processes may call it at once.
func Path(ctx context.Context, t Tool) (string, error) {
	if path, err := exec.LookPath(t.Name); err == nil && t.fits(ctx, path) {
		return path, nil
	}
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	for _, s := range t.sources {
		if s.installed(cache) {
			return s.program(cache), nil
		}
	}
	var failures []error
	for _, s := range t.sources {
		err := s.install(ctx, cache)
		if err == nil {
			return s.program(cache), nil
		}
		if ctx.Err() != nil {
			return "", fmt.Errorf("installing %s: %w", t.Name, ctx.Err())
		}
		failures = append(failures, fmt.Errorf("%s: %w", s.title, err))
	}
	return "", fmt.Errorf("%s is needed: install %s and put %[1]s on PATH. Fetching it failed:\n%[3]w",
		t.Name, t.origins(), errors.Join(failures...))
}

// CacheDir returns the directory that holds what Path installs.
func CacheDir() (string, error) {
	if dir := os.Getenv(CacheEnv); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a cache directory (set %s): %w", CacheEnv, err)
	}
	return filepath.Join(dir, "slipway"), nil
}

func (t Tool) fits(ctx context.Context, path string) bool {
	if t.version == "" {
		return true
	}
	// Some programs print their version and then exit non-zero.
	out, _ := exec.CommandContext(ctx, path, t.versionArgs...).CombinedOutput()
	return regexp.MustCompile(t.version).Match(out)
}

func (t Tool) origins() string {
	titles := make([]string, len(t.sources))
	for i, s := range t.sources {
		titles[i] = s.title
	}
	return strings.Join(titles, " or ")
}

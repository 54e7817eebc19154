package tool

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	// completeMarker is written last. Conda packages cannot be moved once
	// installed, which rules out renaming a finished directory into place.
	completeMarker = ".complete"

	progressInterval = 20 * time.Second
)

// A source is a package that holds a program. Tools may share a package.
type source struct {
	title string // what a person would install
	dir   string // the package's directory in the cache
	file  string // the program, relative to dir

	// fetch puts the package in dir, which does not exist yet.
	fetch func(ctx context.Context, dir string) error
}

func (s source) root(cache string) string {
	return filepath.Join(cache, "tools", s.dir)
}

func (s source) program(cache string) string {
	path := filepath.Join(s.root(cache), s.file)
	// Debian 13 moved what was in /bin to /usr/bin.
	if merged := filepath.Join(s.root(cache), "usr", s.file); !exists(path) && exists(merged) {
		return merged
	}
	return path
}

func (s source) installed(cache string) bool {
	return exists(filepath.Join(s.root(cache), completeMarker)) && exists(s.program(cache))
}

func (s source) install(ctx context.Context, cache string) error {
	root := s.root(cache)
	if err := os.MkdirAll(filepath.Dir(root), 0o755); err != nil {
		return fmt.Errorf("making the cache (%s moves it): %w", CacheEnv, err)
	}
	defer showProgress(s.title)()

	lock := flock.New(root + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	if s.installed(cache) {
		return nil
	}

	if err := os.RemoveAll(root); err != nil {
		return fmt.Errorf("removing an interrupted installation: %w", err)
	}
	if err := s.fetch(ctx, root); err != nil {
		return err
	}
	if !exists(s.program(cache)) {
		return fmt.Errorf("the package has no %s", s.file)
	}
	return os.WriteFile(filepath.Join(root, completeMarker), nil, 0o644)
}

// showProgress reports on an installation until the returned function is called.
func showProgress(title string) (stop func()) {
	fmt.Fprintf(os.Stderr, "tool: installing %s\n", title)
	start, done := time.Now(), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(progressInterval):
				fmt.Fprintf(os.Stderr, "tool: still installing %s (%s)\n", title, time.Since(start).Round(time.Second))
			}
		}
	}()
	return func() { close(done) }
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

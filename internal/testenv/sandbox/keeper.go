package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/isolation"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const (
	dirPattern = "slipway-sandbox-*"
	// The keeper holds a lock on this file in the sandbox's directory.
	lockFile = "keeper.lock"
)

// keep owns what a sandbox has on the host: a directory, and cgroups of the
// same name.
func keep(ctx context.Context, p *plan, ready func()) (err error) {
	sweep()
	dir, err := os.MkdirTemp("", dirPattern)
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	defer func() { err = errors.Join(err, remove(dir), lock.Close()) }()
	if err := errors.Join(lock.Lock(), p.moveInto(dir)); err != nil {
		return err
	}

	supervisor, err := startSupervisor(p)
	if err != nil {
		return err
	}
	if err := p.Cluster.save(); err != nil {
		return errors.Join(err, supervisor.stop())
	}
	if _, err := supervisor.begin(ctx, p); err != nil {
		return err
	}
	ready()
	select {
	case <-ctx.Done():
	case <-supervisor.done:
	}
	return supervisor.stop()
}

func (p *plan) moveInto(dir string) (err error) {
	c := &p.Cluster
	c.Dir, c.Kubeconfig, c.LogDir = dir, filepath.Join(dir, kube.Kubeconfig), filepath.Join(dir, "logs")
	if kept := os.Getenv(LogsEnv); kept != "" {
		c.LogDir, err = filepath.Abs(filepath.Join(kept, filepath.Base(dir)))
		if err != nil {
			return err
		}
	}
	if err := os.MkdirAll(c.LogDir, 0o755); err != nil {
		return fmt.Errorf("making the log directory: %w", err)
	}
	return p.Programs.Link(filepath.Join(dir, clientBin), clientTools...)
}

func startSupervisor(p *plan) (*child, error) {
	if !p.Cluster.RealNode {
		return startChild(supervisorRole, nil, (*exec.Cmd).Start)
	}
	// As PID 1, tini reaps the shims that containerd orphans.
	return startChild(supervisorRole, []string{p.Programs[tool.TiniStatic.Name], "--"}, func(cmd *exec.Cmd) error {
		if err := isolation.Start(cmd, filepath.Base(p.Cluster.Dir)); err != nil {
			return err
		}
		p.Cluster.PID = cmd.Process.Pid
		return nil
	})
}

// sweep removes what is left of sandboxes whose keeper was itself killed.
func sweep() {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), dirPattern))
	for _, dir := range dirs {
		if abandoned(dir) {
			_ = remove(dir) // The next start tries again.
		}
	}
}

func abandoned(dir string) bool {
	// A keeper writes this file only once it holds the lock.
	if _, err := os.Stat(filepath.Join(dir, clusterFile)); err != nil {
		return false
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	defer lock.Close()
	free, _ := lock.TryRLock()
	return free
}

func remove(dir string) error {
	if err := isolation.RemoveCgroups(filepath.Base(dir)); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// Package kube configures and runs the daemons of a Kubernetes cluster.
package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/isolation"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const (
	pollInterval = 100 * time.Millisecond
	// Generous, since other tests may be compiling on the same cores.
	awaitTimeout = 3 * time.Minute
	logTailLines = 15
)

// Programs maps the name of a tool to its path.
type Programs map[string]string

// A Cluster is a set of daemons that share a directory.
type Cluster struct {
	Dir      string
	LogDir   string
	Programs Programs
	// Fail is told of a daemon that ends before its context does.
	Fail func(error)

	// Client is set by StartControlPlane.
	Client kubernetes.Interface

	running   sync.WaitGroup
	apiServer apiServer
}

// Wait returns once every daemon has ended. Cancelling its context kills a
// daemon: a sandbox has no state worth a graceful stop.
func (c *Cluster) Wait() { c.running.Wait() }

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) start(ctx context.Context, program tool.Tool, args ...string) error {
	_, err := c.startKillable(ctx, program, args...)
	return err
}

// startKillable returns a function that kills the daemon and waits for its end.
func (c *Cluster) startKillable(ctx context.Context, program tool.Tool, args ...string) (kill func(), err error) {
	log, err := os.OpenFile(c.logPath(program), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, c.Programs[program.Name], args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, log, log
	// The caller's proxy settings and the like must not reach the daemons.
	cmd.Env = []string{"PATH=" + c.path(nodeBin) + ":/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + c.Dir, "TMPDIR=" + c.Dir}
	isolation.DieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, fmt.Errorf("starting %s: %w", program.Name, err)
	}
	ended := make(chan struct{})
	c.running.Go(func() {
		defer close(ended)
		_ = cmd.Wait()
		if ctx.Err() == nil {
			c.Fail(fmt.Errorf("%s ended (%s)%s", program.Name, cmd.ProcessState, c.logTail(program)))
		}
	})
	return func() { cancel(); <-ended }, nil
}

// await retries check, which tests that program is ready, until it passes.
func (c *Cluster) await(ctx context.Context, program tool.Tool, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, awaitTimeout, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return fmt.Errorf("waiting for %s: %w%s", program.Name, errors.Join(err, last), c.logTail(program))
	}
}

func (c *Cluster) logPath(program tool.Tool) string {
	return filepath.Join(c.LogDir, program.Name+".log")
}

func (c *Cluster) logTail(program tool.Tool) string {
	log, _ := os.ReadFile(c.logPath(program))
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return "\nIts log ends:\n" + strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// Link makes dir a directory of links to the given tools, fit for PATH.
func (p Programs) Link(dir string, tools ...tool.Tool) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for _, t := range tools {
		if err := os.Symlink(p[t.Name], filepath.Join(dir, t.Name)); err != nil {
			return err
		}
	}
	return nil
}

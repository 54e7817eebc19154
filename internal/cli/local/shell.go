package local

import (
	"context"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/slipway-ci/slipway/internal/cli/debug"
	"github.com/slipway-ci/slipway/internal/cli/release"
)

// longestHold outlasts any sitting at a shell.
const longestHold = 8 * time.Hour

// enter runs `slipway shell` as a process of its own, which leaves nothing behind that still reads the terminal.
func (c *cluster) enter(ctx context.Context, uuid string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	shell := exec.CommandContext(ctx, self, "shell", uuid, "-n", c.namespace, "--kubeconfig", c.kubeconfig, "--context", c.context)
	shell.Stdin, shell.Stdout, shell.Stderr = os.Stdin, os.Stdout, os.Stderr
	return shell.Run()
}

func (c *cluster) release(ctx context.Context, uuid string) error {
	pod, err := debug.Find(ctx, &release.Cluster{Config: c.config, Client: c.client, Namespace: c.namespace}, uuid)
	if err != nil {
		return err
	}
	return pod.Release(ctx, io.Discard)
}

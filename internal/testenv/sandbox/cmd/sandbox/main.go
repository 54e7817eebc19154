// Command sandbox runs commands beside a throwaway Kubernetes cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

var errUsage = errors.New(`usage:
  sandbox run -- COMMAND...    start a sandbox, run COMMAND in it, and stop it
  sandbox up                   start a sandbox, and keep it until interrupted
  sandbox exec -- COMMAND...   run COMMAND in the sandbox of "sandbox up"
  sandbox install              only install the programs that a sandbox needs`)

func main() {
	sandbox.Init()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	code, err := dispatch(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func dispatch(ctx context.Context, args []string) (code int, err error) {
	if len(args) == 0 {
		return 0, errUsage
	}
	verb, command := args[0], args[1:]
	if len(command) > 0 && command[0] == "--" {
		command = command[1:]
	}
	switch {
	case verb == "run" && len(command) > 0:
		return sandbox.Run(ctx, command[0], command[1:]...)
	case verb == "up" && len(command) == 0:
		return 0, up(ctx)
	case verb == "exec" && len(command) > 0:
		return execute(ctx, command)
	case verb == "install" && len(command) == 0:
		return 0, sandbox.Install(ctx)
	default:
		return 0, errUsage
	}
}

func up(ctx context.Context) error {
	link, err := upLink()
	if err != nil {
		return err
	}
	lock := flock.New(link + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New(`one is already up: use "sandbox exec", or "sandbox run" for another`)
	}
	defer lock.Close()

	_ = os.Remove(link) // One that was killed leaves its link.
	s, err := sandbox.Start(ctx)
	if err != nil {
		return err
	}
	if err := os.Symlink(s.Dir, link); err != nil {
		return errors.Join(err, s.Stop())
	}
	fmt.Fprintf(os.Stderr, "sandbox: logs are in %s\n", s.LogDir)
	fmt.Fprintln(os.Stderr, `sandbox: try "sandbox exec -- kubectl get nodes"; Ctrl-C here stops it`)
	select {
	case <-ctx.Done():
	case <-s.Done():
	}
	return errors.Join(os.Remove(link), s.Stop())
}

func execute(ctx context.Context, command []string) (code int, err error) {
	link, err := upLink()
	if err != nil {
		return 0, err
	}
	cluster, err := sandbox.Open(link)
	if err != nil {
		return 0, fmt.Errorf(`%w; start one with "sandbox up"`, err)
	}
	return cluster.Run(ctx, command[0], command[1:]...)
}

// upLink returns the path of a link to the directory of the sandbox that is up.
func upLink() (string, error) {
	cache, err := tool.CacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(cache, "sandbox"), os.MkdirAll(cache, 0o755)
}

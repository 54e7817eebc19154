package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
)

// A child is this binary, run again in a role. It reads a plan from standard
// input, runs until that closes, and reports on standard output. The kernel
// closes the pipe even for a parent that is killed.
type child struct {
	lifeline io.WriteCloser
	ready    chan string
	done     chan struct{}
	err      error // set before done is closed
}

const (
	roleEnv        = "SLIPWAY_SANDBOX_ROLE"
	keeperRole     = "keeper"
	supervisorRole = "supervisor"
)

// A report says that the sandbox in Dir is ready, or what went wrong.
type report struct {
	Dir   string
	Error string
}

// Init must come first in a binary that calls Start. In the copies that Start
// runs, it does their work and exits.
func Init() {
	switch os.Getenv(roleEnv) {
	case keeperRole:
		os.Exit(play(keep))
	case supervisorRole:
		os.Exit(play(supervise))
	}
}

// play is the child's side of the exchange.
func play(role func(ctx context.Context, p *plan, ready func()) error) int {
	// A write to a parent that is gone must not cut the clean-up short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer cancel()

	var p plan
	if err := json.NewDecoder(os.Stdin).Decode(&p); err != nil {
		return 1
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	reports := json.NewEncoder(os.Stdout)
	if err := role(ctx, &p, func() { _ = reports.Encode(report{Dir: p.Cluster.Dir}) }); err != nil {
		_ = reports.Encode(report{Error: err.Error()})
		return 1
	}
	return 0
}

// startChild runs this binary in a role, as an argument of wrapper if any.
func startChild(role string, wrapper []string, start func(*exec.Cmd) error) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// The argument is for people who read ps. A test binary that has not called
	// Init rejects it, and so does not run its tests again.
	argv := slices.Concat(wrapper, []string{self, "-sandbox-" + role})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleEnv+"="+role), os.Stderr
	c := &child{ready: make(chan string, 1), done: make(chan struct{})}
	c.lifeline, err = cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	reports, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := start(cmd); err != nil {
		return nil, fmt.Errorf("starting the %s: %w", role, err)
	}
	go func() {
		defer close(c.done)
		c.readReports(reports)
		if err := cmd.Wait(); err != nil && c.err == nil {
			c.err = fmt.Errorf("the %s ended: %w", role, err)
		}
	}()
	return c, nil
}

// startDetached keeps cmd out of reach of signals to this process's group.
func startDetached(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func (c *child) readReports(reports io.Reader) {
	for decoder := json.NewDecoder(reports); ; {
		var r report
		switch {
		case decoder.Decode(&r) != nil:
			return
		case r.Error != "":
			c.err = errors.New(r.Error)
		default:
			c.ready <- r.Dir
		}
	}
}

// begin hands over the plan, and waits for the sandbox in dir to be ready.
// After an error the child has ended.
func (c *child) begin(ctx context.Context, p *plan) (dir string, err error) {
	if err := json.NewEncoder(c.lifeline).Encode(p); err != nil {
		return "", errors.Join(c.stop(), err)
	}
	select {
	case dir := <-c.ready:
		return dir, nil
	case <-ctx.Done():
		_ = c.stop() // It can only repeat that it was interrupted.
		return "", context.Cause(ctx)
	case <-c.done:
		return "", cmp.Or(c.err, errors.New("it was stopped before it was ready"))
	}
}

func (c *child) stop() error {
	c.lifeline.Close()
	<-c.done
	return c.err
}

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/isolation"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// clientTools are on PATH inside a sandbox.
var clientTools = []tool.Tool{tool.Kubectl, tool.Helm}

// A plan is all that it takes to run a sandbox. The caller makes it, since
// nothing can be installed from inside.
type plan struct {
	Cluster  Cluster
	Programs kube.Programs
	Images   []image.Named
}

// A Sandbox is a cluster that this process started. It lasts until Stop, or
// until this process ends in any way.
type Sandbox struct {
	*Cluster
	keeper *child
}

// Start installs what is missing, starts a sandbox and returns once it is
// ready, with progress on standard error. The binary must call Init first.
func Start(ctx context.Context) (*Sandbox, error) {
	p, err := newPlan(ctx)
	if err != nil {
		return nil, fmt.Errorf("preparing the sandbox: %w", err)
	}
	if p.Cluster.RealNode {
		progress("starting Kubernetes with one real node")
	} else {
		progress("starting Kubernetes with simulated nodes: " + p.Cluster.WhySimulated)
		progress("PODS ARE SIMULATED: they report success, but no command runs")
	}
	began := time.Now()
	s, err := start(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	progress(fmt.Sprintf("ready in %.1fs", time.Since(began).Seconds()))
	return s, nil
}

// Install installs what Start would, and starts nothing.
func Install(ctx context.Context) error {
	_, err := newPlan(ctx)
	return err
}

// Run starts a sandbox, runs a command in it as Cluster.Run does, and stops it.
func Run(ctx context.Context, name string, args ...string) (int, error) {
	s, err := Start(ctx)
	if err != nil {
		return 0, err
	}
	code, err := s.Run(ctx, name, args...)
	return code, errors.Join(err, s.Stop())
}

// Done is closed when the sandbox has ended, by Stop or because a daemon did.
func (s *Sandbox) Done() <-chan struct{} { return s.keeper.done }

// Stop ends the sandbox and removes all trace of it. If the sandbox had
// already failed, it says why.
func (s *Sandbox) Stop() error {
	if err := s.keeper.stop(); err != nil {
		return fmt.Errorf("the sandbox failed: %w", err)
	}
	return nil
}

func start(ctx context.Context, p *plan) (*Sandbox, error) {
	keeper, err := startChild(keeperRole, nil, startDetached)
	if err != nil {
		return nil, err
	}
	dir, err := keeper.begin(ctx, p)
	if err != nil {
		return nil, err
	}
	cluster, err := Open(dir)
	if err != nil {
		return nil, errors.Join(err, keeper.stop())
	}
	return &Sandbox{Cluster: cluster, keeper: keeper}, nil
}

func newPlan(ctx context.Context) (*plan, error) {
	p := &plan{Cluster: Cluster{NodeIP: "127.0.0.1"}, Programs: kube.Programs{}}
	tools := slices.Concat(kube.ControlPlaneTools, clientTools)
	if err := CheckRealNode(); err != nil {
		p.Cluster.WhySimulated = err.Error()
	} else {
		p.Cluster.RealNode, p.Cluster.NodeIP = true, kube.NodeIP
		tools = slices.Concat(tools, kube.NodeTools, []tool.Tool{tool.TiniStatic})
	}
	var err error
	for _, t := range tools {
		p.Programs[t.Name], err = tool.Path(ctx, t)
		if err != nil {
			return nil, err
		}
	}
	if p.Cluster.RealNode {
		p.Images, err = image.Stock(ctx)
	}
	return p, err
}

// CheckRealNode says why a new sandbox would have no real node, if so.
func CheckRealNode() error {
	if simulate, _ := strconv.ParseBool(os.Getenv(SimulateEnv)); simulate {
		return errors.New(SimulateEnv + " is set")
	}
	return isolation.Check()
}

func progress(message string) { fmt.Fprintln(os.Stderr, "sandbox:", message) }

// Package sandbox runs a throwaway Kubernetes cluster for the demo and the
// tests. As root on Linux it has one real node, in namespaces of its own.
// Elsewhere the control plane is real and the nodes are simulated.
//
// Three processes of the calling binary make a sandbox. The caller starts a
// keeper, which stays on the host to clean up, and the keeper starts a
// supervisor, which runs the daemons. Each ends when its parent does.
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/isolation"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
)

// Variables that are set inside a sandbox, beside KUBECONFIG.
const (
	DirEnv    = "SLIPWAY_SANDBOX"
	NodeIPEnv = "SLIPWAY_SANDBOX_NODE_IP"
	RealEnv   = "SLIPWAY_SANDBOX_REAL_NODE"
)

// Variables that shape a new sandbox.
const (
	// SimulateEnv, if true, simulates the nodes even where a real one can run.
	SimulateEnv = "SLIPWAY_SANDBOX_SIMULATE"
	// LogsEnv names a directory for the daemons' logs that outlasts the sandbox.
	LogsEnv = "SLIPWAY_SANDBOX_LOGS"
)

// Files in a sandbox's directory.
const (
	clusterFile = "cluster.json"
	clientBin   = "bin"
)

// commandGrace is how long a cancelled command has to clean up.
const commandGrace = 30 * time.Second

// A Cluster describes a running sandbox.
type Cluster struct {
	// Dir holds the sandbox's files, and goes with it.
	Dir string
	// LogDir holds a log for each daemon.
	LogDir string
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// Config is the same for client-go, with no rate limit. With a real node,
	// it works only inside the sandbox.
	Config *rest.Config `json:"-"`
	// NodeIP is where a server inside the sandbox listens for pods.
	NodeIP string

	// RealNode tells whether pods really run. If not, WhySimulated says why.
	RealNode     bool
	WhySimulated string
	// PID is the host's ID for the first process in a real node's namespaces.
	PID int
}

// Current returns the sandbox that this process is in.
func Current() (*Cluster, error) {
	dir := os.Getenv(DirEnv)
	if dir == "" {
		return nil, errors.New("not in a sandbox: call sandbox.Main from TestMain, or use `sandbox run`")
	}
	return Open(dir)
}

// Open returns the running sandbox whose directory is dir.
func Open(dir string) (*Cluster, error) {
	if abandoned(dir) {
		return nil, fmt.Errorf("the sandbox in %s has ended", dir)
	}
	data, err := os.ReadFile(filepath.Join(dir, clusterFile))
	if err != nil {
		return nil, fmt.Errorf("opening the sandbox: %w", err)
	}
	c := new(Cluster)
	if err := json.Unmarshal(data, c); err != nil {
		return nil, fmt.Errorf("opening the sandbox in %s: %w", dir, err)
	}
	c.Config, err = kube.RESTConfig(c.Kubeconfig)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// PushImage lets pods pull spec under any name. Call it inside the sandbox.
func (c *Cluster) PushImage(ctx context.Context, name string, spec image.Spec) error {
	if !c.RealNode {
		return fmt.Errorf("pushing %s: simulated nodes have no registry (%s)", name, c.WhySimulated)
	}
	return image.Push(ctx, kube.RegistryAddress, name, spec)
}

// Run runs a command inside the sandbox, on this process's standard streams,
// and returns its exit code as a shell would. Cancelling ctx terminates it.
func (c *Cluster) Run(ctx context.Context, name string, args ...string) (int, error) {
	if client, err := exec.LookPath(filepath.Join(c.Dir, clientBin, name)); err == nil && filepath.Base(name) == name {
		name = client
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), c.env()...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = commandGrace

	if err := c.startInside(cmd); err != nil {
		return 0, fmt.Errorf("starting %s: %w", name, err)
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("waiting for %s: %w", name, err)
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func (c *Cluster) startInside(cmd *exec.Cmd) error {
	if c.RealNode && os.Getenv(DirEnv) != c.Dir {
		return isolation.StartInside(c.PID, cmd)
	}
	isolation.DieWithParent(cmd)
	return cmd.Start()
}

func (c *Cluster) env() []string {
	return []string{
		DirEnv + "=" + c.Dir,
		NodeIPEnv + "=" + c.NodeIP,
		RealEnv + "=" + strconv.FormatBool(c.RealNode),
		"KUBECONFIG=" + c.Kubeconfig,
		"KUBECACHEDIR=" + filepath.Join(c.Dir, "kubectl-cache"),
		"PATH=" + filepath.Join(c.Dir, clientBin) + string(os.PathListSeparator) + os.Getenv("PATH"),
		// A proxy is out of reach from a real node's network, and no use.
		"NO_PROXY=" + c.NodeIP + "," + os.Getenv("NO_PROXY"),
	}
}

func (c *Cluster) save() error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.Dir, clusterFile), data, 0o600)
}

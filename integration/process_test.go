package integration

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
)

// process is a running controller.
type process struct {
	world  *world
	cmd    *exec.Cmd
	output output
	exited chan struct{}
}

// start runs a controller with this YAML in its config file, and waits until it
// works. Unless the YAML says otherwise it holds no Lease for the next to wait out.
func (w *world) start(config string, flags ...string) *process {
	w.Helper()
	if !strings.Contains(config, "leader-election") {
		config = "leader-election: false\n" + config
	}
	p := w.launch(config, flags...)
	p.awaitLog("msg=Started")
	return p
}

// launch runs the controller against the world's cluster and Buildkite, and no other.
func (w *world) launch(config string, flags ...string) *process {
	w.Helper()
	endpoint := "agent-config:\n  endpoint: " + w.url + "/v3\n"
	if strings.Contains(config, "agent-config:\n") {
		config = strings.Replace(config, "agent-config:\n", endpoint, 1)
	} else {
		config = endpoint + config
	}
	// The default of warm-registries lists public registries.
	if strings.Contains(config, "warm-") && !strings.Contains(config, "warm-registries") {
		config = fmt.Sprintf("warm-registries: [{host: docker.io, mirror: %[1]q}, {host: example.com, mirror: %[1]q}]\n",
			"http://"+kube.RegistryAddress) + config
	}
	// agent-stack-k8s, which the benchmarks can run, takes this key only in the file.
	config = "graphql-endpoint: " + w.url + "/graphql\n" + config
	file := filepath.Join(w.TempDir(), "config.yaml")
	w.must(os.WriteFile(file, []byte(config), 0o600))

	args := []string{"--config", file, "--namespace", w.namespace}
	if w.source == "graphql" {
		args = append(args, "--org", standin.DefaultOrg, "--buildkite-token", standin.DefaultAPIToken)
		args = append(args, "--cluster-uuid", standin.DefaultClusterUUID)
	}
	cmd := exec.Command(slipwayBinary(), append(args, flags...)...)
	cmd.Env = []string{"KUBECONFIG=" + w.cluster.Kubeconfig}
	return w.startProcess("the controller", cmd)
}

// startProcess runs cmd until the test ends, and logs its output if the test fails.
func (w *world) startProcess(name string, cmd *exec.Cmd) *process {
	p := &process{world: w, cmd: cmd, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	w.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit code is read where it matters
		close(p.exited)
	}()
	w.Cleanup(func() {
		p.kill()
		if strings.Contains(p.output.String(), "DATA RACE") {
			w.Errorf("%s has a data race", name)
		}
		if w.Failed() {
			w.Logf("the log of %s:\n%s", name, p.output.String())
		}
	})
	return p
}

func (p *process) awaitLog(text string) {
	p.world.Helper()
	p.world.eventually("the controller logs "+text, func() bool {
		select {
		case <-p.exited:
			if !strings.Contains(p.output.String(), text) {
				p.world.Fatalf("the controller exited with %v", p.cmd.ProcessState)
			}
		default:
		}
		return strings.Contains(p.output.String(), text)
	})
}

// wait returns the controller's exit code.
func (p *process) wait() int {
	p.world.Helper()
	p.world.eventually("the controller exits", func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return false
		}
	})
	return p.cmd.ProcessState.ExitCode()
}

// stop ends the controller as Kubernetes would, and expects a clean exit.
func (p *process) stop() {
	p.world.Helper()
	p.signal(syscall.SIGTERM)
	if code := p.wait(); code != 0 {
		p.world.Errorf("exit code %d after SIGTERM, want 0", code)
	}
}

func (p *process) signal(signal syscall.Signal) {
	p.world.Helper()
	p.world.must(p.cmd.Process.Signal(signal))
}

// freeze returns once every thread has stopped, which on a busy machine is well after the signal.
func (p *process) freeze() {
	err := p.cmd.Process.Signal(syscall.SIGSTOP)
	if err == nil {
		_, err = syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	}
	if err != nil {
		p.world.Errorf("freezing the controller: %v", err)
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

package gate

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const patience = time.Minute

// eachShell runs a test under each shell that images are likely to have.
func eachShell(t *testing.T, test func(*pod)) {
	t.Parallel()
	for name, program := range map[string]tool.Tool{"busybox": tool.BusyBox, "bash": tool.Bash, "dash": tool.Dash} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, err := tool.Path(t.Context(), program)
			if err != nil {
				t.Fatal(err)
			}
			shell := Shell{path}
			if name == "busybox" {
				shell = append(shell, "sh")
			}
			dir, err := os.MkdirTemp("", "gate") // short enough for a socket
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { os.RemoveAll(dir) })
			test(&pod{T: t, shell: shell, dir: dir})
		})
	}
}

type pod struct {
	*testing.T
	shell Shell
	dir   string
}

// container is a process group that, like a container, ends with its first process.
type container struct {
	pod    *pod
	cmd    *exec.Cmd
	stdin  io.Closer
	lines  chan string
	exited chan struct{}
}

// payload stands for the agent or a worker: it says that it runs, and lasts until its input ends.
var payload = []string{"/bin/sh", "-c", `echo running; read -r _; exit 0`}

func (p *pod) socket() string { return filepath.Join(p.dir, "buildkite.sock") }

func (p *pod) agent(workers int) *container {
	return p.run(slices.Concat(p.shell.Agent(p.dir, workers, p.socket()), payload))
}

func (p *pod) worker(id int) *container {
	return p.run(slices.Concat(p.shell.Worker(p.dir, Worker{ID: id}), payload))
}

func (p *pod) run(argv []string, env ...string) *container {
	c := &container{pod: p, cmd: exec.Command(argv[0], argv[1:]...), lines: make(chan string, 100), exited: make(chan struct{})}
	stdout, writer, err := os.Pipe()
	p.must(err)
	defer writer.Close()
	c.cmd.Env = append(os.Environ(), env...)
	c.cmd.Stdout, c.cmd.Stderr = writer, writer
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.stdin, err = c.cmd.StdinPipe()
	p.must(err)
	p.must(c.cmd.Start())
	go func() {
		defer stdout.Close()
		for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
			c.lines <- scanner.Text()
		}
		close(c.lines)
	}()
	go func() {
		_ = c.cmd.Wait() // the exit code is read where it matters
		_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL)
		close(c.exited)
	}()
	p.Cleanup(func() { c.signal(syscall.SIGKILL); <-c.exited })
	return c
}

func (p *pod) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pod) eventually(what string, condition func() bool) {
	p.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("waiting until %s", what)
		}
	}
}

// listen does what the agent does once it has acquired its job.
func (p *pod) listen() {
	listener, err := net.Listen("unix", p.socket())
	p.must(err)
	p.Cleanup(func() { listener.Close() })
}

func (p *pod) awaitFile(name string) {
	p.Helper()
	p.eventually(name+" exists", func() bool { _, err := os.Stat(filepath.Join(p.dir, name)); return err == nil })
}

// awaitConnected waits until a worker holds its FIFOs, which takes the agent's gate too.
func (c *container) awaitConnected() {
	c.pod.eventually("the worker is at the gate", func() bool {
		_, err := os.Lstat(fmt.Sprintf("/proc/%d/fd/9", c.cmd.Process.Pid))
		return err == nil
	})
}

func (c *container) signal(s syscall.Signal) { _ = c.cmd.Process.Signal(s) } // it may have ended

// terminate repeats its signal, since dash runs no trap for one that comes just before a call that blocks.
func (c *container) terminate() {
	c.pod.eventually("it has ended", func() bool {
		c.signal(syscall.SIGTERM)
		select {
		case <-c.exited:
			return true
		case <-time.After(time.Second):
			return false
		}
	})
}

func (c *container) says(want string) {
	c.pod.Helper()
	select {
	case line := <-c.lines:
		if !strings.Contains(line, want) {
			c.pod.Fatalf("the container said %q, want %q", line, want)
		}
	case <-time.After(patience):
		c.pod.Fatalf("the container never said %q", want)
	}
}

// endsWithoutRunning waits for a container to exit at its gate.
func (c *container) endsWithoutRunning(code int) {
	c.pod.Helper()
	if got := c.wait(); got != code {
		c.pod.Errorf("exit code %d, want %d", got, code)
	}
	for line := range c.lines {
		if line == "running" {
			c.pod.Error("the gate opened")
		}
	}
}

func (c *container) wait() int {
	c.pod.Helper()
	select {
	case <-c.exited:
	case <-time.After(patience):
		c.pod.Fatal("the container never ended")
	}
	return c.cmd.ProcessState.ExitCode()
}

func TestWorkersGoInTurn(t *testing.T) {
	eachShell(t, func(p *pod) {
		// With a sleep 2 that never ends, only its turn can release a worker.
		neverOverdue := p.shell.Agent(p.dir, 2, p.socket())
		neverOverdue[len(p.shell)+1] = strings.Replace(agentCode, "sleep 2", "sleep 9999", 1)
		first, second, agent := p.worker(0), p.worker(1), p.run(slices.Concat(neverOverdue, payload))
		agent.says("running")
		p.listen()
		first.says("running")
		if len(second.lines) > 0 {
			p.Error("the second worker went before its turn")
		}
		first.stdin.Close()
		second.says("running")
	})
}

func TestWorkerIsNotKeptPastTheAgentsPatience(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent, first, second := p.agent(2), p.worker(0), p.worker(1)
		agent.says("running")
		p.listen()
		first.says("running")
		second.says("running") // though the first has not ended
	})
}

func TestGatesEndAtSIGTERM(t *testing.T) {
	eachShell(t, func(p *pod) {
		alone := p.worker(1)
		p.awaitFile("1.alive")
		alone.terminate()
		alone.endsWithoutRunning(143)

		agent, waiting := p.agent(2), p.worker(0)
		waiting.awaitConnected()
		agent.terminate()
		agent.endsWithoutRunning(143)
		waiting.endsWithoutRunning(1)
	})
}

func TestWorkerThatDiesAtTheGateStopsTheAgent(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent, worker := p.agent(2), p.worker(0)
		worker.awaitConnected()
		worker.signal(syscall.SIGKILL)
		agent.endsWithoutRunning(1)
	})
}

func TestWorkerThatDiesBeforeItsTurnStopsTheAgent(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent, first, second := p.agent(2), p.worker(0), p.worker(1)
		agent.says("running")
		second.signal(syscall.SIGKILL)
		agent.says("worker 1 ended before its turn")
		agent.wait()
		first.endsWithoutRunning(1)
	})
}

func TestRunningWorkerIsStoppedWhenTheAgentEnds(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent, worker := p.agent(1), p.worker(0)
		agent.says("running")
		p.listen()
		worker.says("running")
		agent.stdin.Close()
		if code := worker.wait(); code == 0 {
			p.Error("the worker was not signalled")
		}
	})
}

func TestCommandGetsItsArgumentsAndNoDescriptor(t *testing.T) {
	eachShell(t, func(p *pod) {
		p.must(os.WriteFile(p.socket(), nil, 0o600)) // left by an earlier job
		script := `printf '<%s>' "$@"; for fd in 7 8 9; do [ -e /proc/$$/fd/$fd ] && printf ' fd %s' $fd; done; echo .`
		command := append(p.shell.Worker(p.dir, Worker{ID: 0}), "/bin/sh", "-c", script, "sh", "two words", "", "$(id)", "*")
		worker := p.run(command, "PATH=/nonexistent")
		p.agent(1).says("running")
		p.listen() // fails if the old file is still there
		worker.says("<two words><><$(id)><*>.")
	})
}

func TestFillWorkspace(t *testing.T) {
	eachShell(t, func(p *pod) {
		image := p.TempDir()
		path := "PATH=" + image + ":" + os.Getenv("PATH")
		for _, name := range []string{"buildkite-agent", "tini-static"} {
			p.must(os.WriteFile(filepath.Join(image, name), []byte(name), 0o700))
		}
		for range 2 { // a persistent workspace is filled again
			p.run(slices.Concat(p.shell.FillWorkspace(p.dir, ""), payload), path).says("running")
		}
		if copied, _ := os.ReadFile(filepath.Join(p.dir, "buildkite-agent")); !bytes.Equal(copied, []byte("buildkite-agent")) {
			p.Errorf("the agent's copy holds %q", copied)
		}
		if info, err := os.Stat(filepath.Join(p.dir, "build")); err != nil || info.Mode().Perm() != 0o777 {
			p.Errorf("build is not writable by all: %v, %v", info, err)
		}
	})
}

func TestEveryGatePassesOnNamesThatNoShellCouldUse(t *testing.T) {
	eachShell(t, func(p *pod) {
		const odd = `app.mode=it's $(id) "a" \ b`
		secret := filepath.Join(p.dir, "secret")
		p.must(os.WriteFile(secret, nil, 0o600))
		show := []string{"printenv", "app.mode"}
		checkout := slices.Concat(p.shell.Worker(p.dir, Worker{IsCheckout: true}), p.shell.StoreCredentials(secret, secret+"-store"), show)
		first := p.run(checkout, odd, "-dash=1")
		second := p.run(slices.Concat(p.shell.Worker(p.dir, Worker{ID: 1, Lingers: true}), show), odd)
		agent := p.run(slices.Concat(p.shell.Agent(p.dir, 2, p.socket()), []string{"bash", "-c", "printenv app.mode; read -r _"}), odd)
		want := strings.TrimPrefix(odd, "app.mode=")
		agent.says(want)
		p.listen()
		first.says(want)
		second.says(want)
	})
}

func TestTurnComesWhateverACommandDoesToTheDirectory(t *testing.T) {
	eachShell(t, func(p *pod) {
		first, second, agent := p.worker(0), p.worker(1), p.agent(2)
		agent.says("running")
		turn, target := filepath.Join(p.dir, "1.turn"), filepath.Join(p.TempDir(), "the-agents-own")
		p.must(os.Remove(turn))
		p.must(os.Symlink(target, turn))
		p.listen()
		first.says("running")
		first.stdin.Close()
		second.says("running")
		if _, err := os.Stat(target); err == nil {
			p.Error("the agent's gate wrote through a worker's link")
		}
	})
}

package gate

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const emptiedMessage = "A command or hook removed the agent's files"

// watchedAgent starts an agent that says when it is stopped. Its gate waits for no timer, and says
// "looked" whenever it has checked whether the agent listens. No worker is released as overdue.
func (p *pod) watchedAgent(workers int) *container {
	p.must(os.WriteFile(p.path("termination-log"), nil, 0o600))
	p.must(os.WriteFile(p.path("buildkite-agent"), nil, 0o600))
	argv := p.shell.Agent(p.dir, workers, p.socket())
	argv[len(p.shell)+1] = strings.NewReplacer(
		"/dev/termination-log", p.path("termination-log"),
		"sleep 2", "sleep 9999",
		`sleep "$1"`, ":",
		`! gate_agent_listens || echo "$2" >&7`, `if gate_agent_listens; then echo "$2" >&7; else echo looked; fi`,
	).Replace(agentCode)
	return p.run(append(argv, "/bin/sh", "-c", `trap 'echo stopped; exit 0' QUIT; echo running; read -r _`))
}

func (p *pod) path(name string) string { return filepath.Join(p.dir, name) }

func (p *pod) terminationMessage() string {
	message, err := os.ReadFile(p.path("termination-log"))
	p.must(err)
	return string(message)
}

// isStoppedFor waits for the gate to stop the agent, with this in its termination message.
func (c *container) isStoppedFor(reason string) {
	c.pod.Helper()
	c.wait()
	var said []string
	for line := range c.lines {
		said = append(said, line)
	}
	if message := c.pod.terminationMessage(); !slices.Contains(said, "stopped") || !strings.Contains(message, reason) {
		c.pod.Errorf("the agent said %q and left the message %q, want it stopped for %q", said, message, reason)
	}
}

func TestAgentIsStoppedIfTheNextWorkerCannotReachIt(t *testing.T) {
	for _, file := range []string{"buildkite.sock", "buildkite-agent"} {
		t.Run(file, func(t *testing.T) {
			eachShell(t, func(p *pod) {
				agent, first := p.watchedAgent(2), p.worker(0)
				p.worker(1)
				agent.says("running")
				p.listen()
				first.says("running")
				p.must(os.Remove(p.path(file)))
				first.stdin.Close()
				agent.isStoppedFor(emptiedMessage)
			})
		})
	}
}

func TestAgentIsStoppedIfItWaitsForAWorkerThatHasEnded(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent := p.watchedAgent(1)
		p.run(append(p.shell.Worker(p.dir, Worker{ID: 0}), p.path("no-such-program")))
		agent.says("running")
		p.listen()
		agent.isStoppedFor("A container ended without connecting to the agent")
	})
}

// An agent whose job has failed closes its socket, and may then take long to upload the log.
func TestAgentThatKnowsItsJobHasEndedIsLeftAlone(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent, first, second := p.watchedAgent(2), p.worker(0), p.worker(1)
		agent.says("running")
		listener, err := net.Listen("unix", p.socket())
		p.must(err)
		first.says("running")
		p.must(listener.Close())

		first.stdin.Close()
		agent.says("looked") // since the second worker's turn came with no socket
		second.signal(syscall.SIGKILL)
		agent.says("looked") // since no worker is left
		if message := p.terminationMessage(); message != "" {
			p.Errorf("the termination message is %q, want none", message)
		}
	})
}

func TestWarmWorkerGetsItsCommandAfterTheDirectoryWasEmptied(t *testing.T) {
	eachShell(t, func(p *pod) {
		deliver := p.park()
		deliver(WorkerFile(1), Export("VALUE", "the command"))
		deliver(AgentFile, Export("OTHER", ""))
		agent, first := p.watchedAgent(2), p.worker(0)
		second := p.run(append(p.shell.Worker(p.dir, Worker{ID: 1}), "/bin/sh", "-c", `echo "<$VALUE>"; read -r _`))
		agent.says("running")
		p.listen()
		first.says("running")
		p.must(os.Remove(p.path(WorkerFile(1))))
		first.stdin.Close()
		second.says("<the command>")
	})
}

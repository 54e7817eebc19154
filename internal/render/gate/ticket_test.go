package gate

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// park gives the pod a late channel, and returns what writes to it.
func (p *pod) park() (deliver func(name, content string)) {
	dir := p.dir + TicketSuffix
	p.must(os.Mkdir(dir, 0o700))
	p.Cleanup(func() { os.RemoveAll(dir) })
	return func(name, content string) { p.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)) }
}

func TestLateTicketReachesTheContainersByteForByte(t *testing.T) {
	text := "it's\n'; touch pwned; '$(id) `id` $$ \\ \\\n\t\x01\x7f é \u0081\u0088 ʁ 🚀\n\n"
	eachShell(t, func(p *pod) {
		deliver := p.park()
		show := []string{"/bin/sh", "-c", `printf %s "$VALUE" | od -An -v -tx1 | tr -d ' \n'; echo .; read -r _`}
		agent := p.run(slices.Concat(p.shell.Agent(p.dir, 2, p.socket()), show))
		checkout := p.run(slices.Concat(p.shell.Worker(p.dir, Worker{ID: 0}), show), "VALUE=a")
		command := p.run(slices.Concat(p.shell.Worker(p.dir, Worker{ID: 1}), show))
		p.awaitFile("silence")

		deliver(WorkerFile(1), Export("VALUE", text))
		deliver(AgentFile, Export("OTHER", "")+Export("VALUE", strings.ToUpper(text)))
		deliver(OpenFile, "now")
		agent.says(hex.EncodeToString([]byte(strings.ToUpper(text))) + ".")
		p.listen()
		checkout.says("61.")
		command.says(hex.EncodeToString([]byte(text)) + ".")
	})
}

func TestParkedGateEnds(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(agent, worker *container)
		code int
	}{
		"at SIGTERM":      {func(agent, _ *container) { agent.signal(syscall.SIGTERM) }, 143},
		"with its worker": {func(_, worker *container) { worker.signal(syscall.SIGKILL) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			eachShell(t, func(p *pod) {
				deliver := p.park()
				deliver(AgentFile, Export("VALUE", "of a job that never claimed this pod"))
				deliver(OpenFile, "")
				agent, worker := p.agent(1), p.worker(0)
				p.awaitFile("silence")
				test.end(agent, worker)
				agent.endsWithoutRunning(test.code)
			})
		})
	}
}

func TestGatedPodNeedsOnlyToBeOpened(t *testing.T) {
	eachShell(t, func(p *pod) {
		deliver := p.park()
		deliver(OpenFile, "")
		showOpenFile := []string{"/bin/sh", "-c", `cat "$0"; echo`, filepath.Join(p.dir+TicketSuffix, OpenFile)}
		agent := p.run(slices.Concat(p.shell.Agent(p.dir, 1, p.socket()), showOpenFile), "BUILDKITE_AGENT_ACQUIRE_JOB=1")
		p.worker(0)
		p.awaitFile("silence")
		deliver(OpenFile, "opened")
		agent.says("opened")
	})
}

func TestLingeringWorkerPassesOnItsTurnAndStaysForTheAgent(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent := p.agent(2)
		first := p.run(append(p.shell.Worker(p.dir, Worker{ID: 0, Lingers: true}), "/bin/sh", "-c", "echo running; exit 7"))
		second := p.run(slices.Concat(p.shell.Worker(p.dir, Worker{ID: 1, Lingers: true}), payload))
		agent.says("running")
		p.listen()
		first.says("running")
		second.says("running")
		p.eventually("the first worker has let go of its FIFO", func() bool {
			_, err := os.Lstat(fmt.Sprintf("/proc/%d/fd/8", first.cmd.Process.Pid))
			return err != nil
		})
		if _, err := os.Lstat(fmt.Sprintf("/proc/%d/fd/9", first.cmd.Process.Pid)); err != nil {
			p.Error("its container has ended before the agent")
		}

		p.must(agent.stdin.Close())
		<-second.exited // which was still running, and is stopped
		<-first.exited
		if first.cmd.ProcessState.ExitCode() != 7 {
			p.Errorf("its container exits with %d, not with the worker's code", first.cmd.ProcessState.ExitCode())
		}
	})
}

func TestGateOpensOnlyOnATokenThatWillLast(t *testing.T) {
	showToken := []string{"/bin/sh", "-c", `echo "token=$BUILDKITE_AGENT_TOKEN marker=$SLIPWAY_AWAITS_TOKEN."; read -r _`}
	// The controller's clock is an hour ahead of the node's for one token, and an hour behind for the other.
	stale, fresh := Token("stale", time.Now().Add(time.Hour), 0), Token("fresh", time.Now().Add(-time.Hour), time.Minute)
	for name, first := range map[string][]byte{"none": nil, "one about to expire": stale} {
		t.Run(name, func(t *testing.T) {
			eachShell(t, func(p *pod) {
				deliver := p.park()
				deliver(TokenFile, string(first))
				agent := p.run(slices.Concat(p.shell.Agent(p.dir, 1, p.socket()), showToken),
					"BUILDKITE_AGENT_ACQUIRE_JOB=1", "BUILDKITE_AGENT_TOKEN=cluster", TokenVar+"=true")
				p.worker(0)
				p.awaitFile("silence")
				deliver(TokenFile, string(fresh))
				agent.says("token=fresh marker=.")
			})
		})
	}
}

func TestGateEndsWhenAnotherAgentHasItsJob(t *testing.T) {
	eachShell(t, func(p *pod) {
		p.park()(TokenFile, string(Taken()))
		agent := p.run(slices.Concat(p.shell.Agent(p.dir, 1, p.socket()), payload), "BUILDKITE_AGENT_ACQUIRE_JOB=1", TokenVar+"=true")
		p.worker(0)
		agent.endsWithoutRunning(27)
	})
}

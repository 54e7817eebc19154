package gate

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// findProcesses runs pgrep with args on the container's process group, and returns the PIDs other than the container's first process.
func (c *container) findProcesses(args ...string) (pids []int) {
	output, _ := exec.Command("pgrep", append([]string{"-g", strconv.Itoa(c.cmd.Process.Pid)}, args...)...).Output() // 1 means no match
	for field := range strings.FieldsSeq(string(output)) {
		if pid, _ := strconv.Atoi(field); pid != c.cmd.Process.Pid {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (c *container) signalBackgroundProcesses(signal syscall.Signal, pgrepArgs ...string) {
	for _, pid := range c.findProcesses(pgrepArgs...) {
		_ = syscall.Kill(pid, signal) // a sleep may have exited
	}
}

// startMeasuredJob returns once the worker runs and its sampler has written usageFile.
func (p *pod) startMeasuredJob(options Worker) (agent, worker *container, usageFile string) {
	options.UsageFile = p.path("usage")
	p.must(os.WriteFile(options.UsageFile, nil, 0o600))
	agent, worker = p.agent(1), p.run(slices.Concat(p.shell.Worker(p.dir, options), payload))
	agent.says("running")
	p.listen()
	worker.says("running")
	p.waitForNewSample(options.UsageFile)
	return agent, worker, options.UsageFile
}

func (p *pod) waitForNewSample(usageFile string) {
	p.Helper()
	previous, _ := os.ReadFile(usageFile)
	p.eventually("the sampler writes a new sample", func() bool {
		current, _ := os.ReadFile(usageFile)
		return !slices.Equal(current, previous)
	})
}

func TestScriptTextIsNotInCommandLines(t *testing.T) {
	for _, options := range []Worker{{}, {Lingers: true, Holds: true}, {IsCheckout: true}} {
		t.Run(fmt.Sprint(options.Lingers, options.IsCheckout), func(t *testing.T) {
			eachShell(t, func(p *pod) {
				agent, worker, _ := p.startMeasuredJob(options)
				for _, c := range []*container{agent, worker} {
					if pids := c.findProcesses("-f", "watch|mkfifo|gate_.*sleep"); len(pids) > 0 {
						p.Errorf("pgrep -f matches the gate's processes %v, expected none", pids)
					}
				}
			})
		})
	}
}

// The agent's container is reachable from a command with shareProcessNamespace.
func TestBackgroundProcessesIgnoreCatchableSignals(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent, worker, usageFile := p.startMeasuredJob(Worker{})
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1} {
			agent.signalBackgroundProcesses(signal)
			worker.signalBackgroundProcesses(signal)
		}
		p.waitForNewSample(usageFile)
		p.waitForNewSample(usageFile)
		select {
		case <-worker.exited:
			p.Fatal("the worker exited while the agent was running")
		default:
		}
		agent.stdin.Close()
		if code := worker.wait(); code == 0 {
			p.Error("the worker exited with 0, expected a signal from its gate after the agent exited")
		}
	})
}

func TestSamplerContinuesAfterItsSleepIsKilled(t *testing.T) {
	eachShell(t, func(p *pod) {
		_, worker, usageFile := p.startMeasuredJob(Worker{})
		for range 10 {
			worker.signalBackgroundProcesses(syscall.SIGKILL, "-x", "sleep")
		}
		p.waitForNewSample(usageFile)
		p.waitForNewSample(usageFile)
	})
}

func TestAgentWithConnectedWorkerIsNotStoppedAfterSIGKILLOfTheGate(t *testing.T) {
	eachShell(t, func(p *pod) {
		agent, worker := p.watchedAgent(1), p.worker(0)
		agent.says("running")
		listener, err := net.Listen("unix", p.socket())
		p.must(err)
		defer listener.Close()
		client, err := net.Dial("unix", p.socket())
		p.must(err)
		defer client.Close()
		accepted, err := listener.Accept()
		p.must(err)
		defer accepted.Close()
		worker.says("running")

		worker.signalBackgroundProcesses(syscall.SIGKILL)
		agent.says("a worker is still connected")
		if message := p.terminationMessage(); message != "" {
			p.Errorf("the termination message is %q, expected none", message)
		}
	})
}

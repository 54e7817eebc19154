package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/isolation"
)

const restartDelay = time.Second

var crashPattern = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE)(.*\n){1,40}`)

// addReplica keeps a controller running as a kubelet would, with these settings over the stack's.
func (s *stack) addReplica(overrides config) {
	s.replicas.Go(func() {
		wait.UntilWithContext(s.ctx, func(ctx context.Context) {
			p := s.newProcess()
			settings := s.config(p.name)
			maps.Copy(settings, overrides)
			if s.hasNoBudget.Load() {
				delete(settings, "warm-budget")
			}
			if err := p.run(ctx, s.run.cluster.Kubeconfig, settings); err != nil && ctx.Err() == nil {
				s.run.Errorf("starting %s: %v", p.name, err)
			}
			if crash := crashPattern.Find(p.log()); crash != nil {
				s.run.note(func(rec *record) { rec.crashes = append(rec.crashes, fmt.Sprintf("%s: %s", p.name, crash)) })
			}
		}, restartDelay)
	})
}

// withdrawBudget restarts the replicas without their warm-budget, whose pods would otherwise outlast the run.
func (s *stack) withdrawBudget() {
	s.hasNoBudget.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.processes {
		p.signal(syscall.SIGTERM)
	}
}

// process is one life of a replica.
type process struct {
	name    string
	path    string // of its files, without their extensions
	running atomic.Pointer[os.Process]
}

func newProcess(name, dir string) *process {
	return &process{name: name, path: filepath.Join(dir, name)}
}

// run returns when the process has exited, which is no error.
func (p *process) run(ctx context.Context, kubeconfig string, settings config) error {
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.path+".json", data, 0o600); err != nil {
		return err
	}
	log, err := os.Create(p.path + ".log")
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.CommandContext(ctx, os.Getenv(binaryEnv), "--config", p.path+".json")
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + kubeconfig}, log, log
	isolation.DieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	p.running.Store(cmd.Process)
	defer p.running.Store(nil)
	_ = cmd.Wait()
	return nil
}

func (p *process) isRunning() bool { return p.running.Load() != nil }

// signal does nothing to a process that has exited.
func (p *process) signal(sig os.Signal) {
	if running := p.running.Load(); running != nil {
		_ = running.Signal(sig)
	}
}

func (p *process) log() []byte {
	log, _ := os.ReadFile(p.path + ".log") // it may not have started
	return log
}

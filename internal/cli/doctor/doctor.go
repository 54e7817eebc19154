// Package doctor checks an installation from outside, with the user's own credentials.
// It leaves nothing behind: its only writes are dry runs, and a stack that it registers and deregisters.
package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cli/release"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

const checkTimeout = 20 * time.Second

// Options are its command line.
type Options struct {
	release.Options
	Config string // a file, in place of the release's

	// These go into the command that upgrades a release of agent-stack-k8s.
	Chart, Image, AgentImage string
}

// exam is one installation under examination.
type exam struct {
	Options
	*release.Cluster
	dynamic dynamic.Interface
	// pod is one of the controller's, or nil if the config is from a file or from agent-stack-k8s.
	pod *corev1.Pod
	// old is nil unless the release is one of agent-stack-k8s.
	old *oldRelease
	cfg api.Config
}

// finding is something wrong; with unsure set, something that may be wrong or could not be checked; with isInfo set, a fact that holds
// for a correct installation too.
type finding struct {
	what, fix      string
	unsure, isInfo bool
}

func note(fix, format string, args ...any) []finding {
	return []finding{{what: fmt.Sprintf(format, args...), fix: fix, unsure: true}}
}

func wrong(fix, format string, args ...any) []finding {
	return []finding{{what: fmt.Sprintf(format, args...), fix: fix}}
}

func unchecked(what string, err error) []finding {
	return []finding{{what: fmt.Sprintf("%s: %v", what, err), fix: "Run this as someone who may read that, or try again.", unsure: true}}
}

// Run prints a line for each check, and fails if any found something wrong.
func Run(ctx context.Context, opts Options, out io.Writer) error {
	cluster, err := release.Connect(opts.Options)
	if err != nil {
		return err
	}
	e := &exam{Options: opts, Cluster: cluster}
	e.dynamic, err = dynamic.NewForConfig(cluster.Config)
	if err != nil {
		return err
	}
	faults := check{"config", e.readConfig}.report(ctx, out)
	if faults == 0 { // every other check needs the config
		for _, check := range e.checks() {
			faults += check.report(ctx, out)
		}
		if e.old != nil {
			e.printCutover(out, faults)
		}
	}
	if faults > 0 {
		return fmt.Errorf("findings to mend: %d", faults)
	}
	return nil
}

type check struct {
	name string
	run  func(context.Context) []finding
}

func (e *exam) checks() []check {
	token, kinds := check{"token and queues", e.checkBuildkite}, check{"CRDs", e.checkKinds}
	references, pods := check{"what the config names", e.checkReferences}, check{"a default pod", e.checkPods}
	ownRepositories := check{"own-repositories", e.checkOwnRepositories}
	if e.old != nil {
		// The upgrade replaces its Role and its pods.
		return []check{{"the agent's image", e.checkAgentImage}, token, kinds, references, pods, ownRepositories}
	}
	checks := []check{
		token,
		{"permissions", e.checkPermissions},
		kinds,
		references,
		pods,
		{"the controller's pods", e.checkController},
		{"what jobs wait for", e.checkFaults},
		{"copies of tokens", e.checkTokenCopies},
		ownRepositories,
		{"what a fork can reach", e.checkForks},
	}
	if e.cfg.Caches != nil {
		checks = append(checks, check{"the caches' StorageClass", e.checkStorageClass})
	}
	return checks
}

// report runs the check and prints what it found.
func (c check) report(ctx context.Context, out io.Writer) (faults int) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	findings := c.run(ctx)
	if len(findings) == 0 {
		fmt.Fprintf(out, "ok    %s\n", c.name)
	}
	for _, f := range findings {
		mark := "note "
		if f.isInfo {
			mark = "info "
		} else if !f.unsure {
			mark, faults = "FAIL ", faults+1
		}
		fmt.Fprintf(out, "%s %s: %s\n      %s\n", mark, c.name, withoutSecrets(f.what), f.fix)
	}
	return faults
}

// withoutSecrets leaves the words that follow a key such as agent-token, which redact.Text would take for its value.
func withoutSecrets(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = redact.Refusal(line, nil)
	}
	return strings.Join(lines, "\n")
}

// Package local runs a pipeline on a cluster with no Buildkite account: the real
// controller and the real agent, against a stand-in served from this machine.
package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/app/config"
	"github.com/slipway-ci/slipway/internal/cli/local/artifacts"
	"github.com/slipway-ci/slipway/internal/pipeline"
)

// Options are the command line of `slipway local`.
type Options struct {
	Pipeline    string // the file; with none, it is found as the agent would
	Config      string // the controller's config file
	Repo        string // a directory or a URL; empty means the current directory
	Branch      string
	Uncommitted bool
	Description
	Env, Secrets Env
	Artifacts    string // a directory; empty means a new one

	// Step, unless empty, is the key or label of the one step to run.
	Step             string
	WithDependencies bool
	Unblock, Shell   bool
	// Plan has the steps printed in their order, and not run.
	Plan bool

	Kubeconfig string
	Context    string
	Namespace  string // empty means a new one
	Advertise  string // the address that pods call
	Listen     string // the address to serve on, if it is another
	StatusPort int    // 0 means no status page
}

// run is one run of a pipeline.
type run struct {
	id         string // names its objects and its controller
	agentToken string
	statusPort int
	out        *output
	cfg        api.Config
	cluster    *cluster
	address    string // host:port, for pods
	artifacts  *artifacts.Store
}

// Run runs a pipeline and writes its logs to w. It fails if a step does. However
// it ends, it first removes what it made.
func Run(ctx context.Context, opts Options, w io.Writer) (err error) {
	// Nothing may cut the clean-up short: not a closed pipe or terminal, and not a
	// second signal, since make, timeout and the like deliver one Ctrl-C twice.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	r := &run{
		statusPort: opts.StatusPort,
		id:         "slipway-local-" + strings.ToLower(rand.Text()[:8]),
		agentToken: "bkct_" + rand.Text(),
		out:        newOutput(w, cancel),
	}
	b, err := r.prepare(ctx, opts)
	if err != nil {
		return err
	}
	defer b.repo.close()
	if opts.Plan {
		return b.plan()
	}
	r.artifacts = artifacts.New(b.buildkite, opts.Artifacts)
	listener, err := r.listen(ctx, opts)
	if err != nil {
		return err
	}
	probe := newProbe()
	server := r.serve(listener, b, probe)
	defer server.Close()

	defer func() {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		err = r.cleanUp(ctx, err)
	}()
	if err := r.cluster.create(ctx, r.agentToken); err != nil {
		return err
	}
	return r.execute(ctx, b, probe, listener.Addr().String())
}

func (r *run) execute(ctx context.Context, b *build, probe *probe, listening string) error {
	if r.cluster.simulated(ctx) {
		const caveat = "This cluster's pods are simulated: jobs are dispatched for real, but no command runs"
		r.out.say(caveat)
		defer r.out.say(caveat) // again below the summary, which could be taken for real
	} else {
		r.out.say("Checking that pods in namespace %s reach this machine at %s", r.cluster.namespace, r.address)
		if err := probe.check(ctx, r); err != nil {
			return fmt.Errorf("checking that pods reach %s: %w", r.address, err)
		}
	}
	r.cfg.Caches = r.cluster.cacheSettings(ctx, r.cfg.Caches)
	b.keepsVolumes = r.cfg.Caches != nil && !r.cluster.ownsNamespace
	err := r.withController(ctx, listening, func(ctx context.Context) error {
		err := b.run(ctx, r.address, r.cluster)
		if b.keepsVolumes {
			r.keepVolumes(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	return b.conclude(r.artifacts.Dir())
}

func (r *run) keepVolumes(ctx context.Context) {
	if kept := r.cluster.awaitVolumes(ctx); kept > 0 {
		r.out.say("Cache volumes kept for the next run: %d. To delete them: slipway cache clear --namespace %s --controller %s",
			kept, r.cluster.namespace, cacheScope)
	}
}

// check finds the flags that do not go together.
func (opts Options) check() error {
	switch {
	case opts.WithDependencies && opts.Step == "":
		return errors.New("--with-dependencies needs --step")
	case opts.Uncommitted && opts.Branch != "":
		return errors.New("--uncommitted goes with what is checked out here; use --as-branch in place of --branch")
	case opts.Tag != "" && (opts.PullRequest != 0 || opts.AsBranch != ""):
		return errors.New("a build of a --tag has no --as-branch and no --pull-request; remove one")
	case opts.PullRequest < 0:
		return errors.New("--pull-request: expected its number, such as 1")
	case opts.Shell && !opts.Plan && !term.IsTerminal(int(os.Stdin.Fd())):
		return errors.New("--shell needs a terminal on standard input")
	}
	return validateBuildVariables(opts.Env)
}

// prepare finds every mistake that can be found without touching the cluster.
func (r *run) prepare(ctx context.Context, opts Options) (_ *build, err error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	if opts.Artifacts != "" && !opts.Plan {
		if err := os.MkdirAll(opts.Artifacts, 0o750); err != nil {
			return nil, fmt.Errorf("--artifacts: %w", err)
		}
	}
	if !opts.Plan {
		r.cluster, err = connect(opts, r.id)
		if err != nil {
			return nil, err
		}
	}
	var warnings []string
	r.cfg, warnings, err = config.Load(opts.Config)
	if err != nil {
		return nil, err
	}
	repo, err := openRepository(ctx, opts)
	if err != nil {
		return nil, err
	}
	r.out.hide(r.agentToken)
	if repo.server != nil { // the agent prints the URL that it clones
		r.out.hide(repo.server.Password)
	}
	for _, key := range slices.Sorted(maps.Keys(opts.Secrets)) {
		r.out.hide(opts.Secrets[key])
		if len(opts.Secrets[key]) < shortestSecret {
			warnings = append(warnings, fmt.Sprintf("secret %s is shorter than %d bytes, so it is not redacted", key, shortestSecret))
		}
	}
	if repo.dirty {
		warnings = append(warnings, "jobs check out the last commit, without your uncommitted changes; --uncommitted includes them")
	}
	for _, warning := range warnings {
		r.out.say("Note: %s", warning)
	}
	b := newBuild(r.agentToken, repo, opts, r.out)
	if err := b.load(opts); err != nil {
		repo.close()
		return nil, err
	}
	return b, nil
}

// load takes in the pipeline's file.
func (b *build) load(opts Options) error {
	file, err := pipeline.Find(opts.Pipeline)
	if err != nil {
		return err
	}
	documents, err := pipeline.Parse(file.Data, b.getInterpolationEnv())
	noteUnset(b.out, file.Name, documents)
	if err != nil {
		return pipeline.InFile(file.Name, err)
	}
	if err := b.addAll(file.Name, documents, nil); err != nil {
		return err
	}
	if opts.Step != "" {
		step, err := pipeline.FindStep(documents, opts.Step)
		if err == nil {
			err = b.graph.keepOnly(step, opts.WithDependencies)
		}
		if err != nil {
			return err
		}
	}
	b.noteSecrets()
	return nil
}

func (r *run) serve(listener net.Listener, b *build, probe *probe) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("/v3/", b.buildkite)
	b.routeCalls(mux)
	r.artifacts.Route(mux)
	mux.Handle(probe.path+"/", probe)
	if b.repo.server != nil {
		mux.Handle(repositoryPath+"/", b.repo.server)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends when Run closes it.
	return server
}

// cleanUp adds its own failure, if any, to the run's.
func (r *run) cleanUp(ctx context.Context, runErr error) error {
	if !r.cluster.touched {
		return runErr
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	r.out.say("Removing what this run made")
	switch err := r.cluster.remove(ctx); {
	case err == nil:
		return runErr
	case runErr == nil:
		return err
	default:
		return fmt.Errorf("%w; then %w", runErr, err)
	}
}

package local

import (
	"context"
	"errors"
	"sync"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/pipeline"
)

// queue is the one queue of a local run, whichever one a step names.
const queue = "local"

// build does the part of Buildkite's work that the stand-in leaves out: it
// decides when each step's jobs are scheduled.
type build struct {
	buildkite *standin.Server
	repo      *repository
	buildIdentity
	variables map[string]string // that Buildkite sets in every job
	env       Env
	secrets   Env
	out       *output
	desk      *desk
	changed   chan struct{} // a job or a block ended, or steps arrived
	// keepsVolumes is set, before the build runs, if its cache volumes outlast it.
	keepsVolumes bool

	mu          sync.Mutex
	graph       *graph
	pipelineEnv map[string]string // an upload inherits the env blocks before it
	// waiting are the jobs that are ready, but for their concurrency groups.
	waiting  []*job
	inFlight map[string]*job // by UUID
	asking   int             // how many block steps are
	jobs     []*job          // all that were scheduled, in order
}

func newBuild(agentToken string, repo *repository, opts Options, out *output) *build {
	b := &build{
		repo: repo, env: opts.Env, secrets: opts.Secrets, out: out, desk: newDesk(opts, out),
		changed: make(chan struct{}, 1), inFlight: map[string]*job{},
		buildIdentity: newBuildIdentity(opts.Env),
	}
	b.variables = newBuildVariables(b.buildIdentity, repo, opts.Env)
	b.graph = newGraph(pipeline.Build{Env: b.getConditionEnv(), Changed: repo.changed})
	b.buildkite = standin.New(standin.Options{
		AgentToken: agentToken,
		Org:        b.organizationSlug,
		Queues:     []string{queue},
		OnUpload:   b.upload,
	})
	return b
}

// addAll takes in the documents of a file one by one, as the agent uploads them.
func (b *build) addAll(name string, documents []*pipeline.Pipeline, upload *standin.Upload) error {
	for _, p := range documents {
		if err := b.add(name, p, upload); err != nil {
			return err
		}
	}
	if len(documents) > 1 {
		b.out.say("Note: %s: each document is an upload of its own, and as on Buildkite its steps go above those of the one before", name)
	}
	return nil
}

// add takes in a pipeline: one from the file, or from an upload.
func (b *build) add(name string, p *pipeline.Pipeline, upload *standin.Upload) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var uploader *node
	if upload != nil {
		if b.inFlight[upload.JobUUID] == nil {
			return errors.New("the job has ended")
		}
		uploader = b.inFlight[upload.JobUUID].step
	}
	p.Env = merged(b.pipelineEnv, p.Env, b.env)
	if err := b.graph.add(p, uploader, upload != nil && upload.Replace); err != nil {
		return pipeline.InFile(name, err)
	}
	b.pipelineEnv = p.Env
	for _, note := range notesOn(p) {
		b.out.say("Note: %s", pipeline.Located(name, note))
	}
	b.wake()
	return nil
}

func (b *build) upload(u standin.Upload) error {
	const name = "uploaded pipeline"
	documents, err := pipeline.ParseUploaded(u.Pipeline)
	if err != nil {
		return pipeline.InFile(name, err)
	}
	return b.addAll(name, documents, &u)
}

func (b *build) wake() {
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// pods is what a build needs of the cluster.
type pods interface {
	// awaitReport waits until the controller has said all that it will about a job, and reports whether its pod is held.
	awaitReport(ctx context.Context, uuid string) (isHeld bool)
	// enter opens a shell in a held pod, and release ends its hold.
	enter(ctx context.Context, uuid string) error
	release(ctx context.Context, uuid string) error
}

// run schedules steps as they become ready, until none is left that can run.
func (b *build) run(ctx context.Context, address string, cluster pods) error {
	var work sync.WaitGroup
	defer work.Wait()
	for {
		started, blocks, busy := b.schedule(b.repo.url(address))
		if !busy {
			return nil
		}
		for _, j := range started {
			b.out.job(j.name, "scheduled as job "+j.uuid)
			work.Go(func() { b.follow(ctx, j, cluster) })
		}
		for _, block := range blocks {
			work.Go(func() { b.unblock(ctx, block) })
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.changed:
		}
	}
}

func (b *build) unblock(ctx context.Context, block *node) {
	answers, isUnblocked := b.desk.unblock(ctx, block.Step)
	for key, answer := range answers {
		b.buildkite.SetMetaData(b.pipelineSlug, b.buildNumber, key, answer)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asking--
	if isUnblocked {
		block.outcome = allPassed
		block.setStatus(passed)
	} else {
		block.setStatus(stopped)
	}
	b.wake()
}

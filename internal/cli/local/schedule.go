package local

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/pipeline"
)

// job is one job of a step, through its retries.
type job struct {
	pipeline.Job
	step *node
	name string // in the output
	// uuid is that of its latest try, once it has been scheduled.
	uuid string
	// pages has one for each try.
	pages []*page
	// retries counts them by the step's rules.
	retries map[int]int

	// These are set once it is over.
	outcome outcome
	result  string
}

func jobsOf(n *node) (jobs []*job) {
	for _, source := range n.pipeline.Jobs(n.Step) {
		jobs = append(jobs, &job{Job: source, step: n, name: jobName(n.Step, source), retries: map[int]int{}})
	}
	return jobs
}

func jobName(step *pipeline.Step, j pipeline.Job) string {
	name := shorten(step.Name(), longestName)
	switch {
	case j.Label != step.Label: // it has the index or the matrix's values in it
		return shorten(j.Label, longestName)
	case step.Matrix != nil:
		return fmt.Sprintf("%s (%s)", name, shorten(j.Combination.String(), longestName))
	case step.Parallelism > 0:
		return fmt.Sprintf("%s %d/%d", name, j.ParallelIndex+1, step.Parallelism)
	}
	return name
}

// schedule gives the stand-in the jobs that may start now, and returns them with the block steps whose turn has come.
func (b *build) schedule(repoURL string) (started []*job, blocks []*node, busy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, n := range b.graph.advance() {
		if n.Kind == pipeline.Block {
			blocks = append(blocks, n)
		} else {
			b.waiting = append(b.waiting, jobsOf(n)...)
		}
	}
	b.asking += len(blocks)
	slices.SortStableFunc(b.waiting, func(x, y *job) int { return cmp.Compare(x.step.rank, y.step.rank) })

	started = b.takeTurns()
	// Highest priority first, or a poll might find only the others and start them.
	slices.SortStableFunc(started, func(x, y *job) int { return cmp.Compare(y.Priority, x.Priority) })
	for _, j := range started {
		j.uuid = b.buildkite.AddJob(b.spec(j, repoURL))
		b.inFlight[j.uuid] = j
	}
	b.jobs = append(b.jobs, started...)
	return started, blocks, len(b.inFlight)+b.asking > 0
}

// takeTurns removes from the waiting jobs those that their concurrency groups have room for.
func (b *build) takeTurns() (taken []*job) {
	active, pendingPredecessors := map[string]int{}, b.graph.countPendingPredecessors()
	for _, j := range b.inFlight {
		active[j.step.Concurrency.Group]++
	}
	take := func(keepsOrder bool) {
		var left []*job
		for _, j := range b.waiting {
			limit := j.step.Concurrency
			isLimited, ahead := limit.Limit > 0 && limit.Group != "", active[limit.Group]
			if isLimited && keepsOrder && !limit.IsEager {
				ahead += pendingPredecessors[j.step]
			}
			if isLimited && ahead >= limit.Limit {
				left = append(left, j)
				continue
			}
			active[limit.Group]++
			taken = append(taken, j)
		}
		b.waiting = left
	}
	take(true)
	if len(taken)+len(b.inFlight) == 0 {
		take(false) // the earlier steps wait for a block, or for these very jobs
	}
	return taken
}

// countPendingPredecessors returns, for each running step with a concurrency group, how many steps above it in that group are pending.
func (g *graph) countPendingPredecessors() map[*node]int {
	countsByStep, countsByGroup := map[*node]int{}, map[string]int{}
	for n := range g.root.descendants() {
		switch group := n.Concurrency.Group; {
		case group == "":
		case n.status == pending:
			countsByGroup[group]++
		case n.status == running:
			countsByStep[n] = countsByGroup[group]
		}
	}
	return countsByStep
}

func (b *build) spec(j *job, repoURL string) standin.JobSpec {
	step, env := j.step, merged(j.Env, b.desk.holdEnv())
	// Every job is for this cluster, so the only tag left to mean anything is its class.
	tags := slices.DeleteFunc(slices.Clone(j.Tags), func(tag string) bool { return !strings.HasPrefix(tag, "resource_class=") })
	if b.keepsVolumes && b.repo.server != nil {
		env, repoURL = withStableURL(env, repoURL), stableURL
	}
	described := step.Signed
	if secrets := step.secrets(); described == nil && len(secrets) > 0 { // which the agent fetches and redacts by itself
		described, _ = json.Marshal(struct { // strings always encode
			Command string            `json:"command"`
			Secrets map[string]string `json:"secrets"`
		}{step.Command, secrets})
	}
	return standin.JobSpec{
		Label: j.Label, Command: j.Env["BUILDKITE_COMMAND"], Env: env, BuildEnv: b.getJobVariables(j), Timeout: step.Timeout,
		Queue: queue, Tags: tags, Priority: j.Priority,
		StepUUID: step.uuid, StepKey: step.Key, Step: described,
		ParallelIndex: j.ParallelIndex, ParallelCount: step.Parallelism,
		Pipeline: b.pipelineSlug, PipelineUUID: b.variables["BUILDKITE_PIPELINE_ID"], BuildNumber: b.buildNumber,
		Repo: repoURL, Branch: b.repo.branch, Commit: b.repo.commit,
	}
}

// retry schedules a job again if the first of its step's rules that matches has tries left. It reports whether it did.
func (b *build) retry(j *job, ended standin.Job) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ended.ExitStatus == nil || ended.State == standin.Canceled {
		return false
	}
	i := slices.IndexFunc(j.step.Retry, func(rule pipeline.RetryRule) bool {
		return rule.Matches(*ended.ExitStatus, ended.Signal, ended.SignalReason)
	})
	if i < 0 || j.retries[i] >= j.step.Retry[i].Limit {
		return false
	}
	j.retries[i]++
	delete(b.inFlight, j.uuid)
	j.uuid = b.buildkite.Retry(j.uuid)
	b.inFlight[j.uuid] = j
	return true
}

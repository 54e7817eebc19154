package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Job is what Buildkite makes of a command step, short of what its build adds.
type Job struct {
	Label         string
	Tags          []string // key=value, sorted
	Priority      int
	ParallelIndex int
	Combination   Combination // zero unless its step has a matrix
	SoftFail      SoftFail
	// Env is the pipeline's, then the step's, then the variables that carry the
	// step: BUILDKITE_COMMAND, BUILDKITE_PLUGINS, BUILDKITE_IMAGE and so on.
	Env map[string]string
}

// Jobs returns the jobs of one of the pipeline's command steps: one, or as many as its parallelism or its matrix has.
func (p *Pipeline) Jobs(step *Step) (jobs []Job) {
	for i := range max(step.Parallelism, 1) {
		jobs = append(jobs, p.Combinations(step, i)...)
	}
	return jobs
}

// Combinations returns the jobs that have one parallel index: one, unless the step has a matrix.
func (p *Pipeline) Combinations(step *Step, i int) (jobs []Job) {
	job := p.Job(step, i)
	if step.Matrix == nil {
		return []Job{job}
	}
	for _, combination := range step.Matrix {
		jobs = append(jobs, job.With(combination))
	}
	return jobs
}

// Job returns the job with one parallel index, before any matrix is filled in.
func (p *Pipeline) Job(step *Step, i int) Job {
	job := Job{
		Label:         step.Label,
		Tags:          p.tags(step),
		Priority:      *cmp.Or(step.Priority, &p.Priority),
		ParallelIndex: i,
		SoftFail:      step.SoftFail,
		Env:           p.env(step),
	}
	if step.Parallelism > 0 {
		index, count := strconv.Itoa(i), strconv.Itoa(step.Parallelism)
		job.Env["BUILDKITE_PARALLEL_JOB"], job.Env["BUILDKITE_PARALLEL_JOB_COUNT"] = index, count
		job.Label = strings.NewReplacer("%n", index, "%N", strconv.Itoa(i+1), "%t", count).Replace(job.Label)
	}
	if job.Label != "" {
		job.Env["BUILDKITE_LABEL"] = job.Label
	}
	return job
}

func (p *Pipeline) tags(step *Step) []string {
	agents := map[string]string{}
	maps.Copy(agents, p.Agents)
	maps.Copy(agents, step.Agents)
	var tags []string
	for _, key := range slices.Sorted(maps.Keys(agents)) {
		tags = append(tags, key+"="+agents[key])
	}
	return tags
}

func (p *Pipeline) env(step *Step) map[string]string {
	env := p.mergeEnv(step)
	for name, text := range map[string]string{
		"BUILDKITE_COMMAND":        step.Command,
		"BUILDKITE_PLUGINS":        encodePlugins(step.Plugins),
		"BUILDKITE_IMAGE":          cmp.Or(step.Image, p.Image),
		"BUILDKITE_STEP_KEY":       step.Key,
		"BUILDKITE_ARTIFACT_PATHS": strings.Join(step.ArtifactPaths, ";"),
	} {
		if text != "" {
			env[name] = text
		}
	}
	env["BUILDKITE_TIMEOUT"] = "false"
	if step.Timeout > 0 {
		env["BUILDKITE_TIMEOUT"] = strconv.Itoa(int(step.Timeout.Minutes()))
	}
	return env
}

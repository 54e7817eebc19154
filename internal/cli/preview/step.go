package preview

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/model/tags"
	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/util/decode"
	"github.com/slipway-ci/slipway/internal/util/version"
)

func (p *preview) steps(steps []pipeline.Step) {
	for i := range steps {
		if p.counts[failure] == mostFindings {
			return
		}
		step := &steps[i]
		for _, unknown := range step.UnknownAttributes() {
			p.notice(pipeline.Place{Path: unknown.Path, Line: unknown.Line}, unknown)
		}
		p.steps(step.Steps)
		if step.Kind != pipeline.Command {
			continue
		}
		for _, job := range p.pipeline.Combinations(step, 0) { // parallel jobs get the same pod
			p.job(step, job)
		}
	}
}

func (p *preview) job(step *pipeline.Step, source pipeline.Job) {
	job := p.scheduled(step, source)
	if token := source.UnfilledToken(); token != "" && step.Matrix != nil {
		p.warn(p.pipeline.Locate(step, "matrix"), "it has no dimension for %.60s, which stays as it is written", token)
	}
	if !p.route(step, job) {
		_, unknown, err := plugin.Parse(job.Env["BUILDKITE_PLUGINS"])
		p.locateAll(step, unknown, p.notice)
		p.locateAll(step, asProblems(err), p.reject)
		return
	}

	cfg, usesTemplate := p.configFor(step, job), false
	result, err := render.Job(render.Input{
		Config: cfg, Job: job, Version: version.String(), JobToken: render.ExpectsJobTokens(&p.cfg),
		Template: func(string) (*corev1.PodSpec, error) {
			usesTemplate = true
			return &corev1.PodSpec{}, nil
		},
	})
	for _, warning := range slices.Concat(result.Warnings, result.Cautions) {
		p.warn(p.pipeline.Locate(step, warning.Path), "%s", warning.Message)
	}
	p.checkConcurrency(step, job)
	p.checkServers(step, job)
	problems := asProblems(err)
	if usesTemplate {
		at := p.pipeline.Locate(step, "kubernetes.podTemplate")
		p.warn(at, "a PodTemplate cannot be read offline, so this step's pod is not checked or rendered")
		if !errors.Is(err, render.ErrForbidden) {
			problems = slices.DeleteFunc(problems, dependsOnPod)
		}
	} else if err == nil {
		p.addCacheVolume(step, cfg, result)
		p.checkPlugins(step, job, &result.Job.Spec.Template.Spec)
		p.print(step, cmp.Or(source.Label, step.Name()), result)
	}
	p.locateAll(step, result.Notices, p.notice)
	p.locateAll(step, problems, p.reject)
}

// print adds a job to the output, if there is to be any.
func (p *preview) print(step *pipeline.Step, name string, result render.Result) {
	p.jobs++
	if p.out != nil && p.out.err == nil {
		p.out.err = p.out.add(step, name, result)
	}
}

// addCacheVolume gives a Job a made-up claim, where the controller would lease it one.
func (p *preview) addCacheVolume(step *pipeline.Step, cfg *api.Config, result render.Result) {
	switch {
	case result.Cache == nil:
	case cfg.Caches == nil:
		p.warn(p.pipeline.Locate(step, "kubernetes.cache"), "the config has no caches, so this step runs without one")
	case result.Cache.Trust != match.Untrusted:
		render.WithCacheVolume(result.Job, cfg, result.Cache, kubejob.CacheLease{Claim: "chosen-when-the-job-starts"}, "")
	}
}

// checkConcurrency reads the plugin itself, since a step that cannot be rendered offline can be a gang too.
func (p *preview) checkConcurrency(step *pipeline.Step, job *api.Job) {
	if step.Concurrency.Limit < 1 || step.Concurrency.Limit >= step.Parallelism {
		return
	}
	if settings, _, _ := plugin.Parse(job.Env["BUILDKITE_PLUGINS"]); settings != nil && settings.Gang {
		p.reject(p.pipeline.Locate(step, "concurrency"), decode.Problem{Message: fmt.Sprintf(
			"a gang of %d can never start with at most %d running; raise it to %[1]d, or remove gang",
			step.Parallelism, step.Concurrency.Limit)})
	}
}

// scheduled is the job as Buildkite would hand it over.
func (p *preview) scheduled(step *pipeline.Step, source pipeline.Job) *api.Job {
	env := maps.Clone(p.build)
	env["BUILDKITE_STEP_ID"] = step.Path
	maps.Copy(env, source.Env)
	sourceVariables := []string{
		"BUILDKITE_BRANCH", "BUILDKITE_PIPELINE_SLUG", "BUILDKITE_PULL_REQUEST", "BUILDKITE_PULL_REQUEST_REPO", "BUILDKITE_TAG",
	}
	for _, name := range sourceVariables {
		env[name] = p.build[name] // which a step cannot set
	}
	return &api.Job{
		UUID: fmt.Sprintf("00000000-0000-0000-0000-%012d", p.jobs+1),
		Tags: source.Tags, Priority: source.Priority,
		Pipeline: env["BUILDKITE_PIPELINE_SLUG"], Branch: env["BUILDKITE_BRANCH"], StepKey: step.Key,
		Command: env["BUILDKITE_COMMAND"], Env: env,
	}
}

// configFor makes up the job's resource class, and allows what an operator can, when there is no config to say.
func (p *preview) configFor(step *pipeline.Step, job *api.Job) *api.Config {
	cfg := p.cfg
	if p.Config == "" {
		cfg.Gangs, cfg.AllowedResources, cfg.MaxHold = true, objects.Listable(), math.MaxInt64
		unlimited := resource.MustParse("1Ei")
		cfg.Caches = &api.Caches{MaxSize: &unlimited, MaxTotal: &unlimited}
	}
	if class := tags.Parse(job.Tags)[tags.ResourceClass]; class != "" && p.Config == "" {
		p.warn(p.pipeline.Locate(step, "agents.resource_class"), "a resource class cannot be checked or applied without --config")
		cfg.ResourceClasses = map[string]api.ResourceClass{class: {}}
	}
	return &cfg
}

// locateAll reports each of the renderer's problems at the place where the step has it.
func (p *preview) locateAll(step *pipeline.Step, problems decode.Problems, report func(pipeline.Place, decode.Problem)) {
	for _, problem := range problems {
		if isStepField(problem.Path) {
			report(p.pipeline.Locate(step, problem.Path), problem)
		} else {
			report(step.Place, decode.Problem{Message: problem.String()})
		}
	}
}

// isStepField is false for a key of the controller's config.
func isStepField(path string) bool {
	first, _, _ := strings.Cut(path, ".")
	return slices.Contains([]string{"kubernetes", "plugins", "agents", "image", "command", "timeout_in_minutes"}, first)
}

func dependsOnPod(problem decode.Problem) bool {
	return !strings.HasPrefix(problem.Path, "agents.") && !strings.HasPrefix(problem.Path, "kubernetes.metadata.")
}

func asProblems(err error) decode.Problems {
	problems, ok := errors.AsType[decode.Problems](err)
	if !ok && err != nil {
		return decode.Problems{{Message: err.Error()}}
	}
	return problems
}

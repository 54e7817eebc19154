// Package preview works out, with no cluster and no Buildkite, what a controller
// would make of a pipeline file.
package preview

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/app/config"
	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/util/decode"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Options are the command line of `slipway lint` and `slipway render`.
type Options struct {
	Files  []string          // with none, the pipeline is found as the agent would
	Config string            // the controller's config file, if it is at hand
	Env    map[string]string // variables to interpolate

	// Step, unless empty, is the key or label of the one step to render.
	Step string
	// Summary has a table printed in place of the Jobs.
	Summary bool
}

// Lint writes each finding to stderr, and fails if any is an error. Given only a config, it checks that.
func Lint(opts Options, stderr io.Writer) error {
	err := eachFile(opts, stderr, func(p *preview) error {
		if err := p.run(stderr); err != nil {
			return err
		}
		_, err := fmt.Fprintf(stderr, "%s: no errors\n", p.file.Name)
		return err
	})
	if errors.Is(err, pipeline.ErrNoFile) && opts.Config != "" {
		_, err = fmt.Fprintf(stderr, "%s: no errors\n", opts.Config)
	}
	return err
}

// Render writes each step's Job, and the objects that it lists, to stdout, unless
// there is an error. What does not keep a step from running is only a warning.
func Render(opts Options, stdout, stderr io.Writer) error {
	var previews []*preview
	var notFound error
	err := eachFile(opts, stderr, func(p *preview) error {
		p.isRendering = true
		err := p.run(stderr)
		if missing, isMissing := errors.AsType[noSuchStep](err); isMissing {
			notFound = missing // but another file may have it
			return nil
		}
		previews = append(previews, p)
		return err
	})
	if err == nil && len(previews) == 0 {
		err = notFound
	}
	if err != nil {
		return err
	}
	// A second pass writes the output. Buffering it during the first would take tens of kilobytes for each job.
	out := newRendering(stdout, opts.Summary)
	for _, p := range previews {
		p.out = out
		if err := p.run(io.Discard); err != nil {
			return err
		}
		if out.err != nil {
			return out.err
		}
	}
	return out.writer.Flush()
}

type noSuchStep struct{ error }

// eachFile goes on after a file that has errors.
func eachFile(opts Options, stderr io.Writer, work func(*preview) error) error {
	cfg, warnings, err := config.Load(opts.Config)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		fmt.Fprintf(stderr, "%s: warning: %s\n", opts.Config, redact.Line(warning))
	}
	names := opts.Files
	if len(names) == 0 {
		names = []string{""}
	}
	var failures []error
	for _, name := range names {
		file, err := pipeline.Find(name)
		if err == nil {
			err = work(&preview{Options: opts, file: file, cfg: cfg})
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// preview is one pipeline file on its way through one controller.
type preview struct {
	Options
	file        pipeline.File
	isRendering bool       // false for lint
	out         *rendering // nil except in the pass that writes the output
	cfg         api.Config
	pipeline    *pipeline.Pipeline // the document at hand
	build       map[string]string  // what the build adds to each job's env

	findings []finding
	found    map[finding]bool // each job of a matrix finds the same
	counts   map[severity]int
	jobs     int
}

func (p *preview) run(stderr io.Writer) error {
	p.build = sampleBuild()
	p.findings, p.found, p.counts, p.jobs = nil, map[finding]bool{}, map[severity]int{}, 0
	maps.Copy(p.build, p.Env)
	documents, err := p.read()
	if err != nil {
		return err
	}
	var chosen *pipeline.Step
	if p.Step != "" {
		chosen, err = pipeline.FindStep(documents, p.Step)
		if err != nil {
			return noSuchStep{err}
		}
	} else {
		p.dependencies(documents)
	}
	env := map[string]string{} // an upload inherits the env blocks before it
	for _, document := range documents {
		maps.Copy(env, document.Env)
		document.Env = env
		p.document(document, chosen)
	}
	return p.report(stderr)
}

// read leaves what is wrong with a document in its Problems.
func (p *preview) read() ([]*pipeline.Pipeline, error) {
	documents, err := pipeline.Parse(p.file.Data, p.build)
	if _, readable := errors.AsType[decode.Problems](err); err != nil && !readable {
		return nil, pipeline.InFile(p.file.Name, err)
	}
	return documents, nil
}

func (p *preview) dependencies(documents []*pipeline.Pipeline) {
	doubts, cycles := pipeline.CheckDependencies(documents)
	for _, problem := range doubts {
		p.add(finding{problem, warning})
	}
	p.pipeline = documents[0]
	for _, problem := range cycles {
		p.notice(placeOf(problem), problem)
	}
}

func placeOf(problem decode.Problem) pipeline.Place {
	return pipeline.Place{Path: problem.Path, Line: cmp.Or(problem.Line, 1)}
}

// document goes through all its steps, or only the chosen one.
func (p *preview) document(document *pipeline.Pipeline, chosen *pipeline.Step) {
	p.pipeline = document
	for _, problem := range document.Problems {
		p.reject(placeOf(problem), problem)
	}
	if chosen != nil {
		if slices.Contains(slices.Collect(pipeline.All(document)), chosen) {
			p.steps([]pipeline.Step{*chosen})
		}
		return
	}
	for _, mistake := range document.Mistakes {
		p.notice(placeOf(mistake), mistake)
	}
	for _, note := range document.Notes {
		p.add(finding{note, warning})
	}
	for _, variable := range document.Unset {
		p.warn(variable.Place,
			"$%s is not set here, and became nothing; write $$%[1]s for its value in the pod, or give --env %[1]s=VALUE", variable.Name)
	}
	p.steps(document.Steps)
}

// sampleBuild stands in for the variables that every build has.
func sampleBuild() map[string]string {
	return map[string]string{
		"BUILDKITE_BRANCH":            "main",
		"BUILDKITE_BUILD_ID":          "00000000-0000-0000-0000-000000000000",
		"BUILDKITE_BUILD_NUMBER":      "1",
		"BUILDKITE_BUILD_URL":         "https://buildkite.example/organization/pipeline/builds/1",
		"BUILDKITE_COMMIT":            strings.Repeat("0", 40),
		"BUILDKITE_ORGANIZATION_SLUG": "organization",
		"BUILDKITE_PIPELINE_SLUG":     "pipeline",
		"BUILDKITE_REPO":              "https://git.example/repository.git",
	}
}

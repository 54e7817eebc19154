// Package pipeline reads a Buildkite pipeline file into steps, and turns a
// command step into the jobs that Buildkite would make of it.
//
// It works on YAML nodes, not on go-pipeline's types, because those forget
// lines and expand anchors without limit.
package pipeline

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/pipeline/condition"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Pipeline is one document of a pipeline file, with its variables interpolated. The agent uploads each by itself.
type Pipeline struct {
	Steps []Step

	// Defaults for the command steps.
	Env      map[string]string
	Agents   map[string]string
	Image    string
	Priority int
	Checkout Checkout
	Secrets  map[string]string

	// Unread lists the top-level attributes of Buildkite's that have no field here.
	Unread []Attribute
	// Mistakes are what Buildkite would refuse or pass over, though the steps can run here without it.
	Mistakes decode.Problems
	// Notes are about what Buildkite accepts, but may not be what the author meant.
	Notes decode.Problems
	// Unset lists the variables that were interpolated as nothing, each at its first use.
	Unset []Attribute
	// Incomplete holds the path of each value that lacks an unset variable.
	Incomplete map[string]bool

	// Problems are what is wrong with it, if Parse gave an error.
	Problems decode.Problems

	source value
}

// Place is where something is written.
type Place struct {
	Path string // such as steps[2].env
	Line int
}

// Problemf describes something wrong at this place.
func (p Place) Problemf(format string, args ...any) decode.Problem {
	return decode.Problem{Path: p.Path, Line: p.Line, Message: fmt.Sprintf(format, args...)}
}

// Attribute is a name and where it is written.
type Attribute struct {
	Name string
	Place
}

// Parse reads the documents of a YAML or JSON file, of which there is at least
// one, and interpolates env and their env blocks into them as `buildkite-agent
// pipeline upload` does. Unless the text is unreadable or too large, the error
// is a decode.Problems with everything that is wrong, and comes with as much as
// could be read.
func Parse(data []byte, env map[string]string) ([]*Pipeline, error) {
	documents, err := parseDocuments(data)
	if err != nil {
		return nil, err
	}
	vars := &variables{written: map[*yaml.Node]string{}}
	vars.restart(env)
	if err := checkSize(documents, vars); err != nil {
		return nil, err
	}
	vars.restart(env)
	return readDocuments(documents, vars)
}

// ParseUploaded is Parse for what an agent has already interpolated.
func ParseUploaded(data []byte) ([]*Pipeline, error) {
	documents, err := parseDocuments(data)
	if err != nil {
		return nil, err
	}
	if err := checkSize(documents, nil); err != nil {
		return nil, err
	}
	for _, doc := range documents {
		forgetLines(doc.Node)
	}
	return readDocuments(documents, nil)
}

func readDocuments(documents []value, vars *variables) ([]*Pipeline, error) {
	var pipelines []*Pipeline
	var problems decode.Problems
	keys := map[string]Place{}
	hasSteps := slices.ContainsFunc(documents, func(doc value) bool {
		_, found := doc.get("steps")
		return found
	})
	for i, doc := range documents {
		r, p := reader{keys: keys}, &Pipeline{source: doc}
		if err := r.interpolatePipeline(doc, vars); err != nil {
			return nil, err
		}
		if vars != nil {
			p.Unset, p.Incomplete, r.incomplete = vars.unset, vars.incomplete, vars.incomplete
		}
		if i == 0 && !hasSteps && doc.Kind == yaml.MappingNode {
			r.problems.Addf("steps", "missing; add a list of steps, or give a controller's file with --config")
		}
		r.pipeline(p, doc)
		r.noteStrayKeys(doc)
		p.Problems, p.Mistakes, p.Notes = r.problems, r.mistakes, r.notes
		pipelines, problems = append(pipelines, p), append(problems, r.problems...)
	}
	return pipelines, problems.Err()
}

// forgetLines is for an upload, whose lines are not those that anyone wrote.
func forgetLines(n *yaml.Node) {
	n.Line = 0
	for _, child := range n.Content {
		forgetLines(child)
	}
}

func (r *reader) pipeline(p *Pipeline, doc value) {
	if doc.Kind != yaml.MappingNode {
		r.fail(doc, "expected a list of steps, or keys and values with one under steps")
		return
	}
	for name, v := range doc.fields() {
		switch name {
		case "steps":
			p.Steps = r.steps(v)
		case "env":
			p.Env = r.env(v)
		case "agents":
			p.Agents = r.agents(v)
		case "image":
			read(r, &p.Image, v)
		case "priority":
			read(r, &p.Priority, v)
		case "checkout":
			p.Checkout = r.readCheckout(v, &p.Unread)
			if secret, found := v.get("ssh_secret"); found {
				r.mistake(secret, "steps do not inherit ssh_secret; move it into the checkout of each step that needs it")
			}
		case "secrets":
			p.Secrets = r.secrets(v)
		case "notify":
			r.checkNotify(v, condition.BuildNotification)
			fallthrough
		case "cache":
			p.Unread = append(p.Unread, Attribute{name, v.place()})
		}
	}
}

// Located writes a problem as a compiler would: file, line, field, message.
func Located(file string, p decode.Problem) string {
	if p.Line > 0 {
		file = fmt.Sprintf("%s:%d", file, p.Line)
	}
	return file + ": " + p.String()
}

// InFile adds a file's name to an error of Parse, and to each problem its line.
func InFile(file string, err error) error {
	problems, ok := errors.AsType[decode.Problems](err)
	if !ok {
		return fmt.Errorf("%s: %w", file, err)
	}
	located := make(decode.Problems, len(problems))
	for i, p := range problems {
		located[i].Message = Located(file, p)
	}
	return located
}

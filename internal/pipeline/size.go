package pipeline

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file, beside those of package decode.
const (
	maxValues       = 500_000 // with its aliases expanded
	maxMarks        = 100_000 // each $ and \ to interpolate
	maxVariableText = 8 << 20
	// maxProblems is where describing them stops.
	maxProblems = 1000
)

// Limits on the jobs that a file makes, each of which has a copy of its step and
// of the pipeline's defaults. Buildkite's own default is 500 jobs to an upload.
const (
	maxJobs      = 10_000
	maxJobValues = 2_000_000
	maxJobText   = 64 << 20
)

// checkSize works out what the documents expand to, without expanding them.
func checkSize(documents []value, vars *variables) error {
	var total expansion
	var inherited weight // the env blocks so far
	for _, doc := range documents {
		if err := new(reader).interpolatePipeline(doc, vars); err != nil {
			return err
		}
		if err := total.add(doc, 0, 1, inherited); err != nil {
			return err
		}
		defaults := inherited
		for name, v := range doc.fields() {
			if name == "env" {
				inherited.add(v.Node)
			}
			if name != "steps" {
				defaults.add(v.Node)
			}
		}
		if steps, found := doc.get("steps"); found {
			if err := total.addSteps(steps, defaults); err != nil {
				return err
			}
		}
	}
	return nil
}

// weight is the size of some YAML.
type weight struct {
	values, text int
	tokens       int // places that a matrix may fill
}

func (w *weight) add(n *yaml.Node) {
	w.values++
	w.text += len(n.Value)
	w.tokens += strings.Count(n.Value, "{{")
	for _, child := range n.Content {
		w.add(child)
	}
}

// expansion is the size of the jobs so far. A step that makes none counts as one.
type expansion struct{ jobs, values, text int }

func (e *expansion) addSteps(list value, defaults weight) error {
	for step := range list.items() {
		if err := e.addStep(step, defaults); err != nil {
			return err
		}
	}
	return nil
}

func (e *expansion) addStep(step value, defaults weight) error {
	kind := kindOf(step)
	_, attributes := attributesOf(step, kind)
	jobs, longest, each := 1, 0, defaults
	for _, a := range attributes {
		switch {
		case kind == Group && a.name == "steps":
			if err := e.addSteps(a.value, defaults); err != nil {
				return err
			}
		case kind != Command:
		case a.name == "parallelism":
			jobs = min(jobs*max(new(reader).parallelism(a.value), 1), maxJobs+1)
		case a.name == "matrix":
			jobs = min(jobs*max(new(reader).matrixSize(a.value), 1), maxJobs+1)
			longest = max(longest, longestValue(a.Node))
		default:
			each.add(a.Node)
		}
	}
	if kind != Command {
		each = weight{}
	}
	each.text = min(each.text+each.tokens*longest, maxJobText+1)
	return e.add(step, jobs, jobs, each)
}

func (e *expansion) add(at value, jobs, copies int, each weight) error {
	e.jobs += jobs
	e.values += copies * each.values
	e.text += copies * each.text
	var excess string
	switch {
	case e.jobs > maxJobs:
		excess = fmt.Sprintf("%d jobs and other steps", maxJobs)
	case e.values > maxJobValues:
		excess = fmt.Sprintf("%d keys and values in all its jobs", maxJobValues)
	case e.text > maxJobText:
		excess = fmt.Sprintf("%d MiB of text in all its jobs", maxJobText>>20)
	default:
		return nil
	}
	return fmt.Errorf("line %d: %s", at.Line, at.place().Problemf("the pipeline is too large, with more than %s; split it", excess))
}

func longestValue(n *yaml.Node) int {
	longest := len(n.Value)
	for _, child := range n.Content {
		longest = max(longest, longestValue(child))
	}
	return longest
}

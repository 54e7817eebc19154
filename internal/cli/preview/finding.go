package preview

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

type severity string

const (
	failure severity = "error"
	warning severity = "warning"
)

type finding struct {
	decode.Problem
	severity severity
}

func (p *preview) warn(at pipeline.Place, format string, args ...any) {
	p.add(finding{at.Problemf(format, args...), warning})
}

func (p *preview) fail(at pipeline.Place, format string, args ...any) {
	p.add(finding{at.Problemf(format, args...), failure})
}

// mostFindings is as many of one severity as are worth reading.
const mostFindings = 1000

func (p *preview) add(f finding) {
	if !p.found[f] && p.counts[f.severity] < mostFindings {
		p.found[f] = true
		p.counts[f.severity]++
		p.findings = append(p.findings, f)
	}
}

// notice is for a mistake that the step runs in spite of. It fails lint, but render has a Job to show.
func (p *preview) notice(at pipeline.Place, problem decode.Problem) {
	if p.isRendering {
		p.warn(at, "%s", problem.Message)
	} else {
		p.reject(at, problem)
	}
}

// reject only warns of a value that lacks a variable, since the build may have it.
func (p *preview) reject(at pipeline.Place, problem decode.Problem) {
	if p.pipeline.Incomplete[at.Path] && !problem.UnknownKey {
		p.warn(at, "cannot be checked or rendered without its variables; give them with --env")
	} else {
		p.fail(at, "%s", problem.Message)
	}
}

// report writes the findings as a compiler would, and fails if any is an error.
func (p *preview) report(w io.Writer) error {
	slices.SortStableFunc(p.findings, func(a, b finding) int { return cmp.Compare(a.Line, b.Line) })
	for _, f := range p.findings {
		fmt.Fprintf(w, "%s:%d: %s: %s\n", p.file.Name, f.Line, f.severity, f.Problem)
	}
	switch p.counts[failure] {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s has an error", p.file.Name)
	case mostFindings:
		return fmt.Errorf("%s has at least %d errors", p.file.Name, mostFindings)
	}
	return fmt.Errorf("%s has %d errors", p.file.Name, p.counts[failure])
}

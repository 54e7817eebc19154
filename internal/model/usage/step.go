// Package usage says what a job used, what that cost, and what size its step should be. It does no I/O.
//
// The gate of each worker keeps a sample in its container's termination message. [Measure] makes a [Run] of those
// and of the pod. A run adds its [Totals] to the bill, and a [Point] to the [Past] of each container, which gives a [Need].
package usage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Step is what jobs are compared within.
type Step struct {
	Pipeline string `json:"pipeline"`
	Name     string `json:"step"`
}

// StepOf names a job's step by its key, or else its label. A pipeline can set neither for another pipeline.
func StepOf(job *api.Job) Step {
	const longestName = 100
	name := cmp.Or(job.StepKey, job.Env["BUILDKITE_STEP_KEY"], job.Env["BUILDKITE_LABEL"])
	name = strings.TrimSpace(redact.Line(name))
	if name == "" {
		name = "unnamed " + Digest(job.Command) // which may hold a secret, and so is not shown
	}
	if letters := []rune(name); len(letters) > longestName {
		name = string(letters[:longestName]) + "… " + Digest(name)
	}
	return Step{Pipeline: cmp.Or(job.Pipeline, job.Env["BUILDKITE_PIPELINE_SLUG"]), Name: name}
}

// LineageOf is the same for a job and its retries.
func LineageOf(job *api.Job) string {
	parts := []string{job.Env["BUILDKITE_BUILD_ID"], StepOf(job).Name, job.Env["BUILDKITE_LABEL"], job.Env["BUILDKITE_PARALLEL_JOB"]}
	return Digest(strings.Join(parts, "\n"))
}

// Digest is short, and stands for a text that is too long or too private.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:4])
}

func (s Step) String() string { return strings.TrimSpace(s.Pipeline + " " + s.Name) }

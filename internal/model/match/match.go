// Package match applies the config's patterns to jobs.
package match

import (
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/api"
)

// Any reports whether a job meets one of the patterns.
func Any(patterns []api.JobPattern, job *api.Job) bool {
	for i := range patterns {
		if meets(&patterns[i], job) {
			return true
		}
	}
	return false
}

// AnyOrAll is like Any, but an empty list matches every job.
func AnyOrAll(patterns []api.JobPattern, job *api.Job) bool {
	return len(patterns) == 0 || Any(patterns, job)
}

func meets(p *api.JobPattern, job *api.Job) bool {
	if !Optional(p.Pipeline, job.Pipeline) || !Optional(p.Branch, job.Branch) || !Optional(p.Queue, job.Queue) {
		return false
	}
	for _, pattern := range p.Tags {
		if !slices.ContainsFunc(job.Tags, func(tag string) bool { return Text(pattern, tag) }) {
			return false
		}
	}
	return true
}

// Text reports whether all of text matches a pattern, in which * stands for any
// text. Unlike in a path, that includes slashes, which branches have.
func Text(pattern, text string) bool {
	part, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return part == text
	}
	text, ok := strings.CutPrefix(text, part)
	for ok {
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// DefaultTenant gets the jobs that no other tenant matches.
const DefaultTenant = "default"

// PipelineTenants stands in metrics for all the tenants that fair-share makes.
const PipelineTenants = "pipeline/*"

// Tenant names the tenant that a job belongs to.
func Tenant(cfg *api.Config, job *api.Job) string {
	label := TenantLabel(cfg, job)
	if label == PipelineTenants {
		return "pipeline/" + job.Pipeline
	}
	return label
}

// TenantLabel is the name of that tenant in metrics.
func TenantLabel(cfg *api.Config, job *api.Job) string {
	for i := range cfg.Tenants {
		if Any(cfg.Tenants[i].Match, job) {
			return cfg.Tenants[i].Name
		}
	}
	if cfg.FairShare != "" {
		return PipelineTenants
	}
	return DefaultTenant
}

// Optional is like Text, but an empty pattern matches everything.
func Optional(pattern, text string) bool { return pattern == "" || Text(pattern, text) }

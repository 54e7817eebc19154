// Package tags decides which jobs are meant for a controller.
package tags

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// The keys of tags with a meaning of their own.
const (
	Queue = "queue"
	// ResourceClass picks a size of pod; it says nothing about the controller.
	ResourceClass = "resource_class"
)

// Matcher decides which of a queue's jobs are ours.
type Matcher struct {
	queue api.Queue
	tags  map[string]string
	// The tags that the config sorts jobs by are served too, or those jobs would never come.
	patterns       []string // of tenants, admission checks and restrictions
	tenantPatterns []string
}

// NewMatcher matches against the tags of the controller and of one of its queues,
// and those that its tenants, admission checks and restrictions match by.
func NewMatcher(cfg *api.Config, queue api.Queue) Matcher {
	m := Matcher{queue: queue, tags: Parse(slices.Concat(cfg.Tags, cfg.QueueNamed(queue.Key).Tags))}
	for _, tenant := range cfg.Tenants {
		m.tenantPatterns = append(m.tenantPatterns, tagPatterns(tenant.Match, queue)...)
	}
	m.patterns = slices.Clone(m.tenantPatterns)
	for _, check := range cfg.AdmissionChecks {
		m.patterns = append(m.patterns, tagPatterns(check.Match, queue)...)
	}
	for _, restriction := range cfg.Policy.Restrictions {
		m.patterns = append(m.patterns, tagPatterns(restriction.Match, queue)...)
	}
	return m
}

func tagPatterns(patterns []api.JobPattern, queue api.Queue) (tags []string) {
	for _, p := range patterns {
		if match.Optional(p.Queue, queue.Key) {
			tags = append(tags, p.Tags...)
		}
	}
	return tags
}

// Match reports whether the controller meets every rule of a job, and if so
// returns the tags that the job's agent should advertise, sorted.
func (m Matcher) Match(rules []string) ([]string, bool) {
	wanted := Parse(rules)
	delete(wanted, Queue) // the job was listed in our queue
	for key, value := range wanted {
		if key == ResourceClass {
			continue
		}
		ours, ok := m.serve(key, value)
		if !ok {
			return nil, false
		}
		wanted[key] = ours
	}
	if !m.queue.Default {
		wanted[Queue] = m.queue.Key
	}

	tags := make([]string, 0, len(wanted))
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		tags = append(tags, key+"="+wanted[key])
	}
	return tags, true
}

// serve reports whether the controller meets one rule, and with which value.
func (m Matcher) serve(key, value string) (string, bool) {
	anyValue := value == "*" || value == ""
	ours, hasKey := m.tags[key]
	switch {
	case hasKey && (anyValue || value == ours):
		return ours, true
	case hasKey:
		// A value such as arch=arm64 says what the cluster can run. Only a tenant that names another adds to it.
		return value, slices.Contains(m.tenantPatterns, key+"="+value)
	}
	return value, slices.ContainsFunc(m.patterns, func(pattern string) bool {
		keyPattern, valuePattern, _ := strings.Cut(pattern, "=")
		return match.Text(keyPattern, key) && (anyValue || match.Text(valuePattern, value))
	})
}

// Parse keeps the last value of a repeated key, and ignores what is not key=value.
func Parse(tags []string) map[string]string {
	parsed := make(map[string]string, len(tags))
	for _, tag := range tags {
		if key, value, ok := strings.Cut(tag, "="); ok {
			parsed[key] = value
		}
	}
	return parsed
}

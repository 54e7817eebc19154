package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// Remedy is what the config would have to allow to remove a breach.
type Remedy struct {
	// These give a step its node or the agent's credentials, so they are never suggested for forks.
	Privileged   bool
	HostPaths    []string
	AgentChanges bool
	// ForForks has the values that a grant to forks would list, by their key under allow.
	ForForks map[string][]string
}

// Advice gives the lines of config that allow the breaches that have a remedy, or "" if none has.
func Advice(cfg *api.Config, job *api.Job, breaches []Breach) string {
	remedy := Remedy{ForForks: map[string][]string{}}
	for _, b := range breaches {
		if b.Remedy != nil {
			remedy.Privileged = remedy.Privileged || b.Remedy.Privileged
			remedy.AgentChanges = remedy.AgentChanges || b.Remedy.AgentChanges
			remedy.HostPaths = append(remedy.HostPaths, b.Remedy.HostPaths...)
			for key, values := range b.Remedy.ForForks {
				remedy.ForForks[key] = append(remedy.ForForks[key], values...)
			}
		}
	}
	if match.Fork(cfg, job) {
		return ForkAdvice(cfg, job, remedy)
	}
	if remedy.Privileged && !IsSet(cfg) {
		remedy = Remedy{Privileged: true} // which then includes the rest
	}
	allow := remedy.formatNodeAccess()
	if allow == "" {
		return ""
	}
	forAll := formatGrant("all", "*", false, allow) // policy.allow would include forks
	if job.Pipeline == "" {
		return fmt.Sprintf("To allow this, the cluster's operator adds `%s` to its config", forAll)
	}
	forPipeline := formatGrant(job.Pipeline, job.Pipeline, false, allow)
	return fmt.Sprintf("To allow this, the cluster's operator adds to its config `%s` for this pipeline, or `%s` for all", forPipeline, forAll)
}

// ForkAdvice gives the lines of config that apply a remedy to a pull request which counts as a fork's.
func ForkAdvice(cfg *api.Config, job *api.Job, remedy Remedy) string {
	var sentences []string
	if advice := ownRepositoryAdvice(cfg, job); advice != "" {
		sentences = append(sentences, advice)
	}
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(remedy.ForForks)) {
		entries = append(entries, formatList(key, remedy.ForForks[key]))
	}
	if remedy.formatNodeAccess() != "" {
		sentences = append(sentences, "A fork's pull request must not reach the node or the agent, so remove this setting from the step")
	} else if len(entries) > 0 {
		sentences = append(sentences, fmt.Sprintf("To allow this for anyone who can open a pull request, the cluster's operator adds `%s`",
			formatForkGrant(job, strings.Join(entries, ", "))))
	}
	return strings.Join(sentences, ". ")
}

func formatForkGrant(job *api.Job, allow string) string {
	if job.Pipeline == "" {
		return formatGrant("forks", "*", true, allow)
	}
	return formatGrant(job.Pipeline+"-forks", job.Pipeline, true, allow)
}

func formatGrant(name, pipeline string, forks bool, allow string) string {
	to := strconv.Quote(pipeline)
	if forks {
		to = fmt.Sprintf("{pipeline: %s, forks: true}", to)
	}
	return fmt.Sprintf("policy: {grants: [{name: %q, to: [%s], allow: {%s}}]}", name, to, allow)
}

// formatNodeAccess returns the entries of an allow key for all fields but ForForks.
func (r Remedy) formatNodeAccess() string {
	var entries []string
	if r.Privileged {
		entries = append(entries, "pod-security: "+privileged)
	}
	if len(r.HostPaths) > 0 {
		entries = append(entries, formatList(string(hostPaths), r.HostPaths))
	}
	if r.AgentChanges {
		entries = append(entries, "agent-changes: true")
	}
	return strings.Join(entries, ", ")
}

func formatList(key string, values []string) string {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	for i, value := range values {
		values[i] = strconv.Quote(value)
	}
	return key + ": [" + strings.Join(values, ", ") + "]"
}

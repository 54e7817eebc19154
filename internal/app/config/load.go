// Package config reads the controller's configuration from its file, the
// environment and flags.
package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Override is the value of one key from outside the file.
type Override struct {
	Key, Value string
	Origin     string // the env variable or flag, for messages
}

// document is everything that a config file may hold.
type document struct {
	api.Config
	retired

	WorkspaceVolumeAlias *corev1.Volume `json:"workspaceVolume" doc:"The same as workspace-volume, as the chart of agent-stack-k8s spells it."`
}

// Load returns the defaults, changed by the file at path, if there is one, and
// then by each override. The file may be the chart's values. The error lists
// every problem. The warnings are for settings that are accepted but have no effect.
func Load(path string, overrides ...Override) (cfg api.Config, warnings []string, err error) {
	doc := document{Config: api.DefaultConfig()}
	var problems decode.Problems
	if path != "" {
		root, err := parseFile(path)
		if err != nil {
			return api.Config{}, nil, fmt.Errorf("reading config: %w", err)
		}
		root, problems = withinValues(root)
		problems = located(append(problems, decode.Into(&doc, root, "")...), path)
	}
	for _, o := range overrides {
		root := decode.Mapping()
		decode.Set(root, o.Key, o.Value)
		problems = append(problems, located(decode.Into(&doc, root, ""), o.Origin)...)
	}
	if doc.WorkspaceVolume == nil {
		doc.WorkspaceVolume = doc.WorkspaceVolumeAlias
	}
	trimSpace(&doc.Config)

	problems = append(problems, validate(&doc.Config)...)
	if len(problems) > 0 {
		return api.Config{}, nil, fmt.Errorf("invalid config: %w", problems)
	}
	return doc.Config, slices.Concat(doc.warnings(), cacheWarnings(&doc.Config), usageWarnings(&doc.Config)), nil
}

// trimSpace mends the values that Buildkite compares, where a stray space would only show as jobs that never come.
func trimSpace(cfg *api.Config) {
	for _, text := range []*string{&cfg.AgentToken, &cfg.BuildkiteToken, &cfg.Org, &cfg.ClusterUUID, &cfg.Queue} {
		*text = strings.TrimSpace(*text)
	}
	trimTags(cfg.Tags)
	for i, queue := range cfg.Queues {
		cfg.Queues[i].Name = strings.TrimSpace(queue.Name)
		trimTags(queue.Tags)
	}
	var patterns []api.JobPattern
	for _, tenant := range cfg.Tenants {
		patterns = append(patterns, tenant.Match...)
	}
	for _, check := range cfg.AdmissionChecks {
		patterns = append(patterns, check.Match...)
	}
	for _, restriction := range cfg.Policy.Restrictions {
		patterns = append(patterns, restriction.Match...)
	}
	for _, pattern := range patterns {
		trimTags(pattern.Tags)
	}
}

func parseFile(path string) (*yaml.Node, error) {
	data, err := decode.ReadFile(path)
	if err != nil {
		return nil, err
	}
	root, err := decode.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return root, nil
}

// located adds to each problem where its value came from.
func located(problems decode.Problems, origin string) decode.Problems {
	for i, p := range problems {
		where := origin
		if p.Line > 0 {
			where = fmt.Sprintf("%s:%d", origin, p.Line)
		}
		problems[i].Message = fmt.Sprintf("%s (%s)", p.Message, where)
	}
	return problems
}

// FileType is the struct that a config file is read into.
func FileType() reflect.Type { return reflect.TypeFor[document]() }

func keys() []decode.Field {
	return decode.Fields(FileType())
}

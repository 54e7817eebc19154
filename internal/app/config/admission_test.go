package config

import (
	"strings"
	"testing"
)

func TestAdmissionMistakes(t *testing.T) {
	for file, want := range map[string]string{
		`tenants: [{name: a}]`:                                              "tenants[0].match: this tenant would get no jobs",
		`tenants: [{match: [a]}]`:                                           "tenants[0].name: it needs a name",
		`tenants: [{name: a, match: [a]}, {name: a, match: [b]}]`:           `tenants[1].name: "a" is listed twice`,
		`tenants: [{name: default, match: [a]}]`:                            "remove match, or rename it",
		`tenants: [{name: a, match: [{}]}]`:                                 "tenants[0].match[0]: it is empty",
		`tenants: [{name: default, weight: 0}]`:                             "tenants[0].weight: expected at least 1",
		`tenants: [{name: default, quota: {gpu: 1}}]`:                       "tenants[0].quota.gpu: no pod requests this",
		`tenants: [{name: default, quota: {requests.cpu: 1}}]`:              "no pod requests this",
		`tenants: [{name: default, quota: {cpu: -1}}]`:                      "expected 0 or more",
		`tenants: [{name: default, quota: {cpu: lots}}]`:                    "tenants[0].quota.cpu",
		`tenants: [{name: default, quota: {cpu: 1}, lend-limit: {cpu: 1}}]`: "tenants[0].lend-limit: quota is lent only within a cohort",
		`tenants: [{name: default, cohort: c, borrow-limit: {cpu: 1}}]`: "tenants[0].borrow-limit.cpu: " +
			"the tenant's quota does not limit cpu",
		`{fair-share: pipeline, tenants: [{name: default, cohort: c}]}`:              "tenants[0].cohort: with fair-share",
		`tenants: [{name: default, cohort: c, quota: {cpu: 1}}, {cohort: c}]`:        "tenants[1].quota: others in cohort",
		`flavors: [{name: spot, node-selector: {"a b": c}}]`:                         "flavors[0].node-selector.a b",
		`admission-checks: [{name: freeze}]`:                                         "admission-checks[0].url: a check needs a URL",
		`priority-classes: [{name: a}, {name: b}]`:                                   "priority-classes[1].min-priority",
		`priority-classes: [{name: CI_High}]`:                                        "cannot be a class's name",
		`tenants: [{name: default, quota: {memory: 512m}}]`:                          "give it a unit",
		`tenants: [{name: a, match: ["*"]}, {name: b, match: [b]}]`:                  "tenants[1].match: tenant a comes first",
		`policy: {allow: {secrets: null}}`:                                           "write [] to allow nothing",
		`policy: {allow: {images: [docker.io/alpine]}}`:                              "policy.allow.images[0]",
		`policy: {allow: {volume-types: [hostpath]}}`:                                `the nearest is "hostPath"`,
		`policy: {grants: [{name: a, to: [{pipeline: a, branch: b, forks: true}]}]}`: "a fork can give its branch any name",
		`default-charge: {nvidia.com/gpu: 1}`:                                        "default-charge.nvidia.com/gpu: a pod cannot use this",
		`default-charge: {memory: 512m}`:                                             "default-charge.memory: 512m is less than a mebibyte",
		`capacity-gate: {memory: 512m}`:                                              "capacity-gate.memory: 512m is less than a mebibyte",
		`capacity-gate: {cpu: -1}`:                                                   "capacity-gate.cpu: expected 0 or more",
		`capacity-gate: {cpu: many}`:                                                 "capacity-gate.cpu",
		`capacity-gate: {node-selector: {pool: "a b"}}`:                              "capacity-gate.node-selector.pool",
		`preemption: [reclaim]`:                                                      "set cohort, or remove reclaim",
		`preemption: [always]`:                                                       "preemption[0]: expected one of",
	} {
		if _, _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestUsageKeys(t *testing.T) {
	for file, want := range map[string]string{
		"right-size: apply": "<nil> []",
		"{right-size: {mode: off}, prices: {cpu: 4e-02, memory: .005}}": "<nil> []",
		"right-size: {mode: on}":                     "right-size.mode: expected one of off, apply",
		"{right-size: apply, measure-usage: false}":  "right-size.mode: it learns from what is measured",
		"right-size: {max: {memory: 64}}":            "right-size.max.memory: 64 is less than a mebibyte",
		"right-size: {max: {cpu: 0}}":                "right-size.max.cpu: no container can run in 0",
		"right-size: {max: {nvidia.com/gpu: 1}}":     "only cpu and memory are sized",
		"prices: {cores: 1}":                         "prices.cores: no pod requests this",
		"prices: {memory: 1Gi}":                      "prices.memory: 1Gi is a size",
		"flavors: [{name: spot, prices: {cpu: -1}}]": "flavors[0].prices.cpu: expected 0 or more",
		"retry-on: [OutOfMemory]":                    "the retry gets no more memory",
	} {
		_, warnings, err := load(t, file)
		if got := fmt.Sprint(err, " ", warnings); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", file, got, want)
		}
	}
}

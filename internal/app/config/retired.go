package config

import (
	"fmt"
	"reflect"
)

// retired holds the keys of agent-stack-k8s that Slipway accepts and has no use
// for. The retired tag says why.
type retired struct {
	EnableQueuePause                  *bool   `json:"enable-queue-pause" retired:"a paused queue is always honoured"`
	QueryResetInterval                *string `json:"query-reset-interval" retired:"every sweep of the queue starts at its first page"`
	StaleJobDataTimeout               *string `json:"stale-job-data-timeout" retired:"each job is checked with Buildkite just before its Job is created"`
	SkipImageCheckContainers          *bool   `json:"skip-image-check-containers" retired:"pods have no imagecheck containers; to go on using images that a node has, set default-image-pull-policy: IfNotPresent"`
	ImageCheckContainerCPULimit       *string `json:"image-check-container-cpu-limit" retired:"pods have no imagecheck containers"`
	ImageCheckContainerMemoryLimit    *string `json:"image-check-container-memory-limit" retired:"pods have no imagecheck containers"`
	ExperimentalJobReservationSupport *bool   `json:"experimental-job-reservation-support" retired:"jobs are always reserved on the Stacks API"`
	ExperimentalStacksAPISupport      *bool   `json:"experimental-stacks-api-support" retired:"set source: stacks to force the Stacks API"`
	IntegrationTestBuildkiteToken     *string `json:"integration-test-buildkite-token" retired:"only the tests of agent-stack-k8s read it"`
}

func (d document) warnings() []string {
	var warnings []string
	for _, key := range keys() {
		value := reflect.ValueOf(d).FieldByIndex(key.Index)
		if why := key.Tag.Get("retired"); why != "" && !value.IsNil() {
			warnings = append(warnings, fmt.Sprintf("%s has no effect and can be removed: %s", key.Key, why))
		}
	}
	return warnings
}

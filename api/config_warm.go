package api

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// WarmPods asks for pods of one shape to be started before their jobs come.
type WarmPods struct {
	Name          string          `json:"name" doc:"Name of the shape in logs and metrics. Unset means default."`
	Count         int             `json:"count" min:"0" max:"1000" doc:"Pods to keep parked."`
	Queue         string          `json:"queue" doc:"Queue whose jobs get these pods. Unset means any that is served."`
	ResourceClass string          `json:"resource-class" doc:"Resource class of the pods. Unset means the example step's, or the default."`
	Step          json.RawMessage `json:"step" doc:"Example step, as a pipeline has it. Its image, agents and kubernetes plugin shape the pods. Unset means a step with only a command."`
	IdleAfter     time.Duration   `json:"idle-after" min:"0" doc:"Keep none after this long without a job of the shape, until the next. Unset means never."`
	MaxAge        time.Duration   `json:"max-age" min:"0" doc:"Replace a pod at this age, so that a tag that was pushed again is picked up. Unset means 1h."`
}

// WarmBudget is what pods of learned shapes may hold while they wait for jobs.
type WarmBudget struct {
	Pods   *int               `json:"pods" min:"0" max:"1000" doc:"Most pods to keep parked. Unset means any number."`
	CPU    *resource.Quantity `json:"cpu" doc:"Most that they may request together. Unset means any amount."`
	Memory *resource.Quantity `json:"memory" doc:"The same for memory."`
}

// HasWarmPods reports whether any pods are to be started before their jobs come.
func (c *Config) HasWarmPods() bool { return len(c.WarmPods) > 0 || c.WarmBudget != nil }

// WarmRegistry is an image registry to which the controller may send requests.
type WarmRegistry struct {
	Host   string `json:"host" doc:"Host as image names have it, with any port, such as docker.io."`
	Mirror string `json:"mirror" doc:"URL to query instead of https://HOST, such as the mirror that the nodes pull from."`
}

var defaultWarmRegistries = []WarmRegistry{
	{Host: "docker.io"}, {Host: "ghcr.io"}, {Host: "quay.io"}, {Host: "gcr.io"},
	{Host: "mcr.microsoft.com"}, {Host: "public.ecr.aws"}, {Host: "registry.k8s.io"},
}

// FindWarmRegistry returns the entry of warm-registries for host, or the default one if that key is unset.
func (c *Config) FindWarmRegistry(host string) (_ WarmRegistry, isListed bool) {
	registries := c.WarmRegistries
	if registries == nil {
		registries = defaultWarmRegistries
	}
	if i := slices.IndexFunc(registries, func(r WarmRegistry) bool { return r.Host == host }); i >= 0 {
		return registries[i], true
	}
	return WarmRegistry{}, false
}

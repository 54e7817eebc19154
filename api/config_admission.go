package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// JobPattern matches the jobs that meet all of its fields. In each, * stands for any text.
type JobPattern struct {
	Pipeline string   `json:"pipeline" shorthand:"true" doc:"Pattern of the pipeline's slug."`
	Branch   string   `json:"branch" doc:"Pattern of the build's branch."`
	Queue    string   `json:"queue" doc:"Pattern of the queue's key."`
	Tags     []string `json:"tags" doc:"Patterns of key=value, each of which one of the job's tags must match."`
}

// Tenant is a group of jobs that shares the cluster with others.
type Tenant struct {
	Name        string              `json:"name" doc:"Name on build pages and in metrics. The tenant named default gets the jobs that no other matches."`
	Match       []JobPattern        `json:"match" doc:"Its jobs: those that meet any of these. An item can be just a pipeline's pattern."`
	Weight      int                 `json:"weight" min:"1" max:"1000000" doc:"Its share against other tenants'. Unset means 1."`
	MaxInFlight int                 `json:"max-in-flight" min:"0" doc:"Most of its jobs in flight, within the overall cap. 0 means no cap of its own."`
	Quota       corev1.ResourceList `json:"quota" doc:"Most that its jobs may request together, of any resource or of pods. One that is not named is not limited."`
	Cohort      string              `json:"cohort" doc:"Tenants of one cohort lend each other the quota that they do not need."`
	BorrowLimit corev1.ResourceList `json:"borrow-limit" doc:"Most that it may use beyond its quota. Unset means all that the cohort lends."`
	LendLimit   corev1.ResourceList `json:"lend-limit" doc:"Most of its quota that others may use. Unset means all."`
	Order       string              `json:"order" enum:"best-effort,strict" doc:"Whether its smaller jobs may pass one that lacks room. Unset means best-effort: they may, for backfill-time."`
	Preemptible bool                `json:"preemptible" doc:"Treat all of its steps as marked preemptible."`
	Stop        string              `json:"stop" enum:"hold,drain" doc:"With hold, none of its jobs start. With drain, those in flight are stopped too."`
}

// Flavor is a kind of node.
type Flavor struct {
	Name         string              `json:"name" doc:"Name on build pages and Jobs."`
	NodeSelector map[string]string   `json:"node-selector" doc:"Labels of its nodes, which its pods are given as a selector."`
	Tolerations  []corev1.Toleration `json:"tolerations" doc:"Tolerations that its pods are given."`
	Quota        corev1.ResourceList `json:"quota" doc:"Most that all jobs on it may request together. A resource that is not named is not limited."`
	Prices       corev1.ResourceList `json:"prices" doc:"Prices on its nodes, where they differ from those under the key prices."`
}

// CapacityGate is a pod that must fit on a node for each job that is admitted. The zero value turns the gate off.
type CapacityGate struct {
	CPU          *resource.Quantity `json:"cpu" doc:"CPU that must be free on one node."`
	Memory       *resource.Quantity `json:"memory" doc:"Memory that must be free on the same node."`
	NodeSelector map[string]string  `json:"node-selector" doc:"Labels of the nodes that count. Unset means all. It is not added to the job's pod."`
}

// IsEnabled reports whether any field is set.
func (g CapacityGate) IsEnabled() bool {
	return g.CPU != nil || g.Memory != nil || len(g.NodeSelector) > 0
}

// Requests returns those of CPU and Memory that are set.
func (g CapacityGate) Requests() corev1.ResourceList {
	requests := corev1.ResourceList{}
	if g.CPU != nil {
		requests[corev1.ResourceCPU] = *g.CPU
	}
	if g.Memory != nil {
		requests[corev1.ResourceMemory] = *g.Memory
	}
	return requests
}

// PriorityClass maps priorities on Buildkite to a class in Kubernetes.
type PriorityClass struct {
	Name        string `json:"name" doc:"Name of the class."`
	MinPriority int    `json:"min-priority" doc:"Least priority that gets it. A job gets the class with the highest that it reaches."`
}

// AdmissionCheck is an HTTP endpoint that answers ready, pending, retry or reject for a job.
type AdmissionCheck struct {
	Name      string        `json:"name" doc:"Name on build pages and in metrics."`
	URL       string        `json:"url" doc:"Where to POST the job."`
	Match     []JobPattern  `json:"match" doc:"Jobs to ask about: those that meet any of these. Unset means all."`
	Timeout   time.Duration `json:"timeout" min:"0" doc:"How long it has to answer. Unset means 5s."`
	OnFailure string        `json:"on-failure" enum:"pending,ready,reject" doc:"What to take as its answer when it gives none. Unset means pending."`
}

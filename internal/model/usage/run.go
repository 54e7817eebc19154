package usage

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Run is one attempt's use of the cluster.
type Run struct {
	Step
	Tenant string `json:"-"`
	Flavor string `json:"flavor,omitempty"`
	IsFork bool   `json:"-"`
	// At is when it was reported.
	At time.Time `json:"-"`
	// IsJob is false for a pod that never had its job, and for a parked one. They cost all the same.
	IsJob bool `json:"-"`
	// Saved is the wait that a warm pod spared it, or 0 if it had none.
	Saved time.Duration `json:"-"`
	// Seconds is how long its pod had a node.
	Seconds float64 `json:"seconds"`
	// Requests are those of its whole pod, and of its objects' pods.
	Requests   demand.Resources `json:"requests"`
	Containers []Container      `json:"containers"`
}

// Role is what a container is for. Only the checkout and the commands are measured.
type Role string

// The roles.
const (
	Checkout Role = "checkout"
	Command  Role = "command"
	Other    Role = "other"
)

// Container is one container's part in a run.
type Container struct {
	Name     string `json:"name"`
	Role     Role   `json:"role"`
	Requests Size   `json:"requests"`
	Limits   Size   `json:"limits"`
	Figures
	Passed      bool `json:"-"`
	OutOfMemory bool `json:"outOfMemory,omitempty"`
	// Declared is the digest of its resources before right-size, or empty.
	Declared string `json:"-"`
}

// clockSlack covers the whole seconds in which Kubernetes gives times.
const clockSlack = 2

// Measure describes a Job as of now. A container that has not ended has no figures.
func Measure(job kubejob.Observed, now time.Time) Run {
	run := Run{
		Pipeline: job.Job.Annotations[kubejob.PipelineAnnotation], Name: job.Metering.Step,
		Flavor: job.Flavor, IsFork: job.Metering.IsFork, At: cmp.Or(job.ReportedAt, now), Requests: demand.Resources{},
		Saved: job.Saved,
	}
	pod := job.Pod
	if pod == nil {
		return run
	}
	run.Requests = RequestsOf(pod)
	run.Requests.Add(job.Metering.Dependents, 1)
	run.Seconds = secondsOnNode(job, run.At)
	mostSeconds := run.Seconds + clockSlack
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		c := measureContainer(job, spec, mostSeconds)
		run.Containers = append(run.Containers, c)
		run.Seconds = max(run.Seconds, c.Seconds)
	}
	return run
}

// RequestsOf is what a pod takes of its node, with its sidecars and its overhead.
func RequestsOf(pod *corev1.Pod) demand.Resources {
	return demand.Amounts(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
}

// secondsOnNode leaves out the time for which a warm pod was parked.
func secondsOnNode(job kubejob.Observed, now time.Time) float64 {
	if job.Pod.Status.StartTime == nil {
		return 0
	}
	start := slices.MaxFunc([]time.Time{job.Pod.Status.StartTime.Time, job.ClaimedAt}, time.Time.Compare)
	end := cmp.Or(job.PodGoneAt, now)
	if agent := statusOf(job.Pod, kubejob.AgentContainer).State.Terminated; agent != nil {
		end = cmp.Or(agent.FinishedAt.Time, end)
	}
	return max(end.Sub(start).Seconds(), 0)
}

func measureContainer(job kubejob.Observed, spec corev1.Container, mostSeconds float64) Container {
	c := Container{Name: spec.Name, Role: Other, Requests: SizeOf(spec.Resources.Requests), Limits: SizeOf(spec.Resources.Limits)}
	if pod := job.Pod.Spec.Resources; pod != nil {
		shared := SizeOf(pod.Limits)
		c.Limits = Size{CPU: cmp.Or(c.Limits.CPU, shared.CPU), Memory: cmp.Or(c.Limits.Memory, shared.Memory)}
	}
	c.Declared = job.Metering.Declared[spec.Name]
	status := statusOf(job.Pod, spec.Name)
	exit := status.State.Terminated
	c.Passed = exit != nil && exit.ExitCode == 0
	c.OutOfMemory = ranOutOfMemory(exit) || ranOutOfMemory(status.LastTerminationState.Terminated)
	if !slices.Contains(job.Workers, spec.Name) {
		return c
	}

	c.Role = Command
	if spec.Name == kubejob.CheckoutContainer {
		c.Role = Checkout
	}
	if exit != nil {
		c.Figures = ParseSample(exit.Message, c.Limits, mostSeconds)
	}
	if c.OutOfMemory && c.Limits.Memory > 0 {
		c.PeakMemory = new(c.Limits.Memory) // the last of the climb falls between two samples
	}
	return c
}

// ranOutOfMemory is false for a command that passed though one of its processes was killed.
func ranOutOfMemory(exit *corev1.ContainerStateTerminated) bool {
	return exit != nil && exit.Reason == "OOMKilled" && exit.ExitCode != 0
}

func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if s.Name == container {
			return s
		}
	}
	return corev1.ContainerStatus{}
}

package api

// BatchQueue sends some jobs to a queue of the cluster's batch scheduler.
type BatchQueue struct {
	Name          string `json:"name" shorthand:"true" doc:"Name of the scheduler's queue. With no other key, it gets every job."`
	Queue         string `json:"queue" doc:"Pattern of the Buildkite queue whose jobs it gets."`
	Tenant        string `json:"tenant" doc:"Pattern of the tenant whose jobs it gets."`
	ResourceClass string `json:"resource-class" doc:"Pattern of the resource class whose jobs it gets."`
}

// Kueue is how jobs go through Kueue.
type Kueue struct {
	Queues          []BatchQueue    `json:"queues" doc:"LocalQueues. A job goes to the first that matches it, and with none does not go through Kueue."`
	PriorityClasses []PriorityClass `json:"priority-classes" doc:"WorkloadPriorityClasses, by their job's priority on Buildkite."`
}

// Volcano is how jobs go through Volcano.
type Volcano struct {
	Queues        []BatchQueue `json:"queues" doc:"Volcano's queues. A job goes to the first that matches it, and with none does not go through Volcano."`
	SchedulerName string       `json:"scheduler-name" doc:"Name under which Volcano's scheduler runs. Unset means volcano."`
}

package kubejob

// The labels by which NetworkPolicies select the pods of jobs and of their objects. A pod from before an upgrade has none of them, and
// so keeps its connections.
const (
	// NetworkGroupLabel has the chart's policy deny ingress. Its value is the same for pods that may connect to each other: a gang's
	// name, the UUID of a job with objects, or NoNetworkGroup.
	NetworkGroupLabel = Prefix + "network-group"
	NoNetworkGroup    = "none"

	// ForkLabel is "true" on the pods of a fork's pull request whose egress is restricted.
	ForkLabel = Prefix + "fork"
	// EgressLabel, with the value NoMetadata, has the chart's policy allow all egress except to metadata endpoints.
	EgressLabel = Prefix + "egress"
	NoMetadata  = "no-metadata"
)

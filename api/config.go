package api

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Config is the controller's configuration. Start from [DefaultConfig].
//
// Each key is defined here and nowhere else. Its flag, env variable, default,
// bounds, JSON schema and reference entry all come from its tags:
//
//	json      the key
//	doc       what it means
//	default   its value when not set
//	zero      "default" if zero or less also means the default
//	min, max  bounds of a number
//	enum      the values of a string
//	null      "refused" for a list of which empty and unset mean opposites
//	required  a string that cannot be empty
//	env       its env variable, if not the key in upper case
//	shorthand the key that a lone value stands for
//	patch     the kind of object, "pod" or "container", that a raw patch is for
type Config struct {
	AgentTokenSecret   string        `json:"agent-token-secret" default:"buildkite-agent-token" required:"true" doc:"Secret whose key BUILDKITE_AGENT_TOKEN holds the agent token. The controller reads it unless it is given the token, and so do pods that get no job token."`
	AgentToken         string        `json:"agent-token" env:"BUILDKITE_AGENT_TOKEN" doc:"Agent token for the controller's own calls."`
	AgentTokenFile     string        `json:"agent-token-file" doc:"File that holds the agent token for the controller's own calls, and is read again for a new one. It wins over agent-token."`
	Source             string        `json:"source" enum:"stacks,graphql" doc:"Buildkite API to take jobs from. Unset means GraphQL when org and buildkite-token are set and Buildkite accepts that token, otherwise Stacks."`
	Org                string        `json:"org" doc:"Organization slug, for GraphQL."`
	BuildkiteToken     string        `json:"buildkite-token" doc:"API access token, for GraphQL, retry-on and annotations with sidecars' logs."`
	BuildkiteTokenFile string        `json:"buildkite-token-file" doc:"File that holds the API access token, and is read again for a new one. If it exists, it wins over buildkite-token."`
	ClusterUUID        string        `json:"cluster-uuid" doc:"Buildkite cluster to serve, for GraphQL."`
	GraphQLEndpoint    string        `json:"graphql-endpoint" doc:"GraphQL URL, if not Buildkite's own."`
	HTTPTimeout        time.Duration `json:"http-timeout" default:"60s" zero:"default" doc:"Timeout of each request to Buildkite."`

	Namespace string        `json:"namespace" default:"default" required:"true" doc:"Namespace of the Jobs, the token's Secret and PodTemplates."`
	ID        string        `json:"id" env:"BUILDKITE_K8S_STACK_CONTROLLER_ID" doc:"This controller's identity. It labels its Jobs with it and minds no others."`
	Queue     string        `json:"queue" doc:"Queue to serve. It wins over a queue= tag. With neither, nor queues, the cluster's default queue is served."`
	Tags      []string      `json:"tags" doc:"key=value tags that jobs are matched against."`
	Queues    []QueueConfig `json:"queues" doc:"Queues to serve, beside the one that queue names. An item can be just the key."`

	PollInterval         time.Duration `json:"poll-interval" default:"0" zero:"default" doc:"Time between polls of Buildkite. The default is 200 ms while there has been work in the last 15 minutes and otherwise 1 s; on GraphQL, always 1 s."`
	PaginationPageSize   int           `json:"pagination-page-size" default:"1000" min:"1" max:"1000" doc:"Jobs per page, on the Stacks API."`
	PaginationDepthLimit int           `json:"pagination-depth-limit" default:"2" min:"1" max:"20" doc:"Pages per poll. A longer list is read over several polls."`
	GraphQLResultsLimit  int           `json:"graphql-results-limit" default:"100" min:"1" max:"500" doc:"Jobs per page, on GraphQL."`

	MaxInFlight              int `json:"max-in-flight" default:"25" min:"0" doc:"Most unfinished Jobs at once, pending ones included. 0 means no cap."`
	WorkQueueLimit           int `json:"work-queue-limit" default:"1000000" zero:"default" doc:"Most jobs kept waiting in memory. The lowest priorities beyond it stay in Buildkite until there is room."`
	JobCreationConcurrency   int `json:"job-creation-concurrency" default:"25" zero:"default" doc:"Jobs being created at once."`
	ReservationExpirySeconds int `json:"reservation-expiry-seconds" default:"120" zero:"default" max:"3600" doc:"Length of a job's reservation once its Job exists. It is renewed while the pod is on its way."`

	JobPrefix                            string        `json:"job-prefix" default:"buildkite-" required:"true" doc:"Start of each Job's name."`
	JobTTL                               time.Duration `json:"job-ttl" default:"10m" min:"0" doc:"How long a finished Job stays."`
	JobActiveDeadlineSeconds             int           `json:"job-active-deadline-seconds" default:"21600" min:"1" doc:"Deadline of a Job. A step with a longer timeout gets a longer one."`
	DefaultTerminationGracePeriodSeconds int           `json:"default-termination-grace-period-seconds" default:"60" min:"0" doc:"Grace period of a pod that sets none."`
	EnableCompletionWatcher              bool          `json:"enable-completion-watcher" default:"true" doc:"End containers that keep running after the agent has exited."`
	JobCancelCheckerPollInterval         time.Duration `json:"job-cancel-checker-poll-interval" default:"5s" zero:"default" doc:"How often Buildkite is asked about jobs whose agent has not started."`
	PodPendingTimeout                    time.Duration `json:"pod-pending-timeout" default:"15m" zero:"default" doc:"Longest that a pod may take to start."`
	ImagePullBackoffGracePeriod          time.Duration `json:"image-pull-backoff-grace-period" default:"30s" zero:"default" doc:"Patience with a container that cannot be pulled or created."`
	EmptyJobGracePeriod                  time.Duration `json:"empty-job-grace-period" default:"30s" min:"0" doc:"Patience with a Job whose pod is refused."`

	ImagePullRetryPeriod time.Duration  `json:"image-pull-retry-period" default:"5m" zero:"default" doc:"Patience with a pull error that can pass, such as a registry that is down or limiting."`
	MaxAttempts          int            `json:"max-attempts" default:"3" min:"1" max:"20" doc:"Most pods to try for a job, when each is lost to the platform before its agent has the job."`
	FailureLogLines      int            `json:"failure-log-lines" default:"20" min:"0" max:"100" doc:"Lines of a crashed container's or a sidecar's log to show on the build page. With 0, the controller reads no logs, nor the Secrets to mask in them."`
	MaxHold              time.Duration  `json:"max-hold" min:"0" doc:"Longest that a failed step may keep its pod with holdOnFailure. With 0, none may."`
	ExitStatuses         map[string]int `json:"exit-statuses" doc:"Exit status, by cause, of jobs that Slipway fails. Any other cause gives -1."`
	FinishOnTermination  bool           `json:"finish-on-termination" doc:"Let the job of a pod that is being terminated use the grace period to finish before it is cancelled."`
	RetryOn              []string       `json:"retry-on" enum:"Evicted,Preempted,PodDeleted,NodeRejected,NodeLost,AgentFailed,OutOfMemory" doc:"Causes for which Slipway retries on Buildkite a job that was already running. It needs buildkite-token."`
	RetryLimit           int            `json:"retry-limit" default:"2" min:"1" max:"10" doc:"A job that has been retried this often, by anyone, is not retried by retry-on."`

	SharedQueue              bool          `json:"shared-queue" doc:"Other Kubernetes clusters serve the same queues, so leave them what this one cannot run."`
	SharedQueueGiveBackAfter time.Duration `json:"shared-queue-give-back-after" default:"2m" zero:"default" doc:"On a shared queue, how long a pod may wait for a node, quota or admission before its job is given back, and how long this cluster then leaves it."`
	SharedQueueFailAfter     time.Duration `json:"shared-queue-fail-after" default:"15m" zero:"default" doc:"On a shared queue, how long other clusters get to take a job that this one cannot run."`

	Image                       string            `json:"image" default:"ghcr.io/buildkite/agent:4.25.0" required:"true" doc:"Image of agent, checkout, copy-agent and the default command container."`
	DefaultImagePullPolicy      corev1.PullPolicy `json:"default-image-pull-policy" enum:"Always,IfNotPresent,Never" doc:"Pull policy of containers that name none. Unset means IfNotPresent for a digest and Always for a tag."`
	DefaultImageCheckPullPolicy corev1.PullPolicy `json:"default-image-check-pull-policy" enum:"Always,IfNotPresent,Never" doc:"Pull policy of the first container to use each image, where it is stronger than default-image-pull-policy."`
	AlwaysCopyAgent             bool              `json:"always-copy-agent" doc:"Keep the copy-agent init container in every pod, for webhooks that inject containers which need the agent's binary early."`
	NamespaceAssignsUIDs        bool              `json:"namespace-assigns-uids" doc:"Choose no uid for a pod that must not be root, since the platform does. It is set at start if the namespace has OpenShift's uid range."`
	AgentEntrypoint             []string          `json:"agent-entrypoint" default:"buildkite-agent-entrypoint" doc:"Entrypoint of the agent's image, which agent and checkout run after their gate."`
	ExpandCommands              bool              `json:"expand-commands" doc:"Let Kubernetes turn $$ into $ and expand every $(NAME) in commands, as it did under agent-stack-k8s."`
	ProhibitKubernetesPlugin    bool              `json:"prohibit-kubernetes-plugin" doc:"Fail every job that has the kubernetes plugin."`
	AllowUnsafeCommandPatches   bool              `json:"allow-pod-spec-patch-unsafe-command-modification" doc:"Let patches change the commands of agent, checkout and copy-agent, and let pod-spec-patch change those of command containers."`
	PodSpecPatch                json.RawMessage   `json:"pod-spec-patch" patch:"pod" doc:"Strategic merge patch for every pod."`
	WorkspaceVolume             *corev1.Volume    `json:"workspace-volume" doc:"Volume to mount at /workspace in place of an emptyDir."`
	WorkspaceMountSubPathExpr   string            `json:"workspace-mount-sub-path-expr" doc:"subPathExpr of every /workspace mount, such as $(POD_NAME). POD_NAME is supplied; each container must define any other variable."`
	AdditionalRedactedVars      []string          `json:"additional-redacted-vars" doc:"More patterns of env names whose values the agent masks in the log."`
	DefaultMetadata             Metadata          `json:"default-metadata" doc:"Labels and annotations for every Job and pod."`
	AgentConfig                 AgentConfig       `json:"agent-config" doc:"Options of buildkite-agent."`
	DefaultCheckoutParams       CheckoutParams    `json:"default-checkout-params" doc:"Defaults for the checkout container."`
	DefaultCommandParams        CommandParams     `json:"default-command-params" doc:"Defaults for command containers."`
	DefaultCommandContainer     json.RawMessage   `json:"default-command-container" patch:"container" doc:"Defaults for every command container, whatever its name. The step's own values win."`
	DefaultSidecarParams        ContainerParams   `json:"default-sidecar-params" doc:"Defaults for the plugin's sidecars."`

	ResourceClasses          map[string]ResourceClass `json:"resource-classes" doc:"Classes that a step picks with the resource_class tag."`
	DefaultResourceClassName string                   `json:"default-resource-class-name" doc:"Class of jobs without a resource_class tag."`

	Tenants           []Tenant            `json:"tenants" doc:"Who shares the cluster. A job belongs to the first tenant that matches it, or else to the one named default."`
	DefaultCharge     corev1.ResourceList `json:"default-charge" doc:"What quotas and fair sharing charge a pod for the cpu, memory or ephemeral-storage that its step does not request. Unset means 1 of cpu and 1Gi of the others; 0 charges nothing."`
	FairShare         string              `json:"fair-share" enum:"pipeline" doc:"With pipeline, each pipeline that no tenant matches is a tenant of its own, with the settings of default."`
	FairShareHalfLife time.Duration       `json:"fair-share-half-life" default:"5m" zero:"default" doc:"Time in which what a tenant has used loses half of its weight."`
	BackfillTime      time.Duration       `json:"backfill-time" default:"5m" min:"0" doc:"How long smaller jobs may pass one that lacks room, before room is held for it."`
	BackfillDepth     int                 `json:"backfill-depth" default:"200" min:"0" doc:"Most jobs at the head of a tenant's line that can be passed while they lack room."`

	Flavors             []Flavor         `json:"flavors" doc:"Kinds of node, in the order in which they are tried."`
	PlacementTimeout    time.Duration    `json:"placement-timeout" default:"2m" zero:"default" doc:"With flavors, how long a pod may wait for a node before its job is tried again, on the next flavor."`
	Capacity            string           `json:"capacity" enum:"quotas,nodes" doc:"What of the cluster a job must fit before it is admitted: the namespace's ResourceQuotas, or those and the nodes."`
	PendingPodsPerShape int              `json:"pending-pods-per-shape" default:"10" min:"0" doc:"With capacity: nodes, how many pods of one size and placement may wait for a node, so that an autoscaler sees them."`
	CapacityGate        CapacityGate     `json:"capacity-gate" doc:"Admit a job only while a pod of this fixed size fits on a node, whatever the job requests."`
	PriorityClasses     []PriorityClass  `json:"priority-classes" doc:"PriorityClasses for pods that name none, by their job's priority on Buildkite."`
	Preemption          []string         `json:"preemption" enum:"reclaim,priority" doc:"What jobs may be stopped for: to take back lent quota, and for a job of higher priority in their tenant."`
	AdmissionChecks     []AdmissionCheck `json:"admission-checks" doc:"HTTP endpoints that must agree before a job starts."`

	Gangs            bool          `json:"gangs" doc:"Let steps have gang: true. It needs the Stacks API."`
	GangTimeout      time.Duration `json:"gang-timeout" default:"5m" zero:"default" doc:"How long a gang's jobs may take to become runnable, and then its pods to start."`
	AllowedResources []string      `json:"allowed-resources" enum:"ConfigMap,Secret,PersistentVolumeClaim,Service,Deployment,StatefulSet,JobSet" doc:"Kinds of object that a step may list under resources."`
	Kueue            Kueue         `json:"kueue" doc:"Jobs that go through Kueue."`
	Volcano          Volcano       `json:"volcano" doc:"Jobs that go through Volcano."`

	EnableJobAcquisitionTokens bool     `json:"enable-job-acquisition-tokens" default:"true" doc:"On the Stacks API, give each pod a token for its own job in place of the agent token."`
	Policy                     Policy   `json:"policy" doc:"What steps may ask for."`
	OwnRepositories            []string `json:"own-repositories" doc:"Patterns of host/path, such as github.com/acme/*. A pull request from any other repository is a fork's."`
	TokenSecrets               []string `json:"token-secrets" doc:"More Secrets that hold tokens, which no step may read: NAME for the keys BUILDKITE_AGENT_TOKEN and BUILDKITE_TOKEN, NAME/KEY for another key, NAME/* for all. The chart adds its own."`
	TokenConfigMaps            []string `json:"token-config-maps" doc:"ConfigMaps that can hold tokens, which no step may read. The chart adds the one with this config."`
	ControllerServiceAccount   string   `json:"controller-service-account" doc:"The controller's account, which no step may use. The chart sets it."`
	WarnOnSharedTokenSecret    bool     `json:"warn-on-shared-token-secret" doc:"Only warn a step that takes a whole Secret of tokens as its env, as with gitEnvFrom. The tokens' variables are empty."`
	IsolateIngress             bool     `json:"isolate-ingress" default:"true" doc:"Label jobs' pods for the chart's NetworkPolicy that denies ingress, and give each gang or job with objects one that allows its own pods. The chart sets it from networkPolicy.ingress."`
	RestrictForkEgress         bool     `json:"restrict-fork-egress" doc:"Label forks' pods for the chart's NetworkPolicy that blocks metadata endpoints, unless another egress policy selects them. The chart sets it from networkPolicy.egress."`

	WarmBudget *WarmBudget `json:"warm-budget" doc:"Learn which pods jobs will want, and start those beforehand, within these limits."`
	WarmPods   []WarmPods  `json:"warm-pods" doc:"Shapes of pod to start before their jobs come."`

	WarmRegistries []WarmRegistry `json:"warm-registries" doc:"Registries that the controller may query to verify a warm pod's tags. Unset means docker.io, ghcr.io, quay.io, gcr.io, mcr.microsoft.com, public.ecr.aws and registry.k8s.io."`
	Caches         *Caches        `json:"caches" doc:"Volumes that keep steps' caches and git mirrors between jobs. Unset means none."`

	MeasureUsage bool                `json:"measure-usage" default:"true" doc:"Measure what each job uses, say so on its page, and keep 30 days of history in Leases."`
	Prices       corev1.ResourceList `json:"prices" doc:"Price of an hour of one core, of one GiB of memory or ephemeral-storage, or of one unit of any other resource."`
	RightSize    RightSize           `json:"right-size" doc:"Setting steps' requests from what they have used."`

	LeaderElection               bool          `json:"leader-election" default:"true" doc:"Dispatch only while holding a Lease, so that several replicas can run."`
	LeaderElectionLeaseDuration  time.Duration `json:"leader-election-lease-duration" default:"10s" min:"2s" doc:"How long standbys wait for a silent leader, in whole seconds. A leader writes only for two thirds of it after each renewal."`
	LeaderElectionServiceAccount string        `json:"leader-election-service-account" doc:"Service account in namespace to impersonate for the Lease, so that the API server queues renewals apart from other calls. It need not exist. The chart sets it."`

	K8sClientRateLimiterQPS   int `json:"k8s-client-rate-limiter-qps" default:"200" zero:"default" doc:"Requests per second to the Kubernetes API."`
	K8sClientRateLimiterBurst int `json:"k8s-client-rate-limiter-burst" default:"400" zero:"default" doc:"Burst of requests to the Kubernetes API."`

	HealthPort      int    `json:"health-port" min:"0" max:"65535" doc:"Port that serves /healthz and /readyz on all interfaces. 0 means off. It may be the metrics port."`
	StatusPort      int    `json:"status-port" min:"0" max:"65535" doc:"Port that serves the status page and its API, to those who may get the Lease ID-status. 0 means off. The chart sets 8082."`
	StatusHost      string `json:"status-host" doc:"Address at which other replicas reach this one's status-port. The chart sets the pod's. With a loopback address, the status is served only there, and to anyone."`
	PrometheusPort  int    `json:"prometheus-port" min:"0" max:"65535" doc:"Port that serves /metrics on all interfaces. 0 means off."`
	ProfilerAddress string `json:"profiler-address" doc:"host:port that serves Go's pprof. It may share the metrics port."`
	LogLevel        string `json:"log-level" default:"info" enum:"debug,info,warn,error" doc:"Least level to log."`
	Debug           bool   `json:"debug" doc:"Log at debug level, whatever log-level says."`
	LogFormat       string `json:"log-format" default:"logfmt" enum:"logfmt,json" doc:"Format of the log, which goes to standard output."`
	NoColor         bool   `json:"no-color" doc:"Do not colour the log. Colour is also off when the output is not a terminal."`
	LogHTTPPayloads bool   `json:"log-http-payloads" doc:"Log the bodies of Buildkite requests and replies at debug level, with secrets removed."`
}

// DefaultConfig returns the configuration of a controller that was given none.
func DefaultConfig() Config {
	var cfg Config
	decode.SetDefaults(&cfg)
	return cfg
}

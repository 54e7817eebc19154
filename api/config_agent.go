package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// AgentConfig holds options of buildkite-agent. A key with an agent tag becomes
// that env variable on the agent container, and only when it is set.
type AgentConfig struct {
	Endpoint                    string         `json:"endpoint" agent:"BUILDKITE_AGENT_ENDPOINT" doc:"Agent API URL, for the controller too."`
	NoHTTP2                     *bool          `json:"no-http2" agent:"BUILDKITE_NO_HTTP2" doc:"Keep the agent to HTTP/1.1."`
	Experiments                 []string       `json:"experiment" agent:"BUILDKITE_AGENT_EXPERIMENT" doc:"Agent experiments to switch on."`
	Shell                       string         `json:"shell" agent:"BUILDKITE_SHELL" doc:"Shell that runs commands. Unset means /bin/sh -ec."`
	NoColor                     *bool          `json:"no-color" agent:"BUILDKITE_AGENT_NO_COLOR" doc:"Do not colour the agent's own log."`
	StrictSingleHooks           *bool          `json:"strict-single-hooks" agent:"BUILDKITE_STRICT_SINGLE_HOOKS" doc:"Allow only one checkout hook and one command hook."`
	NoMultipartArtifactUpload   *bool          `json:"no-multipart-artifact-upload" agent:"BUILDKITE_NO_MULTIPART_ARTIFACT_UPLOAD" doc:"Upload each artifact in one piece."`
	TraceContextEncoding        string         `json:"trace-context-encoding" agent:"BUILDKITE_TRACE_CONTEXT_ENCODING" doc:"Encoding of the trace context."`
	OpenTelemetryTracing        *bool          `json:"opentelemetry-tracing" doc:"Trace jobs with OpenTelemetry."`
	TelemetryServiceName        string         `json:"telemetry-service-name" doc:"Service name in traces."`
	TracingBackend              string         `json:"tracing-backend" doc:"Agent v3's spelling: opentelemetry is the same as opentelemetry-tracing. Only v3 has datadog."`
	TracingServiceName          string         `json:"tracing-service-name" doc:"Agent v3's spelling of telemetry-service-name."`
	TracingPropagateTraceparent *bool          `json:"tracing-propagate-traceparent" agent:"BUILDKITE_TRACING_PROPAGATE_TRACEPARENT" doc:"Continue Buildkite's trace."`
	DisableWarningsFor          []string       `json:"disable-warnings-for" agent:"BUILDKITE_AGENT_DISABLE_WARNINGS_FOR" doc:"Agent warnings to silence."`
	DebugSigning                *bool          `json:"debug-signing" agent:"BUILDKITE_AGENT_DEBUG_SIGNING" doc:"Log what is signed and verified. It can show secrets."`
	GitSkipFetchExistingCommits *bool          `json:"git-skip-fetch-existing-commits" agent:"BUILDKITE_GIT_SKIP_FETCH_EXISTING_COMMITS" doc:"Do not fetch a commit that is already there."`
	ContainerStartTimeout       *time.Duration `json:"container-start-timeout" agent:"BUILDKITE_KUBERNETES_CONTAINER_START_TIMEOUT" doc:"How long the agent waits for checkout and command containers to connect."`
	NoPTY                       *bool          `json:"no-pty" agent:"BUILDKITE_NO_PTY" doc:"Run commands without a terminal."`
	NoCommandEval               *bool          `json:"no-command-eval" agent:"BUILDKITE_NO_COMMAND_EVAL" doc:"Run only scripts from the repository."`
	NoLocalHooks                *bool          `json:"no-local-hooks" agent:"BUILDKITE_NO_LOCAL_HOOKS" doc:"Refuse the repository's hooks."`
	NoPlugins                   *bool          `json:"no-plugins" agent:"BUILDKITE_NO_PLUGINS" doc:"Refuse plugins."`
	PluginValidation            *bool          `json:"plugin-validation" doc:"Check plugins' settings against their schemas."`

	HooksPath            string           `json:"hooks-path" doc:"Directory of agent hooks. Unset means /workspace/hooks, or /buildkite/hooks where steps are kept out of the agent's container."`
	HooksVolume          *corev1.Volume   `json:"hooksVolume" doc:"Volume to mount at hooks-path."`
	PluginsPath          string           `json:"plugins-path" doc:"Directory that plugins are cloned into. Unset means /workspace/plugins."`
	PluginsVolume        *corev1.Volume   `json:"pluginsVolume" doc:"Volume to mount at plugins-path."`
	AdditionalHooksPaths []string         `json:"additional-hooks-paths" doc:"More hook directories, which the images already hold."`
	AdditionalHooks      []AdditionalHook `json:"additional-hooks" doc:"More hook directories, each with the volume to mount there."`

	SigningJWKSFile             string         `json:"signing-jwks-file" doc:"Key set that signs pipeline uploads. With a volume, a relative path lies under /buildkite/signing-jwks and unset means key."`
	SigningJWKSKeyID            string         `json:"signing-jwks-key-id" agent:"BUILDKITE_AGENT_SIGNING_JWKS_KEY_ID" doc:"Key in that set to sign with."`
	SigningJWKSVolume           *corev1.Volume `json:"signingJWKSVolume" doc:"Volume that holds the signing keys."`
	SigningAWSKMSKey            string         `json:"signing-aws-kms-key" agent:"BUILDKITE_AGENT_SIGNING_AWS_KMS_KEY" doc:"Key in AWS KMS that signs pipeline uploads and verifies jobs."`
	SigningGCPKMSKey            string         `json:"signing-gcp-kms-key" agent:"BUILDKITE_AGENT_SIGNING_GCP_KMS_KEY" doc:"Key in GCP KMS that signs pipeline uploads and verifies jobs."`
	VerificationJWKSFile        string         `json:"verification-jwks-file" doc:"Key set that verifies jobs. With a volume, a relative path lies under /buildkite/verification-jwks and unset means key."`
	VerificationJWKSVolume      *corev1.Volume `json:"verificationJWKSVolume" doc:"Volume that holds the verification keys."`
	VerificationFailureBehavior string         `json:"verification-failure-behavior" enum:"block,warn" agent:"BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR" doc:"What to do with a job whose signature is missing or bad. Unset means block, or warn if agent-config is given and the agent has no means of verifying."`
}

// AdditionalHook is a directory of agent hooks and the volume that provides it.
type AdditionalHook struct {
	Path   string         `json:"path" doc:"Where to mount the volume."`
	Volume *corev1.Volume `json:"volume" doc:"Volume that holds the hooks."`
}

package render

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

// redactedVars are the agent's own defaults, which setting the variable replaces.
var redactedVars = []string{
	"*_PASSWORD", "*_SECRET", "*_TOKEN", "*_PRIVATE_KEY", "*_SSH_KEY",
	"*_ACCESS_KEY", "*_SECRET_KEY", "*_CONNECTION_STRING", "*_API_KEY",
}

const workspaceHooksPath = workspacePath + "/hooks"

// hooksPath is where hooks are mounted. For a protected agent that is outside the workspace, because any container can write there,
// and the agent runs some hooks before it has checked a signature.
func (d *draft) hooksPath() string {
	if policy.ProtectsAgent(d.Config, d.agentPrivilege) {
		return cmp.Or(d.Config.AgentConfig.HooksPath, "/buildkite/hooks")
	}
	return cmp.Or(d.Config.AgentConfig.HooksPath, workspaceHooksPath)
}

func (d *draft) pluginsPath() string {
	return cmp.Or(d.Config.AgentConfig.PluginsPath, workspacePath+"/plugins")
}

func (d *draft) signingKeys() string {
	return keyFile(d.Config.AgentConfig.SigningJWKSFile, d.Config.AgentConfig.SigningJWKSVolume, "/buildkite/signing-jwks")
}

func (d *draft) verificationKeys() string {
	return keyFile(d.Config.AgentConfig.VerificationJWKSFile, d.Config.AgentConfig.VerificationJWKSVolume, "/buildkite/verification-jwks")
}

// keyFile is the path of a key set. Its volume, if any, is mounted at its directory.
func keyFile(file string, volume *corev1.Volume, dir string) string {
	if volume == nil || path.IsAbs(file) {
		return file
	}
	return path.Join(dir, cmp.Or(file, "key"))
}

// keyMount is where the volume of a key set goes.
func keyMount(configured, file string) corev1.VolumeMount {
	if path.IsAbs(configured) {
		return corev1.VolumeMount{MountPath: path.Dir(file)}
	}
	return corev1.VolumeMount{MountPath: strings.TrimSuffix(file, "/"+path.Clean(cmp.Or(configured, "key")))}
}

func (d *draft) mountAgentVolumes() {
	cfg := d.Config.AgentConfig
	everyone := append(d.workers(), kubejob.AgentContainer)
	d.share(cfg.HooksVolume, corev1.VolumeMount{MountPath: d.hooksPath()}, everyone...)
	d.share(cfg.PluginsVolume, corev1.VolumeMount{MountPath: d.pluginsPath()}, everyone...)
	for _, hook := range cfg.AdditionalHooks {
		d.share(hook.Volume, corev1.VolumeMount{MountPath: hook.Path}, everyone...)
	}
	// The agent checks the signing keys at start, and commands use them.
	d.share(cfg.SigningJWKSVolume, keyMount(cfg.SigningJWKSFile, d.signingKeys()), append(d.commandNames(), kubejob.AgentContainer)...)
	d.share(cfg.VerificationJWKSVolume, keyMount(cfg.VerificationJWKSFile, d.verificationKeys()), kubejob.AgentContainer)
}

// deriveEnv tells the agent and its workers how to find each other. A variable
// that a user set stays, unless it is a count or an id.
func (d *draft) deriveEnv() {
	workers := d.workers()
	for id, name := range workers {
		c, phases := d.container(name), "plugin,command"
		switch {
		case name == kubejob.CheckoutContainer:
			phases = "plugin,checkout"
		case c == d.checkout():
			phases = "plugin,checkout,command"
		}
		defaultEnv(c, envVar("BUILDKITE_BOOTSTRAP_PHASES", phases), socketsPath(name))
		setEnv(c, envVar("BUILDKITE_CONTAINER_ID", strconv.Itoa(id)))
	}

	agent := d.container(kubejob.AgentContainer)
	defaultEnv(agent, slices.Concat(d.agentOptions(), d.checkoutOptions(), d.agentDefaults())...)
	setEnv(agent, envVar("BUILDKITE_CONTAINER_COUNT", strconv.Itoa(len(workers))))
}

func socketsPath(container string) corev1.EnvVar {
	// The worker adds about 25 bytes, and Linux allows a socket's path 108.
	return envVar("BUILDKITE_SOCKETS_PATH", path.Join(workspacePath, "sockets", container))
}

const openTelemetry = "opentelemetry"

// agentOptions are the variables that agent-config asks for.
func (d *draft) agentOptions() []corev1.EnvVar {
	cfg := d.Config.AgentConfig
	env := taggedEnv(cfg)
	add := func(name, value string) {
		if value != "" {
			env = append(env, envVar(name, value))
		}
	}
	if cfg.PluginValidation != nil {
		add("BUILDKITE_NO_PLUGIN_VALIDATION", strconv.FormatBool(!*cfg.PluginValidation))
	}
	hookPaths := slices.Clone(cfg.AdditionalHooksPaths)
	for _, hook := range cfg.AdditionalHooks {
		hookPaths = append(hookPaths, hook.Path)
	}
	add("BUILDKITE_ADDITIONAL_HOOKS_PATHS", strings.Join(hookPaths, ","))
	add("BUILDKITE_AGENT_SIGNING_JWKS_FILE", d.signingKeys())
	add("BUILDKITE_AGENT_VERIFICATION_JWKS_FILE", d.verificationKeys())

	// Agent v3 reads the first of each pair, and v4 the second.
	backend := cfg.TracingBackend
	if cfg.OpenTelemetryTracing != nil && *cfg.OpenTelemetryTracing {
		backend = openTelemetry
	}
	add("BUILDKITE_TRACING_BACKEND", backend)
	if backend == openTelemetry {
		add("BUILDKITE_OPENTELEMETRY_TRACING", "true")
	}
	add("BUILDKITE_TRACING_SERVICE_NAME", cmp.Or(cfg.TelemetryServiceName, cfg.TracingServiceName))
	add("BUILDKITE_TELEMETRY_SERVICE_NAME", cmp.Or(cfg.TelemetryServiceName, cfg.TracingServiceName))

	// With no keys to verify against, the agent's default refuses every signed job.
	if !reflect.ValueOf(cfg).IsZero() && !d.mayVerify() {
		add("BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR", "warn")
	}
	return env
}

func (d *draft) agentDefaults() []corev1.EnvVar {
	return []corev1.EnvVar{
		envVar("BUILDKITE_KUBERNETES_EXEC", "true"),
		envVar(buildPathVar, buildPath),
		envVar("BUILDKITE_HOOKS_PATH", d.hooksPath()),
		envVar("BUILDKITE_PLUGINS_PATH", d.pluginsPath()),
		socketsPath(kubejob.AgentContainer),
		envVar("BUILDKITE_SHELL", "/bin/sh -ec"), // the agent's default is bash, which many images lack
		envVar("BUILDKITE_REDACTED_VARS", strings.Join(slices.Concat(redactedVars, d.Config.AdditionalRedactedVars), ",")),
		fieldVar("BUILDKITE_K8S_NODE", "spec.nodeName"),
		fieldVar("BUILDKITE_K8S_NAMESPACE", "metadata.namespace"),
		fieldVar("BUILDKITE_K8S_SERVICE_ACCOUNT", "spec.serviceAccountName"),
	}
}

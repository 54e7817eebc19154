package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/api"
)

// inherited lists the keys that some release of agent-stack-k8s took from the
// file, the environment and flags. They are written out, so that renaming one fails.
var inherited = []struct {
	key, env string
	// The default and two other values, as JSON. Retired keys have no default.
	fallback, one, other string
}{
	{"agent-token-secret", "AGENT_TOKEN_SECRET", `"buildkite-agent-token"`, `"a"`, `"b"`},
	{"namespace", "NAMESPACE", `"default"`, `"a"`, `"b"`},
	{"id", "BUILDKITE_K8S_STACK_CONTROLLER_ID", `""`, `"a"`, `"b"`},
	{"queue", "QUEUE", `""`, `"a"`, `"b"`},
	{"tags", "TAGS", `null`, `["a=1","b=2"]`, `["c=3"]`},
	{"image", "IMAGE", `"` + api.DefaultConfig().Image + `"`, `"a"`, `"b"`},
	{"job-prefix", "JOB_PREFIX", `"buildkite-"`, `"a"`, `"b"`},
	{"job-ttl", "JOB_TTL", `600000000000`, `1000000000`, `0`},
	{"job-active-deadline-seconds", "JOB_ACTIVE_DEADLINE_SECONDS", `21600`, `1`, `2`},
	{"default-termination-grace-period-seconds", "DEFAULT_TERMINATION_GRACE_PERIOD_SECONDS", `60`, `1`, `2`},
	{"max-in-flight", "MAX_IN_FLIGHT", `25`, `1`, `0`},
	{"job-creation-concurrency", "JOB_CREATION_CONCURRENCY", `25`, `1`, `2`},
	{"work-queue-limit", "WORK_QUEUE_LIMIT", `1000000`, `1`, `2`},
	{"poll-interval", "POLL_INTERVAL", `0`, `2000000000`, `3000000000`},
	{"pagination-page-size", "PAGINATION_PAGE_SIZE", `1000`, `1`, `2`},
	{"pagination-depth-limit", "PAGINATION_DEPTH_LIMIT", `2`, `1`, `20`},
	{"reservation-expiry-seconds", "RESERVATION_EXPIRY_SECONDS", `120`, `1`, `3600`}, // there, 900
	{"enable-completion-watcher", "ENABLE_COMPLETION_WATCHER", `true`, `false`, `true`},
	{"http-timeout", "HTTP_TIMEOUT", `60000000000`, `1000000000`, `2000000000`},
	{"k8s-client-rate-limiter-qps", "K8S_CLIENT_RATE_LIMITER_QPS", `200`, `1`, `2`},     // there, 10
	{"k8s-client-rate-limiter-burst", "K8S_CLIENT_RATE_LIMITER_BURST", `400`, `1`, `2`}, // there, 20
	{"image-pull-backoff-grace-period", "IMAGE_PULL_BACKOFF_GRACE_PERIOD", `30000000000`, `1000000000`, `2000000000`},
	{"pod-pending-timeout", "POD_PENDING_TIMEOUT", `900000000000`, `1000000000`, `2000000000`},
	{"empty-job-grace-period", "EMPTY_JOB_GRACE_PERIOD", `30000000000`, `1000000000`, `0`},
	{"job-cancel-checker-poll-interval", "JOB_CANCEL_CHECKER_POLL_INTERVAL", `5000000000`, `1000000000`, `2000000000`},
	{"default-image-pull-policy", "DEFAULT_IMAGE_PULL_POLICY", `""`, `"Always"`, `"Never"`},
	{"default-image-check-pull-policy", "DEFAULT_IMAGE_CHECK_PULL_POLICY", `""`, `"IfNotPresent"`, `"Never"`},
	{"prohibit-kubernetes-plugin", "PROHIBIT_KUBERNETES_PLUGIN", `false`, `true`, `false`},
	{"allow-pod-spec-patch-unsafe-command-modification", "ALLOW_POD_SPEC_PATCH_UNSAFE_COMMAND_MODIFICATION", `false`, `true`, `false`},
	{"prometheus-port", "PROMETHEUS_PORT", `0`, `65535`, `0`},
	{"profiler-address", "PROFILER_ADDRESS", `""`, `":6060"`, `"localhost:1"`},
	{"log-level", "LOG_LEVEL", `"info"`, `"warn"`, `"error"`},
	{"debug", "DEBUG", `false`, `true`, `false`},
	{"log-format", "LOG_FORMAT", `"logfmt"`, `"json"`, `"logfmt"`},
	{"no-color", "NO_COLOR", `false`, `true`, `false`},
	{"log-http-payloads", "LOG_HTTP_PAYLOADS", `false`, `true`, `false`},
	{"org", "ORG", `""`, `"a"`, `"b"`},
	{"buildkite-token", "BUILDKITE_TOKEN", `""`, `"a"`, `"b"`},
	{"cluster-uuid", "CLUSTER_UUID", `""`, `"a"`, `"b"`},
	{"graphql-endpoint", "GRAPHQL_ENDPOINT", `""`, `"https://a.example"`, `"https://b.example"`},
	{"graphql-results-limit", "GRAPHQL_RESULTS_LIMIT", `100`, `1`, `500`},

	{key: "query-reset-interval", env: "QUERY_RESET_INTERVAL", one: `"10s"`},
	{key: "enable-queue-pause", env: "ENABLE_QUEUE_PAUSE", one: `false`},
	{key: "skip-image-check-containers", env: "SKIP_IMAGE_CHECK_CONTAINERS", one: `true`},
	{key: "image-check-container-cpu-limit", env: "IMAGE_CHECK_CONTAINER_CPU_LIMIT", one: `"200m"`},
	{key: "image-check-container-memory-limit", env: "IMAGE_CHECK_CONTAINER_MEMORY_LIMIT", one: `"128Mi"`},
	{key: "integration-test-buildkite-token", env: "INTEGRATION_TEST_BUILDKITE_TOKEN", one: `"a"`},
	{key: "stale-job-data-timeout", env: "STALE_JOB_DATA_TIMEOUT", one: `"10s"`},
	{key: "experimental-job-reservation-support", env: "EXPERIMENTAL_JOB_RESERVATION_SUPPORT", one: `true`},
	{key: "experimental-stacks-api-support", env: "EXPERIMENTAL_STACKS_API_SUPPORT", one: `true`},
}

// sources gives one key a value, as JSON, in each source that it is not empty for.
type sources struct{ file, env, flag string }

// read returns the key's resulting value as JSON, and the warnings.
func (s sources) read(t *testing.T, key, env string) (string, []string) {
	t.Helper()
	typed := strings.NewReplacer(`"`, "", "[", "", "]", "").Replace
	var file string
	if s.file != "" {
		file = key + ": " + s.file
	}
	t.Setenv(env, typed(s.env))
	var flags []string
	if s.flag != "" {
		flags = append(flags, "--"+key+"="+typed(s.flag))
	}
	cfg, warnings, err := load(t, file, flags...)
	if err != nil {
		t.Fatalf("%+v: %v", s, err)
	}
	var values map[string]json.RawMessage
	data, _ := json.Marshal(cfg)
	if err := json.Unmarshal(data, &values); err != nil {
		t.Fatal(err)
	}
	return string(values[key]), warnings
}

func TestInheritedKeys(t *testing.T) {
	for _, k := range inherited {
		t.Run(k.key, func(t *testing.T) {
			if k.fallback == "" {
				for _, s := range []sources{{file: k.one}, {env: k.one}, {flag: k.one}} {
					if _, warnings := s.read(t, k.key, k.env); len(warnings) != 1 || !strings.HasPrefix(warnings[0], k.key+" has no effect") {
						t.Errorf("%+v warns of %q", s, warnings)
					}
				}
				return
			}
			for s, want := range map[sources]string{
				{}:                                       k.fallback,
				{file: "null"}:                           k.fallback,
				{file: k.one}:                            k.one,
				{env: k.one}:                             k.one,
				{flag: k.one}:                            k.one,
				{file: k.one, env: k.other}:              k.other,
				{file: k.one, env: k.one, flag: k.other}: k.other,
			} {
				if got, warnings := s.read(t, k.key, k.env); got != want || len(warnings) > 0 {
					t.Errorf("%+v gives %s and warns of %q, want %s", s, got, warnings, want)
				}
			}
		})
	}
}

func TestZeroMeansTheDefault(t *testing.T) {
	for _, key := range []string{
		"job-creation-concurrency", "work-queue-limit", "poll-interval", "reservation-expiry-seconds", "http-timeout",
		"image-pull-backoff-grace-period", "pod-pending-timeout", "job-cancel-checker-poll-interval",
	} {
		want, _ := sources{}.read(t, key, "UNUSED")
		for _, value := range []string{"0", "-1"} {
			if got, _ := (sources{file: value}).read(t, key, "UNUSED"); got != want {
				t.Errorf("%s: %s gives %s, want %s", key, value, got, want)
			}
		}
	}
}

func TestValuesThatStopTheStart(t *testing.T) {
	for _, file := range []string{
		`agent-token-secret: ""`, `namespace: ""`, `image: ""`, `job-prefix: ""`, `tags: [a]`,
		`job-active-deadline-seconds: 0`, `max-in-flight: -1`, `prometheus-port: 65536`, `reservation-expiry-seconds: 3601`,
		`pagination-page-size: 0`, `pagination-page-size: 1001`, `pagination-depth-limit: 0`, `pagination-depth-limit: 21`,
		`graphql-results-limit: 501`, `log-format: xml`, `default-image-pull-policy: Sometimes`, `profiler-address: "6060"`,
		`default-resource-class-name: undefined`, `default-command-params: {interposer: other}`,
		`agent-config: {additional-hooks: [{path: /a}]}`, `agent-config: {additional-hooks: [{volume: {name: a}}]}`,
		`agent-config: {additional-hooks: [{path: /a, volume: {emptyDir: {}}}]}`,
		`pod-spec-patch: {containers: [{name: container-0, command: [a]}]}`, `pod-spec-patch: {containers: [{name: agent, args: [a]}]}`,
		`pod-spec-patch: {containers: [{name: agent, image: Upper}]}`, `workspace-volume: {emptyDir: {deep: 1}}`,
	} {
		key, _, _ := strings.Cut(file, ":")
		if _, _, err := load(t, file); err == nil || !strings.Contains(err.Error(), "invalid config: "+key) {
			t.Errorf("%s gives %v", file, err)
		}
	}
}

// TestInheritedFileKeys reads each key that only the file can set, and finds it in the result.
func TestInheritedFileKeys(t *testing.T) {
	const (
		volume = `{"name":"v","emptyDir":{}}`
		params = `"envFrom":[{"secretRef":{"name":"s"}}] "extraVolumeMounts":[{"name":"v","mountPath":"/v"}]`
	)
	each := func(value, keys string) string {
		return `"` + strings.Join(strings.Fields(keys), `":`+value+` "`) + `":` + value + " "
	}
	for frame, entries := range map[string]string{
		`{%s}`: `"pod-spec-patch":{"hostNetwork":true} "workspace-mount-sub-path-expr":"$(POD_NAME)" "additional-redacted-vars":["A"] ` +
			each(volume, "workspace-volume"),
		`{"default-metadata":{%s}}`:       each(`{"a":"b"}`, "labels annotations"),
		`{"resource-classes":{"c":{%s}}}`: each(`{"limits":{"cpu":"1"}}`, "resource podResource") + `"nodeSelector":{"a":"b"}`,
		`{"agent-config":{%s}}`: `"endpoint":"https://a.example" "container-start-timeout":300000000000 "verification-failure-behavior":"warn" ` +
			`"additional-hooks":[{"path":"/a","volume":` + volume + `}] ` +
			each(`false`, `no-http2 no-color strict-single-hooks no-multipart-artifact-upload tracing-propagate-traceparent debug-signing
				git-skip-fetch-existing-commits no-pty no-command-eval no-local-hooks no-plugins plugin-validation`) +
			each(`"a"`, `shell trace-context-encoding tracing-backend tracing-service-name hooks-path plugins-path
				signing-jwks-file signing-jwks-key-id verification-jwks-file`) +
			each(`["a","b"]`, "experiment disable-warnings-for additional-hooks-paths") +
			each(volume, "hooksVolume pluginsVolume signingJWKSVolume verificationJWKSVolume"),
		`{"default-checkout-params":{%s}}`: each(`false`, "skip noSubmodules") + each(`"-v"`, "checkoutFlags cleanFlags cloneFlags fetchFlags") +
			`"submoduleCloneConfig":["a=b"] "gitCredentialsSecret":{"secretName":"s"} ` + params,
		`{"default-checkout-params":{"gitMirrors":{%s}}}`: each(volume, "volume") + `"path":"/a" "cloneFlags":"-v" ` +
			`"lockTimeout":5 "skipUpdate":true`,
		`{"default-command-params":{%s}}`: `"interposer":"buildkite" "interposer":"vector" "interposer":"legacy" ` + params,
		`{"default-sidecar-params":{%s}}`: params,
	} {
		for entry := range strings.FieldsSeq(entries) {
			key, value, _ := strings.Cut(entry, ":")
			for _, file := range []string{fmt.Sprintf(frame, entry), fmt.Sprintf(frame, strings.ToUpper(key)+":"+value)} {
				cfg, _, err := load(t, file)
				if read, _ := json.Marshal(cfg); err != nil || !strings.Contains(string(read), entry) {
					t.Errorf("%s is not read as written (error: %v)", file, err)
				}
			}
		}
	}
}

func TestServiceLinksAreNotSettings(t *testing.T) {
	t.Setenv("PROMETHEUS_PORT", "tcp://10.0.0.1:9090")
	if cfg, _, err := load(t, "prometheus-port: 8080"); err != nil || cfg.PrometheusPort != 8080 {
		t.Errorf("port %d, error %v", cfg.PrometheusPort, err)
	}
}

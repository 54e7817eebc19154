package integration

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestFatalErrorsAreOneLine(t *testing.T) {
	for name, tc := range map[string]struct {
		config string
		flags  []string
		want   []string
	}{
		"bad config":    {config: "max-in-flihgt: 3", want: []string{"max-in-flihgt", `"max-in-flight"`, "config.yaml:"}},
		"bad flag":      {flags: []string{"--max-in-flight=many"}, want: []string{"--max-in-flight", "whole number"}},
		"invalid patch": {config: "pod-spec-patch: {dnsPolicy: Sometimes}", want: []string{"pod-spec-patch", "dnsPolicy"}},
		"no namespace":  {flags: []string{"--namespace=nowhere", "--agent-token=any"}, want: []string{`namespace "nowhere"`}},
		"bad token":     {config: "agent-token: bkct_wrong", want: []string{"agent token"}},
		"no Secret":     {config: "agent-token-secret: missing", want: []string{"agent-token-secret", "missing"}},
		"unknown queue": {config: "queue: nowhere", want: []string{"nowhere"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			p := w.launch(tc.config, tc.flags...)
			code := p.wait()
			w.isOneLineFailure(code, p.output.String(), tc.want...)
		})
	}
}

func TestEachMistakeInAConfigHasItsOwnLine(t *testing.T) {
	w := newControlPlaneWorld(t)
	p := w.launch("max-in-flihgt: 3\njob-ttl: soon")
	code := p.wait()
	first, second, _ := strings.Cut(p.output.String(), "\n")
	w.isOneLineFailure(code, first+"\n", "max-in-flihgt")
	w.isOneLineFailure(code, second, "job-ttl")
}

func TestStatusSharesNoPort(t *testing.T) {
	w := newControlPlaneWorld(t)
	port := w.freePort()
	p := w.launch("", "--prometheus-port", port, "--status-port", port)
	code := p.wait()
	w.isOneLineFailure(code, p.output.String(), "status-port", "choose another")
}

func TestNoClusterIsOneLine(t *testing.T) {
	w := newControlPlaneWorld(t)
	closed := filepath.Join(t.TempDir(), "kubeconfig")
	w.must(os.WriteFile(closed, []byte(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:`+w.freePort()+`"}}]}`), 0o600))

	for kubeconfig, want := range map[string]string{closed: "connection refused", closed + ".missing": "set KUBECONFIG"} {
		cmd := exec.CommandContext(t.Context(), slipwayBinary())
		cmd.Env = []string{"KUBECONFIG=" + kubeconfig}
		out, _ := cmd.CombinedOutput() // the exit code is checked next
		w.isOneLineFailure(cmd.ProcessState.ExitCode(), string(out), want)
	}
}

func (w *world) isOneLineFailure(code int, output string, parts ...string) {
	w.Helper()
	if code == 0 || strings.Count(output, "\n") != 1 {
		w.Errorf("want one line and a failure, got exit code %d and:\n%s", code, output)
	}
	w.contains("the error", output, parts...)
}

func TestMetricsAndCleanShutdown(t *testing.T) {
	w := newControlPlaneWorld(t)
	port := w.freePort()
	p := w.start("leader-election: true\nid: ours\nmax-in-flight: 7\nprometheus-port: " + port)
	p.awaitLog("Stacks API")
	w.endsWith(w.step("true", "podSpec: 7"), -1)
	w.passes(w.step("true", ""))

	w.contains("/metrics", w.get("http://127.0.0.1:"+port+"/metrics"),
		"buildkite_scheduler_job_create_success_total 1\n", "buildkite_limiter_max_in_flight 7\n", "buildkite_monitor_monitor_up 1\n",
		"buildkite_job_end_to_end_seconds_count 1\n", `buildkite_job_end_to_end_seconds_bucket{le="3600"} 1`,
		"buildkite_deduper_jobs_running 1\n",
		`slipway_job_failures_total{cause="InvalidStep"} 1`, "go_goroutines")
	if stacks := w.buildkite.Stacks(); len(stacks) != 1 {
		t.Errorf("registered stacks: %v", stacks)
	}
	p.stop()
	if stacks := w.buildkite.Stacks(); len(stacks) != 0 {
		t.Errorf("stacks left after a clean stop: %v", stacks)
	}
	if strings.Contains(p.output.String(), standin.DefaultAgentToken) {
		t.Error("the log holds the agent token")
	}
}

func (w *world) freePort() string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	w.must(err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func (w *world) get(url string) string {
	response, err := http.Get(url)
	w.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	w.must(err)
	return string(body)
}

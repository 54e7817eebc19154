package config

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-ci/slipway/api"
)

// load reads a config as the command line does.
func load(t *testing.T, file string, flags ...string) (cfg api.Config, warnings []string, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	// Not a cli.App, whose work on each run grows with the square of its flags.
	set := flag.NewFlagSet("slipway", flag.ContinueOnError)
	for _, f := range Flags() {
		err = errors.Join(err, f.Apply(set))
	}
	if err := errors.Join(err, set.Parse(flags)); err != nil {
		t.Fatal(err)
	}
	return Load(path, Overrides(cli.NewContext(nil, set, nil))...)
}

func TestMain(m *testing.M) {
	for _, key := range lineKeys() {
		os.Unsetenv(EnvName(key))
	}
	m.Run()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := api.DefaultConfig()
	want.MaxInFlight, want.JobTTL, want.Debug, want.Tags, want.ID = 10, time.Minute, true, []string{"a=1", "b=2"}, "007"
	const clean = "max-in-flight: 10\njob-ttl: 1m\ndebug: true\ntags: [a=1, b=2]\nid: '007'\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)

	for name, file := range map[string]string{
		"clean":        clean,
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       utf16,
		"separators":   "# ours\n---\n" + clean + "---\n",
		"quoted":       "max-in-flight: '10'\njob-ttl: '60s'\ndebug: 'true'\ntags: 'a=1, b=2'\nid: '007'",
		"bare":         "max-in-flight: 010\njob-ttl: 60000000000\ndebug: yes\ntags: a=1,b=2\nid: 007\nqueue:\n",
		"Helm's float": "Max-In-Flight: 1e+01\njob-ttl: 1m\ndebug: true\ntags: [a=1, b=2]\nid: '007'\npoll-interval: 0",
		"anchors": "x-base: &base {max-in-flight: 99, job-ttl: 1m, " +
			"debug: true}\nx-tag: &tag a=1\n<<: *base\nmax-in-flight: 10\ntags: [*tag, b=2]\nid: '007'",
		"JSON": "{\n\t\"max-in-flight\": 10, \"job-ttl\": \"1m\", \"debug\": true, \"tags\": [" +
			"\"a=1\", \"b\\u003d2\"], \"id\": \"007\", \"x-note\": \"a\\/b\"}",
	} {
		t.Run(name, func(t *testing.T) {
			got, _, err := load(t, file)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPrecedence(t *testing.T) {
	t.Setenv("MAX_IN_FLIGHT", "2")
	t.Setenv("QUEUE", "env")
	t.Setenv("NAMESPACE", "")
	t.Setenv("BUILDKITE_K8S_STACK_CONTROLLER_ID", "env")
	t.Setenv("BUILDKITE_AGENT_TOKEN", "token\n")
	t.Setenv("ID", "unrelated")
	const file = "max-in-flight: 1\nqueue: file\nnamespace: file\ntags: [a=1]\nimage: file\ndebug: true\nadditional-redacted-vars: [A, B]"
	got, _, err := load(t, file,
		"--max-in-flight=0", "--tags=", "--image=", "--debug=false", "--no-color", "--additional-redacted-vars=C")
	if err != nil {
		t.Fatal(err)
	}
	want := api.DefaultConfig()
	want.MaxInFlight, want.Queue, want.Namespace, want.ID, want.AgentToken = 0, "env", "file", "env", "token"
	want.Tags, want.Image, want.NoColor, want.AdditionalRedactedVars = []string{}, "file", true, []string{"C"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryProblemIsReported(t *testing.T) {
	_, _, err := load(t, `max-inflight: 3
job-ttl: soon
pagination-page-size: 5000
log-level: loud
tags: [queue]
namespace: ""
agent-config: {no-ptty: true}
pod-spec-patch:
  containers: [{name: agent, resources: {limits: {memory: lots}}}]
debug: true
debug: false
`, "--prometheus-port=http")
	if err == nil {
		t.Fatal("no error")
	}
	for _, want := range []string{
		`max-inflight: unknown key; the nearest valid key is "max-in-flight"`,
		`job-ttl: expected a duration such as 30s or 15m, found "soon"`, "config.yaml:2",
		"pagination-page-size: expected at most 1000",
		"log-level: expected one of debug, info, warn, error",
		`tags[0]: expected key=value, found "queue"`,
		"namespace: expected a value",
		`agent-config.no-ptty: unknown key; the nearest valid key is "no-pty"`,
		"pod-spec-patch.containers[0].resources.limits.memory: expected a quantity",
		"debug: this key is given twice",
		`prometheus-port: expected a whole number, found "http" (flag --prometheus-port)`,
	} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q:\n%v", want, err)
		}
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	for file, want := range map[string]string{
		"debug: true\n---\nid: x":         "second document",
		"- a list":                        "expected keys and values",
		"tags:\n\t- a=1":                  "line 2: found character that cannot start any token; indent with spaces",
		"id:\u00a0a\ndebug: true":         "line 1 has a non-breaking space",
		"```yaml\nid: a\n```":             "remove the ``` lines",
		"// ours\n{\n\"id\": \"a\"}":      "a comment starts with #",
		"agent-config:\n  shell:\u00a0sh": "non-breaking space after a colon",
		"a: [":                            "line 1",
		"x-a: &a {<<: *a}\n<<: *a":        "anchor",
	} {
		if _, _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", file, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	_, warnings, err := load(t, "stale-job-data-timeout: 10s", "--enable-queue-pause")
	want := []string{
		"enable-queue-pause has no effect and can be removed: a paused queue is always honoured",
		"stale-job-data-timeout has no effect and can be removed: each job is checked with Buildkite just before its Job is created",
	}
	if diff := cmp.Diff(want, warnings); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

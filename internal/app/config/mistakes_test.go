package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// durationFrames returns a file for every duration below a type, with %s in the duration's place.
func durationFrames(t reflect.Type, frame string) (frames []string) {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return []string{frame}
	case t.Kind() == reflect.Pointer:
		return durationFrames(t.Elem(), frame)
	case t.Kind() == reflect.Slice:
		return durationFrames(t.Elem(), fmt.Sprintf(frame, "[%s]"))
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[resource.Quantity]():
		for _, f := range decode.Fields(t) {
			if f.Tag.Get("doc") != "" {
				frames = append(frames, durationFrames(f.Type, fmt.Sprintf(frame, "{"+f.Key+": %s}"))...)
			}
		}
	}
	return frames
}

func TestEveryDurationNeedsAUnit(t *testing.T) {
	frames := durationFrames(FileType(), "%s")
	if len(frames) < 20 {
		t.Fatalf("only %d durations were found", len(frames))
	}
	for _, frame := range frames {
		for _, bare := range []string{"900", `"900"`, "9e2"} {
			if _, _, err := load(t, fmt.Sprintf(frame, bare)); err == nil || !strings.Contains(err.Error(), "expected a unit, as in 900s") {
				t.Errorf("%s gives %v", fmt.Sprintf(frame, bare), err)
			}
		}
	}
	t.Setenv("JOB_TTL", "999999")
	_, _, err := load(t, "", "--pod-pending-timeout=1")
	if text := fmt.Sprint(err); !strings.Contains(text, "as in 999999s") || !strings.Contains(text, "as in 1s") {
		t.Errorf("a variable and a flag give %v", err)
	}
}

func TestDurationsThatNeedNoUnit(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "1000000": time.Millisecond, "6e+11": 10 * time.Minute, "900ns": 900} {
		if cfg, _, err := load(t, "job-ttl: "+text); err != nil || cfg.JobTTL != want {
			t.Errorf("%s gives %s and error %v, want %s", text, cfg.JobTTL, err, want)
		}
	}
}

func TestATagHasOneValue(t *testing.T) {
	const (
		both     = "[team=web, team=payments]"
		byTenant = "write tenants: [{name: NAME, match: [{tags: [team=web]}, {tags: [team=payments]}]}]"
		either   = "no job has two values of team; to match either, write match: [{tags: [team=web]}, {tags: [team=payments]}]"
	)
	for file, want := range map[string]string{
		"tags: " + both:                                     "tags[1]: team is given twice",
		"tags: team=web,team=payments":                      byTenant,
		"tags: [queue=a, queue=b]":                          "write queues: [a, b]",
		"queues: [{name: q, tags: " + both + "}]":           "queues[0].tags[1]: team is given twice",
		"tenants: [{name: t, match: [tags: " + both + "]}]": "tenants[0].match[0].tags[1]: " + either,
		"admission-checks: [{name: c, url: 'http://c.example', match: [tags: " + both + "]}]": either,
		"policy: {restrictions: [{name: r, match: [tags: " + both + "]}]}":                    either,
	} {
		if _, _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want an error with %q", file, err, want)
		}
	}
	if _, _, err := load(t, "", "--tags=team=web", "--tags=team=payments"); err == nil || !strings.Contains(err.Error(), byTenant) {
		t.Errorf("two flags give %v", err)
	}
	for _, file := range []string{
		"tags: [team=web, team=web]",
		"{tags: [team=web], queues: [{name: q, tags: [team=payments]}]}",
		"tenants: [{name: t, match: [tags: [team=w*, team=*b]]}]",
		strings.TrimPrefix(strings.ReplaceAll(byTenant, "NAME", "teams"), "write "),
	} {
		if _, _, err := load(t, file); err != nil {
			t.Errorf("%s gives %v", file, err)
		}
	}
}

func TestHelmValuesAreReadByTheirConfig(t *testing.T) {
	for file, queue := range map[string]string{
		"config: {queue: q}": "q",
		"image: slipway:1\nagentToken: a\nresources: {}\ntags: {subchart: true}\nconfig: {queue: q}": "q",
		"USER-SUPPLIED VALUES:\nconfig:\n  queue: q":                                                 "q",
		"base: &base {queue: q}\nconfig: *base":                                                      "q",
		"image: slipway:1\nagentToken: a":                                                            "",
		"image: slipway:1\nconfig:":                                                                  "",
	} {
		want := api.DefaultConfig()
		want.Queue = queue
		got, _, err := load(t, file)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q gives error %v\n%s", file, err, diff)
		}
	}
	for file, want := range map[string]string{
		"queue: q\nconfig: {}":              "queue: in Helm values this key goes under config; write config.queue",
		"agentToken: a\nconfig:\n  qeue: q": `qeue: unknown key; the nearest valid key is "queue"`,
		"agentToken: a\nqueue: q":           `agentToken: unknown key; the nearest valid key is "agent-token"`,
	} {
		if _, _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want an error with %q", file, err, want)
		}
	}
}

func TestLongListsAreRefused(t *testing.T) {
	for file, want := range map[string]string{
		"queues: [" + strings.Repeat("q,", 1001) + "]":                                           "queues: there are 1001 and the limit is 1000",
		"warm-pods: [" + strings.Repeat("{},", 101) + "]":                                        "warm-pods: there are 101 and the limit is 100",
		"tags: " + strings.Repeat("a=b,", 20_001):                                                "more than 20000 items",
		"x-a: &a [" + strings.Repeat("a,", 400) + "]\nx-b: [" + strings.Repeat("*a,", 400) + "]": "100000 keys and values",
	} {
		if _, _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %.200v, want an error with %q", file, err, want)
		}
	}
}

func TestSpacesAroundQueuesAndTagsAreDropped(t *testing.T) {
	const file = "{queue: ' ci ', org: ' acme ', tags: ['a = 1'], queues: [{name: ' q', tags: [' b=2']}], " +
		"tenants: [{name: t, match: [tags: ['c = 3']]}]}"
	cfg, _, err := load(t, file)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{cfg.Queue, cfg.Org, cfg.Tags[0], cfg.Queues[0].Name, cfg.Queues[0].Tags[0], cfg.Tenants[0].Match[0].Tags[0]}
	if diff := cmp.Diff([]string{"ci", "acme", "a=1", "q", "b=2", "c=3"}, got); diff != "" {
		t.Error(diff)
	}
}

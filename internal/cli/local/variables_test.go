package local

import (
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/cli/local/gitserver"
)

func TestEnvFlagIdentifiesTheBuild(t *testing.T) {
	env := Env{"BUILDKITE_PIPELINE_SLUG": "images", "BUILDKITE_ORGANIZATION_SLUG": "acme", "BUILDKITE_BUILD_NUMBER": "42"}
	const text = `- {label: a, command: $BUILDKITE_BUILD_URL, if: pipeline.slug == "images" && build.number == 42}`
	const expected = "==> Stage 1\n[a] https://buildkite.invalid/acme/images/builds/42\n"
	if got := planOf(t, Options{Env: env}, text); got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}

	b, _ := testBuild(env)
	if err := b.add("p.yml", parsed(t, "- command: a"), nil); err != nil {
		t.Fatal(err)
	}
	b.schedule("")
	if spec := b.buildkite.Jobs()[0].Spec; spec.Pipeline != "images" || spec.BuildNumber != 42 {
		t.Errorf("the job has pipeline %q and build number %d, expected images and 42", spec.Pipeline, spec.BuildNumber)
	}
}

func TestEnvFlagIsNeverIgnored(t *testing.T) {
	for name, expected := range map[string]string{
		"BUILDKITE_BUILD_NUMBER": "expected a positive integer",
		"BUILDKITE_BUILD_ID":     "use --env BUILDKITE_BUILD_NUMBER",
		"BUILDKITE_COMMIT":       "use --branch",
	} {
		if got := planOf(t, Options{Env: Env{name: "abc"}}, "- command: a"); !strings.Contains(got, expected) {
			t.Errorf("%s: got %q, expected %q", name, got, expected)
		}
	}
}

func TestConditionsReadTheCommit(t *testing.T) {
	directory := t.TempDir()
	if _, err := gitserver.Create(t.Context(), directory, map[string]string{"a": "a"}); err != nil {
		t.Fatal(err)
	}
	identity, err := gitserver.Git(t.Context(), directory, "log", "-1",
		`--format=build.scm.committer.name == "%cn" && build.scm.committer.email == "%ce" && build.author.email == "%ae"`)
	if err != nil {
		t.Fatal(err)
	}
	text := "- command: a\n  if: " + identity + ` && build.env("BUILDKITE_TAG") == null && build.env("BUILDKITE_PULL_REQUEST_LABELS") == ""`
	if got, expected := planOf(t, Options{Repo: directory}, text), "==> Stage 1\n[a] a\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

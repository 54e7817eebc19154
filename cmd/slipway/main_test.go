package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/util/decode"

	"github.com/slipway-ci/slipway/internal/util/version"
)

func TestCommandLine(t *testing.T) {
	const file = "../../examples/pipeline.yml"
	for _, tc := range []struct{ args, stdout, err string }{
		{args: "version", stdout: version.String() + "\n"},
		{args: "lint " + file},
		{args: "lint -f " + file},
		{args: "lint --file=" + file},
		{args: "render --env A=1 " + file, stdout: "---\n# steps[0]"},
		{args: "lint", err: "there is no pipeline here"},
		{args: "lint " + file + " " + file},
		{args: "lint missing.yml", err: "reading the pipeline"},
		{args: "lint --config missing.yml " + file, err: "reading config"},
		{args: "lint " + file + " --config missing.yml", err: "reading config"},
		{args: "lint " + file + " --config", err: "flag needs an argument"},
		{args: "lint " + file + " --confg c.yml", err: "flag provided but not defined: -confg"},
		{args: "lint -- --config", err: "reading the pipeline"},
		{args: "render --env A=1 " + file + " --env=B=2", stdout: "---\n# steps[0]"},
		{args: "--config c.yml render " + file, err: `flags go after "render"`},
	} {
		t.Run(tc.args, func(t *testing.T) {
			var stdout, stderr strings.Builder
			app := newApp()
			app.Writer, app.ErrWriter = &stdout, &stderr
			err := app.Run(flagsFirst(app, strings.Fields("slipway "+tc.args)))
			if (err != nil) != (tc.err != "") || err != nil && !strings.Contains(err.Error(), tc.err) {
				t.Errorf("error = %v, want %q", err, tc.err)
			}
			if got := stdout.String(); !strings.HasPrefix(got, tc.stdout) || tc.stdout == "" && got != "" {
				t.Errorf("printed %.100q, want %q", got, tc.stdout)
			}
		})
	}
}

func TestSeveralErrorsComeOneToALine(t *testing.T) {
	problems := decode.Problems{{Path: "a", Message: "is wrong; mend it"}, {Path: "b", Message: "too"}}
	err := errors.Join(fmt.Errorf("invalid config: %w", problems), errors.New("a name\nwith a newline"))
	want := []string{"invalid config: a: is wrong; mend it", "invalid config: b: too", "a name\nwith a newline"}
	if got := errorLines(err); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestHelpFitsAScreen(t *testing.T) {
	help := func(args ...string) string {
		var out strings.Builder
		app := newApp()
		app.Writer = &out
		if err := app.Run(flagsFirst(app, append([]string{"slipway"}, args...))); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	if text := help("--help"); strings.Count(text, "\n") > 24 || !strings.Contains(text, "controller") {
		t.Errorf("it prints:\n%s", text)
	}
	if text := help("controller", "--help"); !strings.Contains(text, "--max-in-flight") {
		t.Errorf("it prints:\n%s", text)
	}
}

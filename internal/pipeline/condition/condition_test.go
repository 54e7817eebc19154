package condition

import (
	"strings"
	"testing"
)

// The builds that the examples are judged on.
var builds = []struct {
	name string
	env  map[string]string
}{
	{"main", map[string]string{"BUILDKITE_BRANCH": "main", "BUILDKITE_MESSAGE": "Fix it", "BUILDKITE_PULL_REQUEST": "false",
		"BUILDKITE_BUILD_NUMBER": "12345", "BUILDKITE_BUILD_CREATOR_TEAMS": "everyone:deploy", "BUILDKITE_SOURCE": "schedule"}},
	{"tag", map[string]string{"BUILDKITE_BRANCH": "v1.0", "BUILDKITE_TAG": "v1.0",
		"build.scm.committer.name": "Ada", "CUSTOM_ENVIRONMENT_VARIABLE": "value"}},
	{"draft", map[string]string{"BUILDKITE_BRANCH": "features/release-123", "BUILDKITE_MESSAGE": "WIP [Skip Tests]",
		"BUILDKITE_PULL_REQUEST": "7", "BUILDKITE_PULL_REQUEST_DRAFT": "true", "BUILDKITE_PULL_REQUEST_BASE_BRANCH": "main",
		"BUILDKITE_PULL_REQUEST_LABELS": "bug,ci:full", "BUILDKITE_PULL_REQUEST_REPO": "fork", "BUILDKITE_REPO": "own"}},
	{"queue", map[string]string{"BUILDKITE_BRANCH": "feature/x", "BUILDKITE_MERGE_QUEUE_BASE_BRANCH": "main"}},
}

// documented are the example expressions of Buildkite's "Using conditionals", as they are once $ has been
// interpolated. Each has the builds in which that page's description says that it holds.
var documented = map[string]string{
	`build.branch == "main" || build.branch == "production"`:  "main",
	`build.branch != "production"`:                            "main tag draft queue",
	`build.branch =~ /^features\//`:                           "draft",
	`build.branch =~ /\/release-123$/`:                        "draft",
	`build.tag != null`:                                       "tag",
	"// Using the tag variable\nbuild.tag =~ /^v[0-9]+\\.0$/": "tag",
	`build.env("BUILDKITE_TAG") =~ /^v[0-9]+\.0$/`:            "tag",
	`build.message !~ /\[skip tests\]/i`:                      "main tag queue",
	`build.source == "schedule"`:                              "main",
	`build.env("CUSTOM_ENVIRONMENT_VARIABLE") == "value"`:     "tag",
	`build.env("CUSTOM_ENVIRONMENT_VARIABLE") != null`:        "tag",
	`build.creator.teams includes "deploy"`:                   "main",
	`!build.pull_request.draft`:                               "main tag queue",
	`build.merge_queue.base_branch == "main"`:                 "queue",
	"// Not when it says so\n//   and\nbuild.message !~ /skip tests/ &&\n  build.branch =~ /^feature\\//\n": "queue",
}

// derived follow from that page's tables of operators and variables.
var derived = map[string]string{
	`build.number == 12345`:                              "main",
	`build.number == "12345"`:                            "",
	`build.pull_request.id == '7'`:                       "draft",
	`build.pull_request.id == null`:                      "main tag queue",
	`build.pull_request.draft == false`:                  "",
	`build.pull_request.base_branch == "main"`:           "draft",
	`build.pull_request.repository.fork`:                 "draft",
	`build.pull_request.labels includes "ci:full"`:       "draft",
	`!(build.pull_request.labels includes "ci")`:         "main tag draft queue",
	`build.scm.committer.name == "Ada"`:                  "tag",
	`build.scm.committer.email == null`:                  "main tag draft queue",
	`build.pull_request.requested_reviewer == null`:      "main tag draft queue",
	`build.pull_request.requested_team == null`:          "main tag draft queue",
	`build.branch =~ /^(?:\w{1,100})$/`:                  "main",
	`build.branch =~ /[(?!]|\(?=/`:                       "",
	`true || false && false`:                             "main tag draft queue",
	`(true || false) && false`:                           "",
	`build.message == "Fix it" // "not" || /a comment/`:  "main",
	`"a//b" == 'a//b' && "\"" == '"' && build.tag == ""`: "",
}

// inUse are forms that public pipelines have, and the page does not.
var inUse = map[string]string{
	`env("CUSTOM_ENVIRONMENT_VARIABLE") == ""`:         "main draft queue",
	`build.pull_request.labels includes /^ci:/`:        "draft",
	`["main", "v1.0"] includes build.branch`:           "main tag",
	`build.tag == null ? build.number == 12345 : true`: "main tag",
}

func TestHolds(t *testing.T) {
	for _, table := range []map[string]string{documented, derived, inUse} {
		for source, want := range table {
			c, err := Parse(source, Step)
			if err != nil {
				t.Errorf("%s: %v", source, err)
				continue
			}
			var got []string
			for _, build := range builds {
				if c.Holds(build.env) {
					got = append(got, build.name)
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s holds in %q, want %q", source, got, want)
			}
		}
	}
}

var malformed = map[string]string{
	`build.branch = "main"`:        "write ==",
	`true & true`:                  "write &&",
	`build.branch == main`:         `write "main" for the text`,
	`build.brnch == "main"`:        "the nearest is build.branch",
	`build.branch == "main`:        `lacks its closing "`,
	`(true`:                        `expected ")", found the end`,
	`true and false`:               `expected an operator such as == or &&, found "and"`,
	`build.branch =~ "main"`:       "expected a regular expression",
	`/main/ =~ build.branch`:       "goes on the right",
	`build.branch =~ /(/`:          "is malformed",
	`build.branch =~ /^release/v/`: "cannot read",
	`build.number > 5`:             "the operators are",
	`step.outcome == "passed"`:     "has no variable step.outcome",
	`true &&`:                      "expected a value, found the end",
	`// only a comment`:            "expected a value",
}

func TestUnsupportedPatternsAreRefused(t *testing.T) {
	for pattern, expected := range map[string]string{
		`^(?!main)`:   "a lookahead or lookbehind",
		`a(?=b)`:      "a lookahead or lookbehind",
		`(?<=a)b`:     "a lookahead or lookbehind",
		`(?<!a)b>`:    "a lookahead or lookbehind",
		`(a)\1`:       "a backreference",
		`(?>a)`:       "an atomic group",
		`a*+`:         "a possessive quantifier",
		`(?<name>a)`:  "a named group",
		`(?P<name>a)`: "a named group",
		`(a)(?(1)b)`:  "a conditional group",
		`(a{101})`:    "a repetition count above 100",
		`a{1,101}`:    "a repetition count above 100",
		`a{2000}`:     "the limit is 100",

		strings.Repeat("a", 4097): "limit of 4096 characters",
	} {
		if _, err := Parse("build.branch =~ /"+pattern+"/", Step); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.40s: got %v, expected %q", pattern, err, expected)
		}
	}
}

func TestVariablesByScope(t *testing.T) {
	for name, expected := range map[string][3]bool{ // indexed by Scope
		"build.branch":             {true, true, true},
		"step.outcome":             {false, true, true},
		"build.state":              {false, false, true},
		"pipeline.started_failing": {false, false, true},
		"pipeline.started_passing": {false, false, true},
		"step.outcom":              {},
		"pipeline.started":         {},
	} {
		for scope, isValid := range expected {
			if _, err := Parse(name+" != null", Scope(scope)); (err == nil) != isValid {
				t.Errorf("%s in scope %d: got %v, expected valid = %t", name, scope, err, isValid)
			}
		}
	}
}

func TestMalformed(t *testing.T) {
	for source, want := range malformed {
		if _, err := Parse(source, Step); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

// FuzzParse checks that whatever parses can be evaluated, and that ! gives its opposite.
func FuzzParse(f *testing.F) {
	for _, table := range []map[string]string{documented, derived, inUse, malformed} {
		for source := range table {
			f.Add(source)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		c, err := Parse(source, Step)
		if err != nil || len(source) > longest/2 {
			return
		}
		negated, err := Parse("!("+source+"\n)", Step)
		if err != nil {
			t.Fatal(err)
		}
		for _, build := range builds {
			if c.Holds(build.env) == negated.Holds(build.env) {
				t.Errorf("in %s, it is the same as its opposite", build.name)
			}
		}
	})
}

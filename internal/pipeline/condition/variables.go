package condition

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// variables are those that a step's condition can use. Each is read from the env that Buildkite gives the build's jobs.
// One that has no counterpart there is read from the entry with its own name.
var variables = map[string]expression{
	"build.author.email":                    orEmpty("BUILDKITE_BUILD_AUTHOR_EMAIL"),
	"build.author.id":                       orEmpty("build.author.id"),
	"build.author.name":                     orEmpty("BUILDKITE_BUILD_AUTHOR"),
	"build.author.teams":                    split("BUILDKITE_BUILD_AUTHOR_TEAMS", ":"),
	"build.branch":                          orEmpty("BUILDKITE_BRANCH"),
	"build.commit":                          orEmpty("BUILDKITE_COMMIT"),
	"build.creator.email":                   orEmpty("BUILDKITE_BUILD_CREATOR_EMAIL"),
	"build.creator.id":                      orEmpty("build.creator.id"),
	"build.creator.name":                    orEmpty("BUILDKITE_BUILD_CREATOR"),
	"build.creator.teams":                   split("BUILDKITE_BUILD_CREATOR_TEAMS", ":"),
	"build.id":                              orEmpty("BUILDKITE_BUILD_ID"),
	"build.merge_queue.base_branch":         orNull("BUILDKITE_MERGE_QUEUE_BASE_BRANCH"),
	"build.merge_queue.base_commit":         orNull("BUILDKITE_MERGE_QUEUE_BASE_COMMIT"),
	"build.message":                         orNull("BUILDKITE_MESSAGE"),
	"build.number":                          buildNumber,
	"build.pull_request.base_branch":        ofPullRequest(orNull("BUILDKITE_PULL_REQUEST_BASE_BRANCH")),
	"build.pull_request.draft":              ofPullRequest(isDraft),
	"build.pull_request.id":                 ofPullRequest(orNull("BUILDKITE_PULL_REQUEST")),
	"build.pull_request.label":              orNull("build.pull_request.label"),
	"build.pull_request.labels":             split("BUILDKITE_PULL_REQUEST_LABELS", ","),
	"build.pull_request.repository":         ofPullRequest(orNull("BUILDKITE_PULL_REQUEST_REPO")),
	"build.pull_request.repository.fork":    ofPullRequest(isFork),
	"build.pull_request.requested_reviewer": orNull("build.pull_request.requested_reviewer"),
	"build.pull_request.requested_team":     orNull("build.pull_request.requested_team"),
	"build.scm.committer.email":             orNull("build.scm.committer.email"),
	"build.scm.committer.name":              orNull("build.scm.committer.name"),
	"build.source":                          orEmpty("BUILDKITE_SOURCE"),
	"build.source_action":                   orNull("BUILDKITE_GITHUB_ACTION"),
	"build.source_event":                    orNull("BUILDKITE_GITHUB_EVENT"),
	"build.tag":                             orNull("BUILDKITE_TAG"),
	"organization.id":                       orEmpty("BUILDKITE_ORGANIZATION_ID"),
	"organization.slug":                     orEmpty("BUILDKITE_ORGANIZATION_SLUG"),
	"pipeline.default_branch":               orNull("BUILDKITE_PIPELINE_DEFAULT_BRANCH"),
	"pipeline.id":                           orEmpty("BUILDKITE_PIPELINE_ID"),
	"pipeline.name":                         orEmpty("BUILDKITE_PIPELINE_NAME"),
	"pipeline.repository":                   orNull("BUILDKITE_REPO"),
	"pipeline.slug":                         orEmpty("BUILDKITE_PIPELINE_SLUG"),
}

// notificationVariables maps each variable that only a notification can use to the lowest Scope that has it.
var notificationVariables = map[string]Scope{
	"build.state":              BuildNotification,
	"pipeline.started_failing": BuildNotification,
	"pipeline.started_passing": BuildNotification,
	"step.id":                  StepNotification,
	"step.key":                 StepNotification,
	"step.label":               StepNotification,
	"step.outcome":             StepNotification,
	"step.state":               StepNotification,
	"step.type":                StepNotification,
}

// listVariables returns the sorted names that are valid in scope.
func listVariables(scope Scope) []string {
	names := slices.AppendSeq([]string{"build.env"}, maps.Keys(variables))
	for name, minScope := range notificationVariables {
		if scope >= minScope {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// functions take the name of a variable of the env. The documentation has only build.env, and pipelines use both.
var functions = map[string]func(env map[string]string, name string) value{
	"env": func(env map[string]string, name string) value { return value{kind: text, text: env[name]} },
	"build.env": func(env map[string]string, name string) value {
		if found, isSet := env[name]; isSet {
			return value{kind: text, text: found}
		}
		return value{}
	},
}

func orEmpty(name string) expression {
	return func(env map[string]string) value { return value{kind: text, text: env[name]} }
}

func orNull(name string) expression {
	return func(env map[string]string) value {
		if env[name] == "" {
			return value{}
		}
		return value{kind: text, text: env[name]}
	}
}

func split(name, separator string) expression {
	return func(env map[string]string) value {
		if env[name] == "" {
			return value{kind: list}
		}
		return value{kind: list, items: strings.Split(env[name], separator)}
	}
}

func ofPullRequest(read expression) expression {
	return func(env map[string]string) value {
		if cmp.Or(env["BUILDKITE_PULL_REQUEST"], "false") == "false" {
			return value{}
		}
		return read(env)
	}
}

func buildNumber(env map[string]string) value {
	return value{kind: integer, text: env["BUILDKITE_BUILD_NUMBER"]}
}

func isDraft(env map[string]string) value {
	return truth(env["BUILDKITE_PULL_REQUEST_DRAFT"] == "true")
}

func isFork(env map[string]string) value {
	return truth(env["BUILDKITE_PULL_REQUEST_REPO"] != env["BUILDKITE_REPO"])
}

package local

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/util/uuidv5"
)

// setByFlag maps each variable of a build that --env cannot set to the flag that determines it.
var setByFlag = map[string]string{
	"BUILDKITE_BRANCH":       "--as-branch NAME",
	"BUILDKITE_BUILD_ID":     "--env BUILDKITE_BUILD_NUMBER=NUMBER",
	"BUILDKITE_COMMIT":       "--branch REVISION",
	"BUILDKITE_PULL_REQUEST": "--pull-request NUMBER",
}

// validateBuildVariables returns an error if --env has a value that the build cannot use.
func validateBuildVariables(given Env) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if flag := setByFlag[name]; flag != "" {
			return fmt.Errorf("--env: %s comes from the build; use %s", name, flag)
		}
	}
	if text := given["BUILDKITE_BUILD_NUMBER"]; text != "" {
		if number, err := strconv.Atoi(text); err != nil || number < 1 || strconv.Itoa(number) != text {
			return fmt.Errorf("--env: BUILDKITE_BUILD_NUMBER is %.40q; expected a positive integer, such as 42", text)
		}
	}
	return nil
}

// buildIdentity identifies the build to the stand-in and to the controller's patterns.
type buildIdentity struct {
	organizationSlug, pipelineSlug string
	buildNumber                    int
}

func newBuildIdentity(given Env) buildIdentity {
	number, _ := strconv.Atoi(given["BUILDKITE_BUILD_NUMBER"]) // validateBuildVariables allows only a number or ""
	return buildIdentity{
		organizationSlug: cmp.Or(given["BUILDKITE_ORGANIZATION_SLUG"], "local"),
		pipelineSlug:     cmp.Or(given["BUILDKITE_PIPELINE_SLUG"], "local"),
		buildNumber:      cmp.Or(number, 1),
	}
}

// newBuildVariables returns the variables that Buildkite sets in every job of a build, also where they are empty.
// A nonempty value in given replaces the default.
func newBuildVariables(id buildIdentity, repo *repository, given Env) map[string]string {
	variables := map[string]string{
		"CI":                                           "true",
		"BUILDKITE":                                    "true",
		"BUILDKITE_BRANCH":                             repo.branch,
		"BUILDKITE_BUILD_AUTHOR":                       repo.author.name,
		"BUILDKITE_BUILD_AUTHOR_EMAIL":                 repo.author.email,
		"BUILDKITE_BUILD_CREATOR":                      repo.author.name,
		"BUILDKITE_BUILD_CREATOR_EMAIL":                repo.author.email,
		"BUILDKITE_BUILD_CREATOR_TEAMS":                "",
		"BUILDKITE_BUILD_ID":                           standin.DeriveBuildUUID(id.pipelineSlug, id.buildNumber),
		"BUILDKITE_BUILD_NUMBER":                       strconv.Itoa(id.buildNumber),
		"BUILDKITE_BUILD_URL":                          standin.FormatBuildURL(id.organizationSlug, id.pipelineSlug, id.buildNumber),
		"BUILDKITE_CLUSTER_NAME":                       "local",
		"BUILDKITE_COMMIT":                             repo.commit,
		"BUILDKITE_COMPUTE_TYPE":                       "self-hosted",
		"BUILDKITE_MESSAGE":                            repo.Message,
		"BUILDKITE_ORGANIZATION_ID":                    uuidv5.New(uuidv5.NamespaceURL, id.organizationSlug).String(),
		"BUILDKITE_ORGANIZATION_SLUG":                  id.organizationSlug,
		"BUILDKITE_PIPELINE_DEFAULT_BRANCH":            repo.BaseBranch,
		"BUILDKITE_PIPELINE_ID":                        repo.pipelineUUID(),
		"BUILDKITE_PIPELINE_NAME":                      id.pipelineSlug,
		"BUILDKITE_PIPELINE_PROVIDER":                  "private",
		"BUILDKITE_PIPELINE_SLUG":                      id.pipelineSlug,
		"BUILDKITE_PIPELINE_TEAMS":                     "",
		"BUILDKITE_PULL_REQUEST":                       "false",
		"BUILDKITE_PULL_REQUEST_BASE_BRANCH":           "",
		"BUILDKITE_PULL_REQUEST_LABELS":                "",
		"BUILDKITE_PULL_REQUEST_REPO":                  "",
		"BUILDKITE_REBUILT_FROM_BUILD_ID":              "",
		"BUILDKITE_REBUILT_FROM_BUILD_NUMBER":          "",
		"BUILDKITE_SOURCE":                             "webhook",
		"BUILDKITE_TAG":                                repo.Tag,
		"BUILDKITE_TRIGGERED_FROM_BUILD_ID":            "",
		"BUILDKITE_TRIGGERED_FROM_BUILD_NUMBER":        "",
		"BUILDKITE_TRIGGERED_FROM_BUILD_PIPELINE_SLUG": "",
	}
	if repo.refspec != "" {
		variables["BUILDKITE_REFSPEC"] = repo.refspec
	}
	if repo.PullRequest > 0 {
		variables["BUILDKITE_PULL_REQUEST"] = strconv.Itoa(repo.PullRequest)
		variables["BUILDKITE_PULL_REQUEST_BASE_BRANCH"] = repo.BaseBranch
		variables["BUILDKITE_PULL_REQUEST_REPO"] = stableURL
	}
	for name := range variables {
		variables[name] = cmp.Or(given[name], variables[name])
	}
	return variables
}

// getInterpolationEnv returns the variables that the pipeline file can interpolate.
func (b *build) getInterpolationEnv() map[string]string {
	return merged(map[string]string{"BUILDKITE_REPO": stableURL}, b.env, b.variables)
}

// getConditionEnv returns what an if can read. An empty variable of Buildkite's is null there, except for the pull request's labels.
func (b *build) getConditionEnv() map[string]string {
	env := merged(map[string]string{
		"build.scm.committer.name": b.repo.committer.name, "build.scm.committer.email": b.repo.committer.email,
	}, b.getInterpolationEnv())
	for name, value := range b.variables {
		if value == "" && name != "BUILDKITE_PULL_REQUEST_LABELS" {
			delete(env, name)
		}
	}
	return env
}

// getJobVariables returns the build's variables and those that Buildkite derives from j's step. They override the step's env.
func (b *build) getJobVariables(j *job) map[string]string {
	variables := merged(b.variables, map[string]string{
		"BUILDKITE_ARTIFACT_PATHS": j.Env["BUILDKITE_ARTIFACT_PATHS"],
		"BUILDKITE_COMMAND":        j.Env["BUILDKITE_COMMAND"],
		"BUILDKITE_LABEL":          j.Label,
		"BUILDKITE_STEP_KEY":       j.step.Key,
	})
	if group := j.step.parent; group.pipeline == j.step.pipeline { // an uploaded step does not inherit its uploader's group
		variables["BUILDKITE_GROUP_ID"] = group.uuid
		variables["BUILDKITE_GROUP_KEY"] = group.Key
		variables["BUILDKITE_GROUP_LABEL"] = group.Label
	}
	return variables
}

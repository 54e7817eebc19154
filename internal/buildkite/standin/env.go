package standin

import (
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
)

// env is the job's environment before any agent has it.
func (s *Server) env(j *job) map[string]string {
	spec := j.Spec
	env := map[string]string{}
	maps.Copy(env, spec.Env)
	for name, value := range map[string]string{
		"CI":                                "true",
		"BUILDKITE":                         "true",
		"BUILDKITE_BRANCH":                  spec.Branch,
		"BUILDKITE_BUILD_ID":                j.build.uuid,
		"BUILDKITE_BUILD_NUMBER":            strconv.Itoa(spec.BuildNumber),
		"BUILDKITE_BUILD_URL":               s.buildURL(j),
		"BUILDKITE_CLUSTER_ID":              s.opts.ClusterUUID,
		"BUILDKITE_COMMAND":                 spec.Command,
		"BUILDKITE_COMMIT":                  spec.Commit,
		"BUILDKITE_IMAGE":                   spec.Image,
		"BUILDKITE_JOB_ID":                  j.UUID,
		"BUILDKITE_LABEL":                   spec.Label,
		"BUILDKITE_ORGANIZATION_SLUG":       s.opts.Org,
		"BUILDKITE_PIPELINE_DEFAULT_BRANCH": "main",
		"BUILDKITE_PIPELINE_ID":             spec.PipelineUUID,
		"BUILDKITE_PIPELINE_PROVIDER":       "private",
		"BUILDKITE_PIPELINE_SLUG":           spec.Pipeline,
		"BUILDKITE_PLUGINS":                 spec.Plugins,
		"BUILDKITE_PULL_REQUEST":            "false",
		"BUILDKITE_REPO":                    spec.Repo,
		"BUILDKITE_RETRY_COUNT":             strconv.Itoa(j.Retries),
		"BUILDKITE_SOURCE":                  "api",
		"BUILDKITE_STEP_ID":                 spec.StepUUID,
		"BUILDKITE_STEP_KEY":                spec.StepKey,
		"BUILDKITE_TIMEOUT":                 "false",
	} {
		if value != "" {
			env[name] = value
		}
	}
	if spec.PullRequestRepo != "" {
		env["BUILDKITE_PULL_REQUEST"], env["BUILDKITE_PULL_REQUEST_REPO"] = "7", spec.PullRequestRepo
	}
	maps.Copy(env, spec.BuildEnv)
	if spec.Timeout > 0 {
		env["BUILDKITE_TIMEOUT"] = strconv.Itoa(int(math.Ceil(spec.Timeout.Minutes())))
	}
	if spec.ParallelCount > 0 {
		env["BUILDKITE_PARALLEL_JOB"] = strconv.Itoa(spec.ParallelIndex)
		env["BUILDKITE_PARALLEL_JOB_COUNT"] = strconv.Itoa(spec.ParallelCount)
	}
	return env
}

// acquiredEnv adds what Buildkite says about the agent that holds the job.
func (s *Server) acquiredEnv(j *job) map[string]string {
	env := s.env(j)
	env["BUILDKITE_AGENT_ID"] = j.agent.id
	env["BUILDKITE_AGENT_NAME"] = j.agent.Name
	for _, tag := range j.agent.Tags {
		key, value, _ := strings.Cut(tag, "=")
		env["BUILDKITE_AGENT_META_DATA_"+strings.Map(envNameRune, strings.ToUpper(key))] = value
	}
	return env
}

func envNameRune(r rune) rune {
	if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
		return r
	}
	return '_'
}

func (s *Server) buildURL(j *job) string {
	return FormatBuildURL(s.opts.Org, j.Spec.Pipeline, j.Spec.BuildNumber)
}

// FormatBuildURL returns the BUILDKITE_BUILD_URL of a build.
func FormatBuildURL(organization, pipeline string, number int) string {
	return fmt.Sprintf("https://buildkite.invalid/%s/%s/builds/%d", organization, pipeline, number)
}

// DeriveBuildUUID returns the BUILDKITE_BUILD_ID of a build.
func DeriveBuildUUID(pipeline string, number int) string {
	return derivedUUID("build", fmt.Sprint(pipeline, "/", number))
}

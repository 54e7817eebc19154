package match

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/api"
)

// Trusted reports whether a job comes from one of the sources.
func Trusted(sources []api.TrustedPattern, cfg *api.Config, job *api.Job) bool {
	isFork := Fork(cfg, job)
	// Whoever can push a tag can give it a branch's name.
	hasOwnBranch := !isFork && job.Env["BUILDKITE_TAG"] == ""
	return slices.ContainsFunc(sources, func(s api.TrustedPattern) bool {
		return Optional(s.Pipeline, job.Pipeline) && (s.Forks || !isFork) && (s.Branch == "" || (hasOwnBranch && Text(s.Branch, job.Branch)))
	})
}

// Fork reports whether a job is of a pull request from a repository that the config does not
// call its own. BUILDKITE_REPO cannot tell, since a pipeline can set it.
func Fork(cfg *api.Config, job *api.Job) bool {
	if !isPullRequest(job) {
		return false
	}
	repo := job.Env["BUILDKITE_PULL_REQUEST_REPO"]
	matches := func(pattern string) bool { return HostAndPath(strings.ToLower(pattern), Repository(repo)) }
	return repo == "" || !slices.ContainsFunc(cfg.OwnRepositories, matches)
}

// repositoryName matches a host/path that is safe to show in a line of config. A pipeline can set BUILDKITE_REPO to any text.
var repositoryName = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)+(/[a-z0-9._~-]+){1,10}$`)

// OwnRepositoriesLine returns the line of config that adds the owners of repositories, given as host/path, to own-repositories.
func OwnRepositoriesLine(cfg *api.Config, repositories ...string) string {
	patterns := slices.Clone(cfg.OwnRepositories)
	for _, name := range repositories {
		if len(name) > 200 || !repositoryName.MatchString(name) {
			continue
		}
		if strings.Count(name, "/") > 1 {
			name = path.Dir(name) + "/*"
		}
		if !slices.Contains(patterns, name) {
			patterns = append(patterns, name)
		}
	}
	if len(patterns) == len(cfg.OwnRepositories) {
		patterns = append(patterns, "github.com/YOUR-ORG/*")
	}
	return `own-repositories: ["` + strings.Join(patterns, `", "`) + `"]`
}

// Repository is host/path, from any of the ways in which git's URLs are written.
func Repository(url string) string {
	_, rest, hasScheme := strings.Cut(strings.ToLower(url), "://")
	if !hasScheme {
		rest = strings.Replace(strings.ToLower(url), ":", "/", 1)
	}
	host, path, _ := strings.Cut(rest, "/")
	host, _, _ = strings.Cut(host[strings.LastIndex(host, "@")+1:], ":")
	return host + "/" + strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}

// HostAndPath is Text, except that a * in the host cannot reach into the path.
func HostAndPath(pattern, text string) bool {
	hostPattern, pathPattern, _ := strings.Cut(pattern, "/")
	host, path, _ := strings.Cut(text, "/")
	return pattern == "*" || (Text(hostPattern, host) && Text(pathPattern, path))
}

// Trust says whose files a job may be given. Jobs of one pipeline share cache volumes only within a level.
type Trust string

// The levels of trust.
const (
	TrustedBranches Trust = "trusted"   // the default branch, and those that the config lists
	Triggered       Trust = "triggered" // a trusted branch or a tag, but at a commit that a trigger step chose
	Tags            Trust = "tags"      // which often become releases, but which more people may push
	OtherBranches   Trust = "branches"
	Untrusted       Trust = "fork"
)

// TrustOf goes only by what a pipeline cannot set.
func TrustOf(cfg *api.Config, job *api.Job) Trust {
	isListed := func(pattern string) bool { return Text(pattern, job.Branch) }
	isDefault := job.Branch != "" && job.Branch == job.Env["BUILDKITE_PIPELINE_DEFAULT_BRANCH"]
	// A pull request from such a branch can be built as its merge with any other.
	isTrusted := !isPullRequest(job) && (isDefault || slices.ContainsFunc(cfg.Caches.WithDefaults().TrustedBranches, isListed))
	isTag := job.Env["BUILDKITE_TAG"] != ""
	switch {
	case Fork(cfg, job):
		return Untrusted
	case (isTrusted || isTag) && job.Env["BUILDKITE_SOURCE"] == "trigger_job":
		return Triggered
	case isTag:
		return Tags
	case isTrusted:
		return TrustedBranches
	}
	return OtherBranches
}

func isPullRequest(job *api.Job) bool {
	number := job.Env["BUILDKITE_PULL_REQUEST"]
	return job.Env["BUILDKITE_PULL_REQUEST_REPO"] != "" || (number != "" && number != "false")
}

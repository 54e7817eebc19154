package doctor

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/render"
)

// stackKey is fixed, so that a stack which a failed check leaves is taken over, and removed, by the next.
// No controller has it, since theirs end in a hash.
const stackKey = "slipway-doctor"

// checkBuildkite makes the calls that a controller does.
func (e *exam) checkBuildkite(ctx context.Context) (findings []finding) {
	cfg := e.cfg
	if findings := e.findTokens(ctx, &cfg); findings != nil {
		return findings
	}
	source, problems := api.Probe(ctx, cfg, api.WithStackKey(stackKey))
	for _, err := range problems {
		findings = append(findings, e.explainProblem(err))
	}
	if cfg.Org != "" && cfg.BuildkiteToken != "" && cfg.Source != "stacks" && source == "stacks" {
		findings = append(findings, finding{
			what:   "buildkite-token does not work for GraphQL, so jobs come from the Stacks API",
			fix:    "Renew it, or set source: stacks.",
			unsure: true,
		})
	}
	return findings
}

func (e *exam) explainProblem(err error) finding {
	f := finding{what: err.Error()}
	reply, replied := errors.AsType[*rest.ReplyError](err)
	if replied {
		f.what += "\n      The reply was " + reply.Excerpt()
	}
	switch {
	case replied && reply.Status < http.StatusBadRequest:
		f.fix = "Check the endpoint and any proxy. If this reply is Buildkite's own, report it as a bug in Slipway."
	case api.IsTransient(err):
		f.what = "Buildkite does not answer this machine: " + f.what
		f.fix, f.unsure = "See whether it answers the controller, with slipway status.", true
	case rest.HasStatus(err, http.StatusForbidden):
		f.fix = "Grant that in Buildkite, or use a token that has it."
	case errors.Is(err, api.ErrNoJobTokens):
		f.fix = "If this organization has no such tokens, set enable-job-acquisition-tokens: false."
	default:
		f.fix = "Correct the key that it names, in the release's values. If it names none, report the reply as a bug in Slipway."
	}
	if errors.Is(err, api.ErrNoJobTokens) && !e.cfg.EnableJobAcquisitionTokens {
		f.fix, f.unsure = "They are turned off, so this matters only if agents cannot register either.", true
	}
	return f
}

// findTokens looks where the controller does.
func (e *exam) findTokens(ctx context.Context, cfg *api.Config) []finding {
	namespace, name := cfg.Namespace, cfg.AgentTokenSecret
	if e.pod == nil {
		agent, _ := os.ReadFile(cfg.AgentTokenFile) // there may be none
		user, _ := os.ReadFile(cfg.BuildkiteTokenFile)
		cfg.AgentToken, cfg.BuildkiteToken = cmp.Or(string(agent), cfg.AgentToken), cmp.Or(string(user), cfg.BuildkiteToken)
	} else if own := e.volume("tokens").Secret; own != nil {
		if secret, err := e.Client.CoreV1().Secrets(e.pod.Namespace).Get(ctx, own.SecretName, metav1.GetOptions{}); err == nil {
			cfg.BuildkiteToken = cmp.Or(string(secret.Data["BUILDKITE_TOKEN"]), cfg.BuildkiteToken)
		}
	}
	if cfg.AgentToken != "" {
		return nil
	}
	secret, err := e.Client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return unchecked("reading the agent token", err)
	}
	cfg.AgentToken = strings.TrimSpace(string(secret.Data[render.TokenKey]))
	switch {
	case cfg.AgentToken == "" && e.pod != nil && cfg.AgentTokenFile != "":
		return []finding{{
			what:   "the agent token is in a file that only the controller has",
			fix:    "See whether Buildkite takes it, with slipway status.",
			unsure: true,
		}}
	case cfg.AgentToken == "":
		return wrong("Set agentToken in the release's values, or create that Secret.",
			"there is no %s in Secret %s of namespace %s", render.TokenKey, name, namespace)
	}
	return nil
}

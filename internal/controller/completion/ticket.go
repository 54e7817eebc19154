package completion

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/launcher"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

const (
	// tokenRetry is the least time between two tries for one pod's token.
	tokenRetry = 2 * time.Second
	// refusedTokenRetry follows a refusal by Buildkite, which someone has to mend.
	refusedTokenRetry = 10 * time.Second
)

func (p *pass) openGate(ctx context.Context) error {
	return p.patch(ctx, cluster.JobPatch{Annotations: map[string]string{kubejob.OpenedAtAnnotation: kubejob.FormatTime(p.now)}})
}

// issueToken remembers how it went, for the next decision.
func (p *pass) issueToken(ctx context.Context) {
	useBy, err := p.bringToken(ctx)
	now := p.Clock.Now()
	token := lifecycle.Token{UseBy: useBy, RetryAt: now.Add(tokenRetry)}
	if last := p.Memory.Token; err != nil {
		token.UseBy, token.Trouble, token.TroubleSince = last.UseBy, noToken(err), cmp.Or(last.TroubleSince, now)
		if rest.IsRefused(err) || errors.Is(err, launcher.ErrSecretRefused) {
			token.RefusedSince = cmp.Or(last.RefusedSince, now)
		}
		if rest.IsRefused(err) {
			token.RetryAt = now.Add(refusedTokenRetry)
		}
	}
	p.remember(func(m *memory) { m.Token = token })
}

// bringToken keeps a token until it is written, since Buildkite may issue no second.
func (p *pass) bringToken(ctx context.Context) (useBy time.Time, err error) {
	token := p.memories.get(p.Job.UID).unwrittenToken
	if !p.now.Before(token.UseBy) {
		token, err = p.newToken(ctx)
		if err != nil {
			return time.Time{}, err
		}
	}
	if err := launcher.WriteToken(ctx, p.K8s, p.Job, token.File); err != nil {
		p.remember(func(m *memory) { m.unwrittenToken = token })
		return time.Time{}, err
	}
	p.remember(func(m *memory) { m.unwrittenToken = launcher.Token{} })
	_ = p.notifyPod(ctx) // a gate that goes on waiting is notified again
	return token.UseBy, nil
}

func (p *pass) newToken(ctx context.Context) (launcher.Token, error) {
	// A token lasts no longer than the reservation that it was issued under, and a first one is short.
	if p.phase != lifecycle.Launched {
		if err := p.Buildkite.Renew(ctx, []string{p.UUID}); err != nil {
			return launcher.Token{}, err
		}
	}
	return launcher.IssueToken(ctx, p.Buildkite, p.Clock, p.UUID)
}

func (p *pass) withdrawToken(ctx context.Context) error {
	err := p.writeToken(ctx, []byte{})
	p.remember(func(m *memory) { m.Token.IsWithdrawn = err == nil })
	return err
}

// revokeToken does no harm to an agent that has started, which will not look again.
func (p *pass) revokeToken(ctx context.Context) error {
	err := p.writeToken(ctx, gate.Taken())
	p.remember(func(m *memory) { m.Token.IsRevoked = err == nil })
	return err
}

// writeToken then notifies the pod, whose kubelet may have looked already.
func (p *pass) writeToken(ctx context.Context, file []byte) error {
	if err := launcher.WriteToken(ctx, p.K8s, p.Job, file); err != nil {
		return err
	}
	return p.notifyPod(ctx)
}

func (p *pass) notifyPod(ctx context.Context) error {
	now := p.Clock.Now()
	if err := cluster.NotifyPod(ctx, p.K8s, p.Job, p.Pod, now); err != nil {
		return err
	}
	p.remember(func(m *memory) { m.NotifiedAt = now })
	return nil
}

func noToken(err error) *cause.Cause {
	part := cause.Part{Kind: cause.JobTokens}
	if api.IsTransient(err) {
		return cause.Newf(cause.NoToken, "Waiting for a job acquisition token: Buildkite does not answer.").In(part)
	}
	return cause.Newf(cause.NoToken, "Waiting for a job acquisition token from Buildkite: %.300s.", err).In(part).
		Advise("If this lasts, check that the agent token may run jobs and that the controller may write Secrets, " +
			"or set enable-job-acquisition-tokens: false.")
}

package lifecycle

import (
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

const (
	// deliveryTime is how long a ticket gets to arrive and be used before the pod is notified again.
	deliveryTime = time.Second
	// newJobTime is how long a Job is too new for any agent to have its job.
	newJobTime = 3 * time.Second
)

// Token is what the executor knows of the job acquisition token of one Job's pod.
type Token struct {
	// UseBy is when the gate stops taking the last one, or zero if none was written.
	UseBy time.Time
	// RetryAt is the earliest time at which to ask for another.
	RetryAt time.Time
	// Trouble is why the last try failed, and TroubleSince when the tries began to.
	Trouble      *cause.Cause
	TroubleSince time.Time
	// RefusedSince is when they began to be refused, as for want of a permission or of quota.
	RefusedSince           time.Time
	IsWithdrawn, IsRevoked bool
}

// tokenTrouble is why a job waits for a token. Buildkite issues none for a job that its
// agent has just taken either, so a failure counts only if the job was found untaken after it.
func (f facts) tokenTrouble() *cause.Cause {
	if token := f.Memory.Token; f.Remote.State.Waiting() && f.Remote.UntakenAt.After(token.TroubleSince) {
		return token.Trouble
	}
	return nil
}

// lacksToken reports whether the gate is known to have had no token that it could use.
func (f facts) lacksToken() bool {
	token, unlaunchedAt := f.Memory.Token, f.Memory.UnlaunchedAt
	return token.Trouble != nil || (!unlaunchedAt.IsZero() && !unlaunchedAt.Before(token.UseBy))
}

// gateAwaitsTokenInVain holds for a gate whose job is gone. Telling it so frees its slot sooner.
func (d *decision) gateAwaitsTokenInVain() bool {
	return d.AwaitsToken && d.phase == Launched && d.Remote.IsTaken() && d.lacksToken() && !d.Memory.Token.IsRevoked
}

// needsToken holds once a pod has a node, so that one token lasts most pods until they start.
// A token cannot be made to last longer, so no other is written until every container runs.
func (d *decision) needsToken() bool {
	token := d.Memory.Token
	if !d.AwaitsToken || d.Remote.IsTaken() || !d.isDueElseRecheck(token.UseBy) || !d.isDueElseRecheck(token.RetryAt) {
		return false
	}
	switch {
	case d.IsClaimed(): // its claim brought one, unless that failed
		return d.phase == Launched && d.Remote.UntakenAt.After(d.ClaimedAt.Add(handOverTime))
	case d.phase == Launched: // after a restart, most such pods are long past their gates
		return d.lacksToken() || d.Remote.State.Waiting() || d.Now.Sub(d.AdmittedAt()) < newJobTime
	case d.IsGateShut() || d.IsSuspended() || !token.UseBy.IsZero():
		return false
	}
	return d.Pod != nil && d.Pod.Spec.NodeName != ""
}

// hasSpentToken holds for a token that ran out before its pod had started. A gate counts a token's life from when
// the kubelet brings it, and a kubelet that is pulling an image brings nothing until that is done.
func (d *decision) hasSpentToken() bool {
	token := d.Memory.Token
	return d.phase != Launched && !token.UseBy.IsZero() && !token.IsWithdrawn && !d.Now.Before(token.UseBy)
}

// needsNotifying holds at once for a gate that was just opened, and again each time that Buildkite finds
// the job untaken. The kubelet may have looked before the Secret came, or the leader that
// made a claim may not have lived to notify the pod.
func (d *decision) needsNotifying() bool {
	readyAt := latest(d.ClaimedAt, d.Group.OpenedAt)
	if d.phase != Launched || (readyAt.IsZero() && !d.AwaitsToken) {
		return false
	}
	if !d.Group.OpenedAt.IsZero() && !d.wasNotified() && d.Now.Sub(d.Memory.NotifiedAt) >= deliveryTime {
		return true
	}
	return !d.Remote.UntakenAt.Before(latest(readyAt, d.Memory.NotifiedAt).Add(deliveryTime))
}

func (f facts) wasNotified() bool { return f.Pod.Annotations[kubejob.TicketAnnotation] != "" }

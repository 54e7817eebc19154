package lifecycle

import (
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Action is one thing to do about an attempt.
type Action struct {
	Verb Verb
	// Cause is why, for the verbs that say so.
	Cause *cause.Cause
	// Outcome, unless empty, goes on the Job once the verb has been carried out.
	Outcome kubejob.Outcome
	// Wait is what Explain stores on the Job.
	Wait kubejob.Wait
	// Sidecars are what TellOfSidecars has to say.
	Sidecars []SidecarNews
	// HeldUntil is when the hold that Hold begins would end.
	HeldUntil time.Time
	// GraceSeconds is what DeletePod gives the pod.
	GraceSeconds int64
	// RecheckAt, unless zero, is when to ask [Next] again even if nothing has changed.
	RecheckAt time.Time
}

// Verb is a kind of action.
type Verb string

// Verbs that only learn something, for the next decision.
const (
	Wait           Verb = "Wait"           // do nothing
	AskBuildkite   Verb = "AskBuildkite"   // read the job's state afresh
	MaskQuote      Verb = "MaskQuote"      // take the secrets out of the Cause's quote
	FindWhoseFault Verb = "FindWhoseFault" // find out whether the Cause is the step's or the installation's
)

// Verbs on the way to a running job.
const (
	Explain       Verb = "Explain"       // say why the job waits
	OpenGate      Verb = "OpenGate"      // note on the Job that its group is ready
	IssueToken    Verb = "IssueToken"    // bring the pod a job acquisition token
	WithdrawToken Verb = "WithdrawToken" // take back a token that ran out before the pod had started
	RevokeToken   Verb = "RevokeToken"   // tell a gate that waits for a token that none will come
	NotifyPod     Verb = "NotifyPod"     // have the kubelet bring the pod its ticket
)

// Verbs that help to debug a job.
const (
	TellOfSidecars Verb = "TellOfSidecars" // put their exits and their last lines on the build page
	Hold           Verb = "Hold"           // let a failed job keep its pod if there is room, and say so
)

// Verbs that end a Job or its pod.
const (
	Stop            Verb = "Stop"            // have Kubernetes end the Job, and note the Cause on it
	Expire          Verb = "Expire"          // the same, for a Job that has its outcome already
	DeletePod       Verb = "DeletePod"       // delete the pod, or shorten its grace period
	RemoveJob       Verb = "RemoveJob"       // delete the Job
	RemoveLeftovers Verb = "RemoveLeftovers" // delete a Job whose containers outlived the agent
	RemoveSidecars  Verb = "RemoveSidecars"  // the same, and force its pod to go
	CleanUp         Verb = "CleanUp"         // delete its dependents and its ticket
)

// Verbs that report an attempt. Each comes with an Outcome.
const (
	Settle      Verb = "Settle"      // there is nothing to tell
	Replace     Verb = "Replace"     // say that the job gets another pod
	DeclineSize Verb = "DeclineSize" // the same, and have that one keep the step's own size
	SendBack    Verb = "SendBack"    // end the job's reservation, and say why if there is a Cause
	Fail        Verb = "Fail"        // fail the job
	Interrupt   Verb = "Interrupt"   // say what cut the job short
	Retry       Verb = "Retry"       // have Buildkite run the job again
)

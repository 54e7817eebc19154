package lifecycle

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

func all(changes ...change) change {
	return func(f *scene) {
		for _, c := range changes {
			c(f)
		}
	}
}

// swept is Buildkite's answer to a routine check, made when the Job was created.
func swept(state api.JobState) change {
	return func(f *scene) { f.Remote = f.Remote.With(state, created) }
}

// asked is its answer to AskBuildkite.
func asked(state api.JobState) change {
	return func(f *scene) {
		f.Remote = f.Remote.With(state, f.Now)
		f.Remote.IsFresh = true
	}
}

func outcome(o kubejob.Outcome) change { return annotated(kubejob.OutcomeAnnotation, string(o)) }

func remembers(set func(*Memory)) change { return func(f *scene) { set(&f.Memory) } }

func podGone(f *scene)      { f.PodGone, f.PodGoneAt = true, created }
func jobDeleted(f *scene)   { f.Deleted = true }
func hasSuccessor(f *scene) { f.HasSuccessor = true }

var (
	second         = time.Second
	noNode         = unbound("0/1 nodes are available: 1 Insufficient memory.")
	awaitsToken    = annotated(kubejob.TokenAnnotation, "true")
	hasToken       = remembers(func(m *Memory) { m.Token.UseBy = created.Add(time.Minute) })
	seenPending    = remembers(func(m *Memory) { m.UnlaunchedAt = created })
	ownFault       = remembers(func(m *Memory) { m.IsOwnFault = true })
	opened         = annotated(kubejob.OpenedAtAnnotation, kubejob.FormatTime(created))
	wasClaimed     = annotated(kubejob.ClaimedAtAnnotation, kubejob.FormatTime(created))
	passed         = all(exits("agent", 0, "Completed"), exits("build", 0, "Completed"))
	killed         = all(exits("agent", 0, "Completed"), exits("build", 137, "OOMKilled"))
	lostAtGate     = all(exits("agent", 143, "Error"), exits("build", 143, "Error"), deleted)
	deletedAsItRan = all(exits("agent", 0, "Completed"), exits("build", 255, "Error"), deleted)
	noImage        = all(stoppedFor(cause.ImagePull), jobFailed, podGone)
	evicted        = all(atGate, suspended, deleted)
	leftovers      = all(exits("agent", 0, "Completed"), runs("build"))
	deafSidecar    = all(passed, sidecar(corev1.ContainerStatus{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}))
)

// nextCases has, for each phase, what each event leads to: the verb, the cause's kind, the outcome, and the time until a recheck.
var nextCases = map[Phase]map[string]struct {
	given change
	want  string
}{
	Parked: {
		"whatever its pod does": {all(lostAtGate, annotated(kubejob.WarmAnnotation, "default"), func(f *scene) { f.Job.Labels = nil }), "Wait"},
	},
	Creating: {
		"just begun":      {all(ofTwo(), annotated(kubejob.CreatedAnnotation, "")), "Wait, again in 3s"},
		"never completed": {all(ofTwo(), annotated(kubejob.CreatedAnnotation, ""), after(timeouts.AbandonGroup)), "Stop Regrouping"},
	},
	Pending: {
		"an ordinary start":          {all(), "Wait, again in 3s"},
		"a slow start":               {after(3 * second), "Explain Starting, again in 14m57s"},
		"no node":                    {noNode, "Explain Unschedulable, again in 15m0s"},
		"out of patience":            {all(noNode, after(15*time.Minute)), "Stop PendingTimeout"},
		"a refusal that may leak":    {all(noPod, event(0, "FailedCreate", "is forbidden: x")), "MaskQuote Rejected, again in 30s"},
		"once that is masked":        {all(noPod, event(0, "FailedCreate", "is forbidden: x"), masked), "Explain Rejected, again in 30s"},
		"cancelled":                  {swept(api.JobCanceled), "RemoveJob Outlived, again in 15m0s"},
		"finished, perhaps by it":    {swept(api.JobFinished), "Wait, again in 30s"},
		"no token before a node":     {all(awaitsToken, noNode), "Explain Unschedulable, again in 15m0s"},
		"a token once it has one":    {awaitsToken, "IssueToken, again in 15m0s"},
		"it runs out on the way":     {all(awaitsToken, hasToken, after(2*time.Minute)), "WithdrawToken, again in 13m0s"},
		"no second before it starts": {all(awaitsToken, hasToken, withdrawn, after(2*time.Minute)), "Explain Starting, again in 13m0s"},
		"evicted as it launched":     {evicted, "AskBuildkite"},
		"and it may yet acquire":     {all(evicted, asked(api.JobReserved)), "Wait"},
		"and it went without":        {all(evicted, podGone, swept(api.JobReserved), after(time.Minute)), "Explain Suspended"},
		"and it had the job":         {all(evicted, asked(api.JobRunning)), "Interrupt Preempted closed"},
	},
	Gated: {
		"all are there":       {ofTwo(), "OpenGate"},
		"one is not":          {all(ofTwo(waits("ContainerCreating", "")), after(3*second)), "Explain Gathering, again in 4m57s"},
		"one has failed":      {ofTwo(stoppedFor(cause.ImagePull)), "Stop ImagePull"},
		"cancelled":           {all(ofTwo(), swept(api.JobCanceled)), "Stop Outlived"},
		"no token until then": {all(ofTwo(waits("ContainerCreating", "")), awaitsToken), "Wait, again in 3s"},
	},
	Launched: {
		"running":                   {all(atGate, swept(api.JobRunning)), "Wait"},
		"its gate was just opened":  {all(ofTwo(), opened), "NotifyPod"},
		"still untaken":             {all(atGate, awaitsToken, hasToken, untaken(5*second), after(5*second)), "NotifyPod, again in 55s"},
		"its token has run out":     {all(atGate, awaitsToken, hasToken, swept(api.JobReserved), after(time.Minute)), "IssueToken"},
		"taken before it had one":   {all(atGate, awaitsToken, seenPending, swept(api.JobRunning)), "RevokeToken"},
		"taken with the one it had": {all(atGate, awaitsToken, seenPending, hasToken, swept(api.JobRunning), after(time.Hour)), "Wait"},
		"its job is over":           {all(atGate, swept(api.JobCanceled)), "Wait, again in 30s"},
		"and it runs on":            {all(atGate, swept(api.JobCanceled), after(WindDown)), "Stop Outlived"},
		"a command fails, on a node whose clock is behind": {
			all(runs("agent"), exits("build", 1, "Error"), untaken(time.Minute), failureSeen(69*second), after(69*second)),
			"Wait",
		},
		"a worker cannot start": {all(runs("agent"), exits("build", 128, "StartError")), "Stop ContainerFailed"},
	},
	Stopping: {
		"stopped":                      {stoppedFor(cause.ImagePull), "DeletePod"},
		"preempted while it ran":       {all(atGate, stoppedFor(cause.Preempted)), "Wait"},
		"its pod is being deleted":     {all(atGate, deleted), "Wait, again in 1m30s"},
		"and its node is silent":       {all(atGate, deleted, after(90*second)), "Stop NodeLost"},
		"its pod is gone":              {podGone, "Wait, again in 1m0s"},
		"and is never counted":         {all(podGone, after(timeouts.FinishLag)), "Stop PodDeleted"},
		"its Job is deleted as it ran": {all(atGate, jobDeleted), "Wait"},
	},
	Ended: {
		"its pod has yet to show why":  {jobFailed, "Wait, again in 10s"},
		"it has a ticket":              {all(passed, awaitsToken), "CleanUp"},
		"an old answer is not enough":  {all(passed, swept(api.JobReserved)), "AskBuildkite"},
		"it passed":                    {all(passed, asked(api.JobFinished)), "Settle closed"},
		"it ran out of memory":         {all(killed, asked(api.JobFinished)), "Interrupt OutOfMemory closed"},
		"its figures have yet to come": {all(metered, leftovers, asked(api.JobFinished)), "Wait, again in 3s"},
		"and they do not":              {all(metered, leftovers, agentExitSeen, after(figuresGrace), asked(api.JobFinished)), "Settle closed"},
		"its learned size is refused": {
			all(resized, stoppedFor(cause.Rejected), jobFailed, podGone, asked(api.JobReserved)), "DeclineSize Rejected retrying",
		},
		"which its image is not about": {all(resized, noImage, ownFault, asked(api.JobReserved)), "Fail ImagePull failed"},
		"a loss to retry": {
			all(deletedAsItRan, retriesOn(cause.PodDeleted), asked(api.JobFinished)), "Interrupt PodDeleted interrupted",
		},
		"another agent has the job": {all(lostAtGate, asked(api.JobRunning)), "Settle closed"},
		"lost before it ran":        {all(lostAtGate, asked(api.JobReserved)), "Replace PodDeleted retrying"},
		"for the last time":         {all(lostAtGate, lastChance, ownFault, asked(api.JobReserved)), "Fail PodDeleted failed"},
		"not ours to replace":       {all(lostAtGate, ungated, asked(api.JobReserved)), "Settle closed"},
		"it cannot start":           {all(noImage, asked(api.JobReserved)), "FindWhoseFault ImagePull"},
		"by its own fault":          {all(noImage, ownFault, asked(api.JobReserved)), "Fail ImagePull failed"},
		"by the operator's": {
			all(noImage, stoppedFor(cause.InstallationFault), asked(api.JobReserved)),
			"SendBack InstallationFault returned",
		},
		"in a warm pod":                 {all(noImage, wasClaimed, cleanedUp, asked(api.JobReserved)), "Replace ImagePull retrying"},
		"stopped, and never finished":   {all(noPod, stoppedFor(cause.ImagePull), after(timeouts.FinishLag)), "AskBuildkite"},
		"its Job was deleted":           {all(jobDeleted, asked(api.JobReserved)), "SendBack PodDeleted closed"},
		"and it has another":            {all(jobDeleted, hasSuccessor, asked(api.JobReserved)), "Settle closed"},
		"its Job was deleted as it ran": {all(atGate, jobDeleted, podGone, asked(api.JobFinished)), "Interrupt PodDeleted closed"},
	},
	Reported: {
		"nothing is left":             {all(outcome(kubejob.Closed), jobFailed), "Wait"},
		"it awaits the limiter":       {all(outcome(kubejob.Retrying), jobFailed), "Wait"},
		"it has a successor":          {all(outcome(kubejob.Retrying), jobFailed, hasSuccessor), "Settle replaced"},
		"cancelled meanwhile":         {all(outcome(kubejob.Retrying), jobFailed, swept(api.JobCanceled)), "Settle closed"},
		"deleted meanwhile":           {all(outcome(kubejob.Retrying), jobDeleted), "SendBack closed"},
		"to be retried":               {all(outcome(kubejob.Interrupted), jobFailed), "AskBuildkite"},
		"once its agent is lost":      {all(outcome(kubejob.Interrupted), jobFailed, asked(api.JobRunning)), "Wait, again in 10s"},
		"which it is":                 {all(outcome(kubejob.Interrupted), jobFailed, asked(api.JobFinished)), "Retry AgentFailed closed"},
		"it ran out of memory":        {all(outcome(kubejob.Interrupted), killed, jobFailed, asked(api.JobFinished)), "Retry OutOfMemory closed"},
		"suspended":                   {all(outcome(kubejob.Closed), evicted), "RemoveJob Outlived"},
		"never finished":              {all(outcome(kubejob.Closed), podGone, after(timeouts.FinishLag)), "RemoveJob Outlived"},
		"containers run on":           {all(outcome(kubejob.Closed), leftovers), "Wait, again in 5s"},
		"for too long":                {all(outcome(kubejob.Closed), leftovers, after(leftoverGrace)), "RemoveLeftovers Outlived"},
		"in a Job that failed":        {all(outcome(kubejob.Failed), leftovers, after(leftoverGrace)), "Expire"},
		"a sidecar runs on":           {all(outcome(kubejob.Closed), deafSidecar, after(sidecarGrace)), "RemoveSidecars Outlived"},
		"in one that failed":          {all(outcome(kubejob.Failed), deafSidecar, after(sidecarGrace)), "DeletePod"},
		"within its own grace period": {all(outcome(kubejob.Closed), deafSidecar, ownGrace, after(sidecarGrace)), "Wait"},
	},
}

var (
	masked        = remembers(func(m *Memory) { m.Quote, m.MaskedQuote = "is forbidden: x", "is forbidden: ***" })
	withdrawn     = remembers(func(m *Memory) { m.Token.IsWithdrawn = true })
	cleanedUp     = remembers(func(m *Memory) { m.IsCleanedUp = true })
	metered       = annotated(kubejob.MeteringAnnotation, `{"step":"test"}`)
	resized       = annotated(kubejob.MeteringAnnotation, `{"step":"test","resized":true}`)
	agentExitSeen = remembers(func(m *Memory) { m.FirstSeen.AgentExit = created })
	lastChance    = annotated(kubejob.HistoryAnnotation, `{"losses":2}`)
	ownGrace      = annotated(kubejob.OwnGraceAnnotation, "true")
)

func failureSeen(d time.Duration) change {
	return remembers(func(m *Memory) { m.FirstSeen.WorkerFailure = created.Add(d) })
}

func retriesOn(kind cause.Kind) change {
	return func(f *scene) { f.Config.RetryOn = []string{string(kind)} }
}

func describe(action Action, now time.Time) string {
	words := string(action.Verb)
	if action.Cause != nil {
		words += " " + string(action.Cause.Kind)
	}
	if action.Outcome != "" {
		words += " " + string(action.Outcome)
	}
	if !action.RecheckAt.IsZero() {
		words += fmt.Sprint(", again in ", action.RecheckAt.Sub(now))
	}
	return words
}

func TestNext(t *testing.T) {
	for phase, cases := range nextCases {
		for name, test := range cases {
			s := sceneOf(test.given)
			if got := PhaseOf(s.attempt().Observed, s.Now); got != phase {
				t.Errorf("%s, %s: the phase is %s", phase, name, got)
			}
			if got := describe(Next(s.attempt(), s.Remote, s.Now), s.Now); got != test.want {
				t.Errorf("%s, %s:\n got %s\nwant %s", phase, name, got, test.want)
			}
		}
	}
}

// Acquire is the point of no return, so no answer from before the agent ended may fail or replace a job.
func TestOnlyAFreshAnswerEndsAJobThatWaits(t *testing.T) {
	for _, cases := range nextCases {
		for name, test := range cases {
			s := sceneOf(test.given)
			s.Remote.IsFresh = false
			if verb := Next(s.attempt(), s.Remote, s.Now).Verb; verb == Fail || verb == Replace || verb == DeclineSize || verb == Retry {
				t.Errorf("%s: %s on an old answer", name, verb)
			}
		}
	}
}

func TestPodFromBeforeAResumeIsNotBlamed(t *testing.T) {
	s := sceneOf(lostAtGate, podGone, func(f *scene) {
		f.Job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: corev1.ConditionFalse}}
		f.Job.Status.StartTime, f.Job.Status.Failed = new(at(time.Minute)), 1
	})
	if got := describe(Next(s.attempt(), s.Remote, s.Now), s.Now); got != "Wait, again in 10s" {
		t.Errorf("got %s, want the second pod awaited", got)
	}
}

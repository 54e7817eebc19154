package kubejob

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// Record is a Job with all that Slipway stores on it decoded. It is not changed once read.
type Record struct {
	Job *batchv1.Job
	// UUID is that of its Buildkite job. It is empty while a warm pod's Job is parked.
	UUID, Queue string
	// Number says which attempt at that job it is, from 1.
	Number  int
	History History

	// HasGate is false for a Job of agent-stack-k8s.
	HasGate bool
	// Workers are the containers that the agent's gate waits for, in running order.
	Workers        []string
	AwaitsToken    bool
	OwnGracePeriod bool
	// ChangedByStep has the containers and volumes that the step's plugin bears on.
	ChangedByStep []string

	Flavor      string
	Preemptible bool
	// Demand is what its job is charged, or nothing if that was not measured.
	Demand []demand.Pods

	Group Group
	// KueueQueue is its LocalQueue, if Kueue admits it.
	KueueQueue string

	// Pool and Shape are set for a warm pod's Job, and ClaimedAt and Saved once that has its job.
	Pool, Shape string
	ClaimedAt   time.Time
	Saved       time.Duration
	// InputVersions and LearnedFrom are set only until the claim.
	InputVersions InputVersions
	LearnedFrom   LearnedFrom

	// Cache is zero unless it has a cache volume.
	Cache CacheLease

	Metering Metering

	// Hold is how long its pod stays if its job fails. HeldUntil is set once it has.
	Hold      time.Duration
	HeldUntil time.Time
	Sidecars  SidecarsTold
	// DeclaredSidecars excludes those that a webhook injects. It is nil, not empty, if the Job's release did not record them.
	DeclaredSidecars []string

	// Wait is the last reason for which its agent had not started.
	Wait Wait
	// StoppedFor is why Slipway stopped it, or nil.
	StoppedFor *cause.Cause
	// Outcome is empty until it has been reported.
	Outcome Outcome
	// ReportedAt is when that was, for a Job that is metered.
	ReportedAt time.Time
}

// Read decodes a Job. What is missing or mangled reads as the zero value.
func Read(job *batchv1.Job) *Record {
	stored := job.Annotations
	number, _ := strconv.Atoi(stored[AttemptAnnotation])
	saved, _ := time.ParseDuration(stored[SavedAnnotation])
	hold, _ := time.ParseDuration(stored[HoldAnnotation])
	r := &Record{
		Job:     job,
		UUID:    UUID(job),
		Queue:   queueOf(job),
		Number:  max(number, 1),
		History: decode[History](stored[HistoryAnnotation]),

		HasGate:        stored[WorkersAnnotation] != "",
		Workers:        decode[[]string](stored[WorkersAnnotation]),
		AwaitsToken:    stored[TokenAnnotation] != "",
		OwnGracePeriod: stored[OwnGraceAnnotation] != "",
		ChangedByStep:  decode[[]string](stored[ChangedAnnotation]),

		Flavor:      stored[FlavorAnnotation],
		Preemptible: stored[PreemptibleAnnotation] == "true",
		Demand:      decode[[]demand.Pods](stored[DemandAnnotation]),

		Group:      groupOf(job),
		KueueQueue: job.Labels[KueueLabel],

		Pool:      stored[WarmAnnotation],
		Shape:     stored[ShapeAnnotation],
		ClaimedAt: parseTime(stored[ClaimedAtAnnotation]),
		Saved:     saved,

		InputVersions: decode[InputVersions](stored[InputsAnnotation]),
		LearnedFrom:   decode[LearnedFrom](stored[LearnedFromAnnotation]),

		Cache:    CacheLeaseOf(job),
		Metering: decode[Metering](stored[MeteringAnnotation]),

		Hold:      hold,
		HeldUntil: parseTime(stored[HeldUntilAnnotation]),
		Sidecars:  decode[SidecarsTold](stored[SidecarsAnnotation]),

		DeclaredSidecars: decode[[]string](stored[DeclaredSidecarsAnnotation]),

		Wait:       decode[Wait](stored[WaitAnnotation]),
		StoppedFor: decode[*cause.Cause](stored[CauseAnnotation]),
		Outcome:    Outcome(stored[OutcomeAnnotation]),
		ReportedAt: parseTime(stored[ReportedAtAnnotation]),
	}
	r.History.Since = cmp.Or(r.History.Since, r.AdmittedAt())
	return r
}

// AdmittedAt is when the Job got its job.
func (r *Record) AdmittedAt() time.Time { return cmp.Or(r.ClaimedAt, r.Job.CreationTimestamp.Time) }

// CompareAttempts orders the Jobs of one job, the earliest first.
func CompareAttempts(a, b *Record) int {
	return cmp.Or(cmp.Compare(a.Number, b.Number), a.AdmittedAt().Compare(b.AdmittedAt()))
}

// IsFinished reports whether Kubernetes has marked the Job complete or failed.
func (r *Record) IsFinished() bool { return Finished(r.Job) }

// HasFailed reports whether it was marked failed.
func (r *Record) HasFailed() bool { return Condition(r.Job, batchv1.JobFailed) != nil }

// FinishedAt is when it finished, or zero.
func (r *Record) FinishedAt() time.Time {
	if end := cmp.Or(Condition(r.Job, batchv1.JobComplete), Condition(r.Job, batchv1.JobFailed)); end != nil {
		return end.LastTransitionTime.Time
	}
	return time.Time{}
}

// IsSuspended reports whether something, such as Kueue, is holding the Job back.
func (r *Record) IsSuspended() bool { return ptr.Deref(r.Job.Spec.Suspend, false) }

// IsExpiring reports whether its deadline has been lowered so that Kubernetes ends it.
func (r *Record) IsExpiring() bool { return ptr.Deref(r.Job.Spec.ActiveDeadlineSeconds, 0) == 1 }

// IsParked reports whether it is a warm pod's Job that has no job.
func (r *Record) IsParked() bool { return r.UUID == "" && r.Pool != "" }

// IsClaimed reports whether it was parked before it had its job.
func (r *Record) IsClaimed() bool { return !r.ClaimedAt.IsZero() }

// IsGateShut reports whether its gate waits for the rest of its group.
func (r *Record) IsGateShut() bool { return r.Group.Gated && r.Group.OpenedAt.IsZero() }

// SentBackFor is why Slipway stopped the Job so that its job would wait again, or
// empty. That is no loss of an attempt, and gives the job no claim to go first.
func (r *Record) SentBackFor() cause.Kind {
	if r.StoppedFor != nil && r.StoppedFor.Kind.SendsBack() {
		return r.StoppedFor.Kind
	}
	return ""
}

// BarsAnother reports whether it rules out a further attempt: it is unfinished, or has yet to be reported.
func (r *Record) BarsAnother() bool { return !r.IsFinished() || r.Outcome == "" }

// Unit names what starts or waits as one: its gang, or else its job.
func (r *Record) Unit() string { return cmp.Or(r.Group.Gang, r.UUID) }

// EveryContainer stands for all of them in [Record.ChangedByStep].
var EveryContainer = cause.ContainerPart("*")

// IsChangedByStep reports whether the step's plugin bears on how a container or a volume works.
func (r *Record) IsChangedByStep(part cause.Part) bool {
	part.Class = ""
	changesAll := part.Kind == cause.Container && slices.Contains(r.ChangedByStep, EveryContainer.String())
	return changesAll || slices.Contains(r.ChangedByStep, part.String())
}

// Observed is a Job and its pod, as last seen.
type Observed struct {
	*Record
	// Pod is nil if none has been seen. With PodGone, it is the pod as it was when it was deleted.
	Pod       *corev1.Pod
	PodGone   bool
	PodGoneAt time.Time // by our own clock
	// Deleted is set if someone has deleted the Job.
	Deleted bool
	// QuietSince is when, by our own clock, the Job was first seen or was last seen to
	// lose a pod, count a failure, or be stopped, resumed or deleted.
	QuietSince time.Time
}

// LivePod is the pod, unless it is gone.
func (o Observed) LivePod() *corev1.Pod {
	if o.PodGone {
		return nil
	}
	return o.Pod
}

// annotation is whatever is stored as JSON.
type annotation interface {
	*cause.Cause | Wait | History | []string | Group | []demand.Pods | CacheLease | Metering | SidecarsTold | InputVersions | LearnedFrom
}

// Encode returns a value as its annotation holds it.
func Encode[T annotation](value T) string {
	data, _ := json.Marshal(value) // these always encode
	return string(data)
}

func decode[T annotation](text string) (value T) {
	if text != "" {
		_ = json.Unmarshal([]byte(text), &value)
	}
	return value
}

// FormatTime returns a time as its annotation holds it.
func FormatTime(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

func parseTime(text string) (at time.Time) {
	if text != "" {
		at, _ = time.Parse(time.RFC3339Nano, text)
	}
	return at
}

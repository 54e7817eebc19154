// Package kubejob defines what Slipway records on a Kubernetes Job, and reads it back.
//
// These labels and annotations are the only state that Slipway has. Jobs outlive
// an upgrade, so a key or its format can be added to but never changed.
package kubejob

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
)

// Labels and annotations that agent-stack-k8s defined.
const (
	UUIDLabel         = "buildkite.com/job-uuid"
	ControllerIDLabel = "buildkite.com/controller-id"
	TagLabelPrefix    = "tag.buildkite.com/"

	PriorityAnnotation   = "buildkite.com/job-priority"
	PipelineAnnotation   = "buildkite.com/pipeline-slug"
	BranchAnnotation     = "buildkite.com/build-branch"
	StepKeyAnnotation    = "buildkite.com/step-key"
	BuildURLAnnotation   = "buildkite.com/build-url"
	RepositoryAnnotation = "buildkite.com/build-repo"
)

// Slipway's own annotations.
const (
	Prefix = "slipway.ci/"

	AttemptAnnotation     = Prefix + "attempt"          // from 1
	QueueAnnotation       = Prefix + "queue"            // the queue's key
	TagsAnnotation        = Prefix + "tags"             // JSON list of key=value
	ScheduledAtAnnotation = Prefix + "scheduled-at"     // RFC 3339
	WorkersAnnotation     = Prefix + "workers"          // JSON list of the containers that the gate waits for
	HistoryAnnotation     = Prefix + "history"          // JSON: a History
	WaitAnnotation        = Prefix + "wait"             // JSON: a Wait
	CauseAnnotation       = Prefix + "cause"            // JSON: why Slipway stopped the Job
	OutcomeAnnotation     = Prefix + "outcome"          // an Outcome
	DemandAnnotation      = Prefix + "demand"           // JSON list of demand.Pods: what the job is charged
	FlavorAnnotation      = Prefix + "flavor"           // the flavor that it was admitted to
	TokenAnnotation       = Prefix + "token"            // "true" if its agent waits for a job acquisition token
	ChangedAnnotation     = Prefix + "changed-by-step"  // JSON list of the containers and volumes that its step has a hand in
	OwnGraceAnnotation    = Prefix + "own-grace-period" // "true" if its step or the operator gave the pod a grace period
	CheckoutInAnnotation  = Prefix + "checkout-in"      // the command container that also checks out, if one does
	PreemptibleAnnotation = Prefix + "preemptible"      // "true" if its step is marked so
)

// Names of the containers that Slipway adds.
const (
	AgentContainer     = "agent"
	CheckoutContainer  = "checkout"
	CopyAgentContainer = "copy-agent"
)

// WorkspacePath is where a job's containers share its files.
const WorkspacePath = "/workspace"

// IsReserved reports whether a label or an annotation is one by which Slipway counts, charges, claims or finds Jobs.
func IsReserved(key string) bool {
	return strings.HasPrefix(key, Prefix) || slices.Contains([]string{
		UUIDLabel, ControllerIDLabel, TagLabelPrefix + "queue", PriorityAnnotation, PipelineAnnotation, BranchAnnotation, StepKeyAnnotation,
	}, key)
}

// UUID is the Buildkite job that a Job or pod is for.
func UUID(object metav1.Object) string {
	return object.GetLabels()[UUIDLabel]
}

// Name is the name of the Job for one attempt at a Buildkite job.
func Name(prefix, uuid string, attempt int) string {
	rest := uuid
	if attempt > 1 {
		rest += "-" + strconv.Itoa(attempt)
	}
	// A Job's name becomes a label value on its pod.
	room := max(content.LabelValueMaxLength-len(rest), 0)
	return prefix[:min(len(prefix), room)] + rest
}

// Finished reports whether the Job is complete or has failed.
func Finished(job *batchv1.Job) bool {
	return Condition(job, batchv1.JobComplete) != nil || Condition(job, batchv1.JobFailed) != nil
}

// Condition returns the Job's condition of this type, if it is true.
func Condition(job *batchv1.Job, kind batchv1.JobConditionType) *batchv1.JobCondition {
	i := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
	if i < 0 {
		return nil
	}
	return &job.Status.Conditions[i]
}

// Describe returns the annotations from which Source rebuilds job. Buildkite
// tells these things only while it lists a job, which it stops on reservation.
func Describe(job *api.Job) map[string]string {
	return map[string]string{
		QueueAnnotation:       job.Queue,
		PipelineAnnotation:    cmp.Or(job.Pipeline, job.Env["BUILDKITE_PIPELINE_SLUG"]),
		BranchAnnotation:      cmp.Or(job.Branch, job.Env["BUILDKITE_BRANCH"]),
		TagsAnnotation:        Encode(append([]string{}, job.Tags...)),
		PriorityAnnotation:    strconv.Itoa(job.Priority),
		ScheduledAtAnnotation: FormatTime(job.ScheduledAt),
	}
}

// Source is the Buildkite job that a Job is for, without its command and env.
func (r *Record) Source() *api.Job {
	stored := r.Job.Annotations
	priority, _ := strconv.Atoi(stored[PriorityAnnotation])
	build, _ := strconv.Atoi(path.Base(stored[BuildURLAnnotation]))
	return &api.Job{
		BuildNumber: build,
		UUID:        r.UUID,
		Queue:       r.Queue,
		Priority:    priority,
		Tags:        decode[[]string](stored[TagsAnnotation]),
		ScheduledAt: parseTime(stored[ScheduledAtAnnotation]),
		Pipeline:    stored[PipelineAnnotation],
		Branch:      stored[BranchAnnotation],
		StepKey:     stored[StepKeyAnnotation],
	}
}

func queueOf(job *batchv1.Job) string {
	if queue, ok := job.Annotations[QueueAnnotation]; ok {
		return queue
	}
	return job.Labels[TagLabelPrefix+"queue"]
}

// OwnerReferences makes an object go when all of these Jobs have.
func OwnerReferences(jobs ...*batchv1.Job) (owners []metav1.OwnerReference) {
	for _, job := range jobs {
		owners = append(owners, metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID})
	}
	return owners
}

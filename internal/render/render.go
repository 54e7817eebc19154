// Package render turns a Buildkite job into a Kubernetes Job. It does no I/O.
//
// The users' layers are applied first, in order. Then come the values that
// depend on all of them, and the result is the pod's shape. The ticket, which
// makes it this job's pod, is added last.
package render

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/render/policy"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Input is everything that a Job depends on. Rendering never changes it.
type Input struct {
	Config  *api.Config
	Job     *api.Job
	Version string // Slipway's, for the agent's tags
	Attempt int    // from 1, for the names of the job's objects
	// JobToken is set if the agent is to wait for a job acquisition token, and not be given the cluster's.
	JobToken bool
	// Example is set for a job that the operator made up, which may have any resource class.
	Example bool
	// Template returns the spec of a PodTemplate, or nil if it does not exist.
	Template func(name string) (*corev1.PodSpec, error)
	// Sizing is zero unless the config has right-size.
	Sizing Sizing
}

// Result is a rendered job.
type Result struct {
	Job     *batchv1.Job    // of the first attempt; it shares with the input, so change only a copy
	Notices decode.Problems // what the step's author should know, though it runs
	// Cautions are about what is rightly written, and will not do all that its author may expect.
	Cautions decode.Problems
	// Warnings are policy breaches that the config warns of and does not refuse.
	Warnings decode.Problems
	Fit      *Fit // nil unless the config has warm pods
	Group    Group
	// Cache is nil unless the step has a cache, or the checkout a managed mirror.
	Cache *CacheRequest
	// SizeNotes say what right-size has changed, or why it could not.
	SizeNotes []string
}

// Job renders a job. An error is a [decode.Problems] that names the fields at
// fault, and comes with the notices, which may explain it.
func Job(in Input) (Result, error) {
	result, err := jobAsSized(in)
	if err == nil || len(in.Sizing.Needs) == 0 {
		return result, err
	}
	// A learned size is never why a step is refused.
	in.Sizing = Sizing{}
	result, ownErr := jobAsSized(in)
	if ownErr == nil {
		result.SizeNotes = []string{fmt.Sprintf("The step keeps its own size, since the learned one is not allowed: %v", err)}
	}
	return result, ownErr
}

func jobAsSized(in Input) (Result, error) {
	d, notices, err := shaped(in)
	result := Result{Notices: notices}
	if err != nil {
		return result, err
	}
	result.Warnings, err = d.judge()
	if err != nil {
		return result, err
	}
	d.notices = nil // those so far are in the result
	result.Cache = d.cacheRequest()
	d.addCache()
	d.addHold()
	d.noteUnawaitedSidecars()
	result.Notices = append(result.Notices, d.notices...)
	result.Cautions = d.cautions
	t, err := d.ticket()
	if err != nil {
		return result, err
	}
	if in.Config.HasWarmPods() {
		result.Fit = d.fit(t)
	}
	d.stamp(t)
	d.addLateChannel(d.awaitsToken(), d.group.Gated())
	job := d.jobWith(d.metadata())
	job.Spec.ActiveDeadlineSeconds = new(d.deadlineSeconds() + d.holdSeconds())
	d.sendToKueue(job)
	markAttempt(job, d.Config.JobPrefix, 1, kubejob.History{})
	result.Job, result.Group, result.SizeNotes = job, d.group, d.sizeNotes
	return result, nil
}

// shaped returns a draft that lacks only its ticket, and the notices about its plugin.
func shaped(in Input) (*draft, decode.Problems, error) {
	settings, notices, err := plugin.Parse(in.Job.Env["BUILDKITE_PLUGINS"])
	switch {
	case in.Config.ProhibitKubernetesPlugin && (settings != nil || err != nil):
		return nil, nil, notOffered(
			"kubernetes",
			"this cluster prohibits the plugin (prohibit-kubernetes-plugin); remove it, and use the step's image or a resource_class",
		)
	case err != nil:
		return nil, notices, err
	case settings == nil:
		settings = &plugin.Kubernetes{}
	}
	if err := checkLists(settings); err != nil {
		return nil, notices, err
	}
	in.Config = ProtectPatchedTokens(in.Config)
	d := newDraft(in, settings)
	if err := d.withholdGitCredentials(); err != nil {
		return nil, notices, err
	}
	if err := d.readGroup(); err != nil {
		return nil, notices, err
	}
	d.readHold()
	err = d.shape()
	return d, append(notices, d.notices...), err
}

// draft is a pod on its way through the phases of rendering.
type draft struct {
	Input
	plugin *plugin.Kubernetes

	group Group
	// groupEnv tells the step's containers of its gang and its objects.
	groupEnv []corev1.EnvVar

	pod         corev1.PodSpec
	annotations map[string]string
	// layered is a copy of the pod after the layers and before derived values. It is nil if the step has nothing to judge.
	layered *corev1.PodSpec
	// stepsSpec is the step's podSpec or template, with its containers named.
	stepsSpec corev1.PodSpec
	// stepPatch is the step's podSpecPatch, once it has been decoded.
	stepPatch *corev1.PodSpec
	// keys are those that the step sets in its plugin.
	keys []string
	// agentPrivilege is what the operator gives the agent that a step must not get.
	agentPrivilege policy.AgentPrivilege
	// commands are the containers that run a command, in running order.
	commands []command
	// patched holds the names of the containers that a patch names.
	patched map[string]bool
	// images says which field gave each container its image, for errors.
	images map[string]imageOrigin
	// notices are about what the step wrote to no effect.
	notices  decode.Problems
	cautions decode.Problems
	// clashes are volumes that were given one name.
	clashes decode.Problems
	// classTolerations wait here until the patches are through.
	classTolerations []corev1.Toleration
	// hold is how long the pod stays if its job fails.
	hold time.Duration
	// sizeNotes say what right-size has done. It may have changed a container, and may have raised a request.
	sizeNotes           []string
	isResized, isRaised bool
	// declaredResources has each container's usage.DigestResources before right-size.
	declaredResources map[string]string
}

func newDraft(in Input, settings *plugin.Kubernetes) *draft {
	d := &draft{Input: in, plugin: settings, keys: settings.Keys()}
	d.annotations, d.patched, d.images = map[string]string{}, map[string]bool{}, map[string]imageOrigin{}
	d.agentPrivilege = d.findAgentPrivilege()
	return d
}

// shape makes the pod without its job.
func (d *draft) shape() error {
	if err := d.layer(); err != nil {
		return err
	}
	d.resize()
	if d.asksForSomething() {
		d.layered = d.pod.DeepCopy()
	}
	d.keepMountsFromAgent()
	d.addClassTolerations()
	d.derivePriorityClass()
	d.takeCommands()
	d.deriveSecurity()
	d.deriveEnv()
	d.deriveWorkspace()
	d.supplyPodName()
	d.deriveTimers()
	d.delaySignals()
	d.derivePullPolicies()
	d.joinGroup()
	d.wrapInGate()
	d.giveCredential()
	d.recordSidecars()
	d.hideTokenVariables()
	d.noteChanges()
	d.noteIgnoredHooks()
	return d.check()
}

func (d *draft) layer() error {
	for _, l := range d.layers() {
		if err := l.apply(l); err != nil {
			return err
		}
		d.noteImages(l)
	}
	err := d.settleContainers()
	if err == nil {
		d.foldCheckout()
	}
	d.mountMirrorsInCommands()
	return err
}

func (d *draft) jobWith(meta metav1.ObjectMeta) *batchv1.Job {
	job := &batchv1.Job{
		APIVersion: "batch/v1", Kind: "Job",
		ObjectMeta: *meta.DeepCopy(),
		Spec: batchv1.JobSpec{
			// A job can be acquired only once, so a second pod would run nothing.
			BackoffLimit: new(int32(0)),
			Template:     corev1.PodTemplateSpec{ObjectMeta: meta, Spec: d.pod},
		},
	}
	job.Namespace = d.Config.Namespace
	delete(job.Labels, kubejob.EgressLabel) // or a later write that copies the Job's labels could restore it on the pod
	return job
}

// ForAttempt returns a copy of job as the given attempt.
func ForAttempt(job *batchv1.Job, prefix string, attempt int, history kubejob.History) *batchv1.Job {
	job = job.DeepCopy()
	markAttempt(job, prefix, attempt, history)
	return job
}

func markAttempt(job *batchv1.Job, prefix string, attempt int, history kubejob.History) {
	job.Name = kubejob.Name(prefix, kubejob.UUID(job), attempt)
	nameTicket(job)
	job.Annotations[kubejob.AttemptAnnotation] = strconv.Itoa(attempt)
	if history != (kubejob.History{}) {
		job.Annotations[kubejob.HistoryAnnotation] = kubejob.Encode(history)
	}
}

func (d *draft) deadlineSeconds() int64 {
	if d.plugin.JobActiveDeadlineSeconds > 0 {
		return d.plugin.JobActiveDeadlineSeconds
	}
	deadline := int64(d.Config.JobActiveDeadlineSeconds)
	// The step's timeout starts with its command, the Job's deadline before its pod.
	const startAndStop = int64(30 * time.Minute / time.Second)
	if minutes, err := strconv.ParseInt(d.Job.Env["BUILDKITE_TIMEOUT"], 10, 32); err == nil && minutes > 0 {
		deadline = max(deadline, minutes*60+startAndStop)
	}
	return deadline
}

func problem(path, format string, args ...any) error {
	return decode.Problems{{Path: path, Message: fmt.Sprintf(format, args...)}}
}

// ErrNotOffered marks a problem that the step might not have on another cluster.
var ErrNotOffered = errors.New("this cluster does not offer it")

func notOffered(path, format string, args ...any) error {
	return notOfferedError{problem(path, format, args...)}
}

type notOfferedError struct{ error }

func (e notOfferedError) Unwrap() []error { return []error{e.error, ErrNotOffered} }

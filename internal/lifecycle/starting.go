package lifecycle

import (
	"cmp"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

const missingAdvice = "Create it in the namespace of the Jobs, or correct its name in the step."

// sidecarRestarts is how often a sidecar may crash while it holds up the pod:
// about half a minute of the kubelet's backoff.
const sidecarRestarts = 3

var (
	missingObject = regexp.MustCompile(`(?i)(secret|configmap|serviceaccount|persistentvolumeclaim) "([^"]*)" not found`)
	missingKey    = regexp.MustCompile(`couldn't find key (\S+) in (Secret|ConfigMap) [^/ ]*/?(\S+)`)
	missingItem   = regexp.MustCompile(`references non-existent (config|secret) key: \S+`)
	failedVolume  = regexp.MustCompile(`for volume "([^"]*)"`)
)

// missingIn finds the words in which a message says that an object or a key is missing, and which that is.
func missingIn(message string) (words string, part cause.Part) {
	if m := missingObject.FindStringSubmatch(message); m != nil {
		return m[0], cause.ObjectPart(m[1], m[2], "")
	}
	if m := missingKey.FindStringSubmatch(message); m != nil {
		return m[0], cause.ObjectPart(m[2], m[3], m[1])
	}
	return missingItem.FindString(message), volumeIn(message)
}

func volumeIn(message string) cause.Part {
	if m := failedVolume.FindStringSubmatch(message); m != nil {
		return cause.VolumePart(m[1])
	}
	return cause.Part{}
}

// onNode explains a pod that has a node and has not opened its gate.
func (f facts) onNode() obstacle {
	if why := f.deadWorker(); why != nil {
		return failing(why, 0)
	}
	for _, find := range []func() obstacle{f.containerObstacle, f.setUpObstacle, f.progress} {
		if o := find(); o.cause != nil {
			return o
		}
	}
	return waiting(cause.Newf(cause.Starting, "Waiting for node %s to start the pod.", f.Pod.Spec.NodeName))
}

// containerObstacle returns the most pressing trouble of any container, whoever added it.
func (f facts) containerObstacle() (worst obstacle) {
	for _, s := range statuses(f.Pod) {
		o := f.troubleOf(s)
		if o.cause != nil && (worst.cause == nil || (o.fatal && (!worst.fatal || o.patience < worst.patience))) {
			worst = o
		}
	}
	return worst
}

func (f facts) troubleOf(s corev1.ContainerStatus) obstacle {
	isUp := s.State.Running != nil && ptr.Deref(s.Started, false)
	if crash := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated); crash != nil && isSidecar(f.Pod, s.Name) && !isUp {
		return obstacle{cause: f.exited(s.Name, crash), fatal: s.RestartCount >= sidecarRestarts && s.State.Running == nil}
	}
	if s.State.Waiting == nil {
		return obstacle{}
	}
	switch reason, message := s.State.Waiting.Reason, s.State.Waiting.Message; reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "ImageInspectError",
		"InvalidImageName", "RegistryUnavailable", "SignatureValidationFailed":
		return f.pullFailure(s.Name, reason, message)
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError",
		"PreCreateHookError", "PreStartHookError", "PostStartHookError":
		why := cause.Newf(cause.ContainerFailed, "Container %s cannot be created (%s).", s.Name, reason).Quoting(message).
			Advise("Correct that container in the step.").In(cause.ContainerPart(s.Name))
		if missing, part := missingIn(message); missing != "" {
			why = cause.Newf(cause.MissingObject, "Container %s cannot be created: %s.", s.Name, missing).Advise(missingAdvice).In(part)
		}
		return failing(why, f.Config.ImagePullBackoffGracePeriod)
	}
	return obstacle{}
}

// sidecarCrash returns how a native sidecar last ended, if it has.
func sidecarCrash(pod *corev1.Pod, s corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if !isSidecar(pod, s.Name) || s.LastTerminationState.Terminated == nil {
		return nil
	}
	return s.LastTerminationState.Terminated
}

// setUpObstacle explains a pod whose volumes or network are not ready. An Event
// stays after its trouble has passed, so any sign of a container rules it out.
func (f facts) setUpObstacle() obstacle {
	if f.isSetUp() {
		return obstacle{}
	}
	for _, reason := range []string{"FailedCreatePodSandBox", "FailedMount", "FailedAttachVolume"} {
		event := f.latestEvent(reason, "")
		if event == nil {
			continue
		}
		if missing, part := missingIn(event.Message); missing != "" {
			why := cause.Newf(cause.MissingObject, "A volume cannot be mounted: %s.", missing).Advise(missingAdvice).In(part)
			return failing(why, f.Config.ImagePullBackoffGracePeriod)
		}
		return waiting(cause.Newf(cause.Starting, "The node cannot set up the pod yet: %s", event.Message).In(volumeIn(event.Message)))
	}
	return obstacle{}
}

// isSetUp holds once the kubelet has mounted the volumes, and gone on to images or containers.
func (f facts) isSetUp() bool {
	hasBegun := func(s corev1.ContainerStatus) bool {
		waiting := s.State.Waiting
		return waiting == nil || (waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing")
	}
	return f.latestEvent("Pulling", "") != nil || slices.ContainsFunc(statuses(f.Pod), hasBegun)
}

// progress says what a healthy pod is doing.
func (f facts) progress() obstacle {
	if pull := f.latestEvent("Pulling", ""); pull != nil {
		if state := status(f.Pod, containerOf(pull)).State; state.Running == nil && state.Terminated == nil {
			return waiting(cause.Newf(cause.Pulling, "Pulling %s.", spec(f.Pod, containerOf(pull)).Image))
		}
	}
	for _, s := range f.Pod.Status.InitContainerStatuses {
		switch {
		case s.State.Running == nil:
		case !isSidecar(f.Pod, s.Name):
			return waiting(cause.Newf(cause.Starting, "Waiting for init container %s to finish.", s.Name).SeeLogOf(s.Name))
		case !ptr.Deref(s.Started, false):
			return waiting(cause.Newf(cause.Starting, "Waiting for sidecar %s to pass its startup probe.", s.Name).SeeLogOf(s.Name))
		}
	}
	return obstacle{}
}

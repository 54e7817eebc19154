package lifecycle

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// created is when the Job and its pod were.
var created = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(d time.Duration) metav1.Time { return metav1.NewTime(created.Add(d)) }

// scene is the inputs of a decision, in a form that tests can change.
type scene struct {
	Attempt
	Job    *batchv1.Job
	Others []scene // of its group
	Remote RemoteState
	Now    time.Time
}

func (s scene) attempt() Attempt {
	a := s.Attempt
	a.Record = kubejob.Read(s.Job)
	a.Memory.FirstSeen = a.Memory.FirstSeen.With(a.Observed, created)
	for _, other := range s.Others {
		a.Siblings = append(a.Siblings, Member{Observed: other.attempt().Observed, Objects: other.Objects})
	}
	return a
}

// examined is a finding, and how far its attempt has come.
type examined struct {
	Finding
	stage string
	ran   bool
}

func (s scene) examine() examined {
	a := s.attempt()
	e := examined{Finding: Examine(a, s.Remote, s.Now), stage: "on the way"}
	if PhaseOf(a.Observed, s.Now).IsOver() {
		e.stage, e.ran = "ended", MayHaveAcquired(a.Observed)
	} else if HasLaunched(a.Observed) {
		e.stage = "launched"
	}
	return e
}

// change is one fact about a pod that otherwise has just reached its node.
type change func(*scene)

func sceneOf(changes ...change) scene {
	meta := metav1.ObjectMeta{Name: "job", CreationTimestamp: at(0)}
	meta.Labels = map[string]string{kubejob.UUIDLabel: "uuid"}
	meta.Annotations = map[string]string{kubejob.WorkersAnnotation: `["build"]`}
	build := corev1.Container{Name: "build", Image: "app:1", Env: []corev1.EnvVar{{Name: "BUILDKITE_CONTAINER_ID"}}}
	build.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Gi")}
	creating := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}

	f := scene{Now: created, Job: &batchv1.Job{ObjectMeta: meta}}
	f.Job.Spec.ActiveDeadlineSeconds, f.Job.Status.StartTime = new(int64(21600)), new(at(0))
	f.Config, f.QuietSince = new(api.DefaultConfig()), created
	f.Pod = &corev1.Pod{ObjectMeta: *meta.DeepCopy()}
	f.Pod.Spec = corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{build, {Name: "agent"}}}
	f.Pod.Spec.TerminationGracePeriodSeconds = new(defaultGraceSeconds)
	f.Pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "build", State: creating}, {Name: "agent", State: creating}}
	for _, c := range changes {
		c(&f)
	}
	return f
}

func after(d time.Duration) change { return func(f *scene) { f.Now = created.Add(d) } }

func in(container string, state corev1.ContainerState) change {
	return func(f *scene) {
		for i, s := range f.Pod.Status.ContainerStatuses {
			if s.Name == container {
				f.Pod.Status.ContainerStatuses[i].State = state
			}
		}
	}
}

func runs(container string) change {
	return in(container, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at(0)}})
}

func exits(container string, code int32, reason string) change {
	terminated := &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: at(0), FinishedAt: at(0)}
	return in(container, corev1.ContainerState{Terminated: terminated})
}

func waits(reason, message string) change {
	return in("build", corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
}

func event(d time.Duration, reason, message string) change {
	return func(f *scene) {
		build := corev1.ObjectReference{FieldPath: "spec.containers{build}"}
		f.Events = append(f.Events, &corev1.Event{Reason: reason, Message: message, LastTimestamp: at(d), InvolvedObject: build})
	}
}

func since(d time.Duration, kind cause.Kind) change {
	return func(f *scene) {
		f.Job.Annotations[kubejob.WaitAnnotation] = kubejob.Encode(kubejob.Wait{Kind: kind, Since: created.Add(d)})
	}
}

func condition(kind corev1.PodConditionType, status corev1.ConditionStatus, reason, message string) change {
	return func(f *scene) {
		added := corev1.PodCondition{Type: kind, Status: status, Reason: reason, Message: message}
		f.Pod.Status.Conditions = append(f.Pod.Status.Conditions, added)
	}
}

func unbound(message string) change {
	return func(f *scene) {
		f.Pod.Spec.NodeName = ""
		condition(corev1.PodScheduled, corev1.ConditionFalse, "Unschedulable", message)(f)
	}
}

func untaken(d time.Duration) change { return func(f *scene) { f.Remote.UntakenAt = created.Add(d) } }
func noPod(f *scene)                 { f.Pod = nil }
func suspended(f *scene)             { f.Job.Spec.Suspend = new(true) }
func shared(f *scene)                { f.Config.SharedQueue = true }
func ungated(f *scene)               { delete(f.Job.Annotations, kubejob.WorkersAnnotation) }
func deleted(f *scene) {
	f.Pod.DeletionTimestamp, f.Pod.DeletionGracePeriodSeconds = new(at(time.Minute)), new(int64(60))
}

func sidecar(status corev1.ContainerStatus) change {
	return func(f *scene) {
		status.Name = "db"
		f.Pod.Spec.InitContainers = []corev1.Container{{Name: "db", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		f.Pod.Status.InitContainerStatuses = []corev1.ContainerStatus{status}
	}
}

func triedSince(d time.Duration) change {
	return func(f *scene) {
		f.Job.Annotations[kubejob.HistoryAnnotation] = kubejob.Encode(kubejob.History{Since: created.Add(d)})
	}
}

// summary is a finding in one line: stage, what to do, kind and message.
func summary(f examined) string {
	words := []string{f.stage}
	for _, flag := range []struct {
		set  bool
		word string
	}{{f.Stop, "stop"}, {f.ran, "ran"}, {f.Disturbed, "disturbed"}} {
		if flag.set {
			words = append(words, flag.word)
		}
	}
	if f.Cause == nil {
		return strings.Join(words, ", ") + "."
	}
	return strings.Join(words, ", ") + ": " + string(f.Cause.Kind) + ": " + f.Cause.Message
}

func TestExamine(t *testing.T) {
	const (
		minute   = time.Minute
		notFound = `rpc error: code = NotFound desc = failed to pull and unpack image "app:1": ` +
			`failed to resolve reference "app:1": app:1: not found`
		throttled = `Back-off pulling image "app:1": ErrImagePull: toomanyrequests: rate limit; denied`
		quota     = `Error creating: pods "p-x1" is forbidden: exceeded quota: q, ` +
			`requested: cpu=2,memory=1Gi, used: cpu=3,memory=1Gi, limited: cpu=4,memory=1Gi`
		noMemory = "0/9 nodes are available: 9 Insufficient memory. no new claims to deallocate, " +
			"preemption: 0/9 nodes are available: 9 No preemption victims found."
		mountError = `MountVolume.SetUp failed for volume "v" : secret "tls" not found`
	)
	for name, tc := range map[string]struct {
		changes []change
		want    string // the start of the summary
	}{
		"agent waits for a worker": {[]change{runs("agent")}, "on the way: Starting"},
		"gate may have opened":     {[]change{runs("agent"), runs("build"), after(9 * 60 * minute)}, "launched."},

		"pull error after a long wait for a node": {
			[]change{waits("ErrImagePull", notFound), since(0, cause.Unschedulable), after(10 * minute)},
			"on the way: ImagePull: Image app:1 of container build cannot be pulled: app:1: not found",
		},
		"missing image, out of patience": {
			[]change{waits("ErrImagePull", notFound), since(0, cause.ImagePull), after(minute / 2)},
			"on the way, stop: ImagePull",
		},
		"throttled pull": {
			[]change{waits("ImagePullBackOff", throttled), since(0, cause.ImagePull), after(4 * minute)},
			"on the way: ImagePull",
		},
		"throttled pull, out of patience": {
			[]change{waits("ImagePullBackOff", throttled), since(0, cause.ImagePull), after(5 * minute)},
			"on the way, stop: ImagePull",
		},
		"another pull is under way": {
			[]change{
				waits("ImagePullBackOff", throttled),
				event(0, "Failed", "Failed to pull image"),
				event(minute, "Pulling", ""),
				since(0, cause.ImagePull),
				after(6 * minute),
			},
			"on the way: ImagePull",
		},
		"backoff that does not say why": {
			[]change{
				waits("ImagePullBackOff", `Back-off pulling image "app:1"`),
				event(0, "Failed", `Failed to pull image "app:1": `+notFound),
				since(0, cause.ImagePull),
				after(minute),
			},
			"on the way, stop: ImagePull",
		},
		"bad name": {[]change{waits("InvalidImageName", "no")}, "on the way, stop: ImagePull"},
		"mount error": {
			[]change{event(0, "FailedMount", mountError), since(0, cause.MissingObject), after(minute)},
			`on the way, stop: MissingObject: A volume cannot be mounted: secret "tls" not found.`,
		},
		"mount error that passed": {
			[]change{event(0, "FailedMount", mountError), event(minute, "Pulling", ""), since(0, cause.MissingObject), after(minute)},
			"on the way: Pulling: Pulling app:1.",
		},

		"no memory": {[]change{unbound(noMemory)}, "on the way: Unschedulable: Waiting for a node: no node has 64Gi of memory free."},
		"taints too": {
			[]change{unbound("0/3 nodes are available: 1 Insufficient memory, 2 node(s) had untolerated taint {a.io/b: c}.")},
			"on the way: Unschedulable: Waiting for a node: no suitable node has 64Gi of memory free; " +
				"other node(s) had untolerated taint {a.io/b: c}.",
		},
		"too long": {
			[]change{unbound(noMemory), after(15 * minute)},
			"on the way, stop: PendingTimeout: The pod did not start within 15m0s. Waiting for a node",
		},

		"connection trouble": {
			[]change{noPod, event(0, "FailedCreate", "Error creating: etcdserver: leader changed"), since(0, cause.Unavailable), after(minute)},
			"on the way: Unavailable",
		},
		"failed hook": {
			[]change{runs("agent"), exits("build", 143, "Error"), event(0, "FailedPostStartHook", ""), untaken(minute)},
			"launched, stop: ContainerFailed: Container build was stopped because its postStart hook",
		},
		"sidecar that cannot start": {
			[]change{
				sidecar(corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "StartError"}}}),
			},
			"on the way: ContainerFailed: Sidecar db cannot be started.",
		},
		"sidecar that recovered": {
			[]change{
				exits("agent", 0, ""),
				exits("build", 7, ""),
				sidecar(corev1.ContainerStatus{
					RestartCount:         1,
					LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
				}),
			},
			"ended, ran: AgentFailed",
		},

		"full quota": {[]change{noPod, event(0, "FailedCreate", quota), after(60 * minute)}, "on the way: QuotaFull"},
		"more than the quota": {
			[]change{noPod, event(0, "FailedCreate", strings.Replace(quota, "cpu=2", "cpu=5", 1))},
			"on the way, stop: QuotaExceeded: The step needs 5 of cpu",
		},
		"suspended":             {[]change{noPod, suspended, after(60 * minute)}, "on the way: Suspended"},
		"suspended, with a pod": {[]change{suspended, deleted, exits("agent", 143, "Error")}, "on the way: Suspended"},
		"resumed after an hour": {[]change{noPod, since(0, cause.Suspended), after(60 * minute)}, "on the way: Starting"},
		"shared, no node":       {[]change{shared, unbound(noMemory), after(2 * minute)}, "on the way, stop: GivenBack"},
		"shared, suspended":     {[]change{shared, noPod, suspended, after(2 * minute)}, "on the way, stop: GivenBack"},
		"shared, suspended everywhere": {
			[]change{shared, noPod, suspended, triedSince(-60 * minute), after(2 * minute)},
			"on the way: Suspended",
		},
		"shared, nobody has room": {
			[]change{shared, unbound(noMemory), triedSince(-15 * minute), after(2 * minute)},
			"on the way: Unschedulable",
		},
		"shared, on a node": {[]change{shared, after(2 * minute)}, "on the way: Starting"},

		"command has failed": {[]change{runs("agent"), exits("build", 1, "Error"), untaken(-minute), after(minute)}, "launched."},
		"worker died before the job": {
			[]change{runs("agent"), exits("build", 255, "Error"), untaken(minute), after(minute)},
			"launched, stop: ContainerFailed",
		},
		"agent never takes the job": {
			[]change{runs("agent"), runs("build"), untaken(16 * minute), after(16 * minute)},
			"launched, stop: AgentFailed",
		},
		"no gate, and a bad image": {
			[]change{ungated, runs("agent"), waits("ErrImagePull", notFound), after(60 * minute)},
			"launched: ImagePull",
		},

		"being deleted":    {[]change{runs("agent"), runs("build"), deleted, after(minute)}, "launched."},
		"pod went unseen":  {[]change{noPod, func(f *scene) { f.Job.Status.Failed = 1 }}, "ended, ran, disturbed: PodDeleted"},
		"never deleted":    {[]change{runs("agent"), runs("build"), deleted, after(2 * minute)}, "launched, stop: NodeLost"},
		"passed":           {[]change{exits("agent", 0, ""), exits("build", 0, "")}, "ended, ran: AgentFailed"},
		"taken by another": {[]change{exits("agent", 27, ""), exits("build", 1, "")}, "ended: AgentFailed"},
		"deleted at gate":  {[]change{exits("agent", 143, ""), exits("build", 143, ""), deleted}, "ended, disturbed: PodDeleted"},
		"passed all the same": {
			[]change{
				exits("agent", 0, ""),
				exits("build", 0, ""),
				condition(corev1.DisruptionTarget, corev1.ConditionTrue, "EvictionByEvictionAPI", ""),
			},
			"ended, ran: Evicted",
		},
		"out of memory": {
			[]change{exits("agent", 0, ""), exits("build", 137, "OOMKilled")},
			"ended, ran, disturbed: OutOfMemory: Container build ran out of memory: it has no limit",
		},
		"deadline, before it is said": {
			[]change{exits("agent", 0, ""), exits("build", 255, ""), deleted, after(361 * minute)},
			"ended, ran, disturbed: Deadline",
		},
		"stopped by its gate": {
			[]change{exits("agent", 0, "Completed"), exits("build", 1, ""), func(f *scene) {
				f.Pod.Status.ContainerStatuses[1].State.Terminated.Message = "A command emptied /workspace.\n"
			}},
			"ended, ran, disturbed: ContainerFailed: A command emptied /workspace.",
		},
		"node pressure": {
			[]change{
				exits("agent", 0, ""),
				exits("build", 137, ""),
				func(f *scene) { f.Pod.Status.Reason, f.Pod.Status.Message = "Evicted", "Low on disk." },
			},
			"ended, ran, disturbed: Evicted: The pod was evicted from node n1: Low on disk.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(sceneOf(tc.changes...).examine()); !strings.HasPrefix(got, tc.want) {
				t.Errorf(" got %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestRecheckIsAtTheFirstLimit(t *testing.T) {
	got := sceneOf(waits("ErrImagePull", "not found"), since(time.Minute, cause.ImagePull), after(70*time.Second)).examine().RecheckAt
	if want := created.Add(90 * time.Second); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPodWithNoNodeMovesOnToTheNextFlavor(t *testing.T) {
	for _, tc := range []struct {
		flavors, unplaced int
		waited            time.Duration
		want              cause.Kind
	}{
		{2, 0, time.Minute, cause.Unschedulable}, {2, 0, 2 * time.Minute, cause.Unplaced},
		{2, 6, 2 * time.Minute, cause.Unplaced}, {2, 7, 2 * time.Minute, cause.PendingTimeout}, {9, 7, 2 * time.Minute, cause.Unplaced},
	} {
		f := sceneOf(unbound("0/1 nodes are available: 1 Insufficient memory."), after(tc.waited))
		f.Config.Flavors = make([]api.Flavor, tc.flavors)
		f.Job.Annotations[kubejob.FlavorAnnotation] = "spot"
		f.Job.Annotations[kubejob.HistoryAnnotation] = kubejob.Encode(kubejob.History{Unplaced: tc.unplaced})
		if got := f.examine(); got.Cause.Kind != tc.want || got.Stop == (tc.want == cause.Unschedulable) {
			t.Errorf("%+v: got %s, stop %t", tc, got.Cause.Kind, got.Stop)
		}
	}
}

package lifecycle

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// gated makes it a Job of a group, with its pod at the gate.
func gated(group kubejob.Group) change {
	return func(f *scene) {
		group.Gated = true
		f.Job.Labels[kubejob.GroupLabel] = "r"
		f.Job.Annotations[kubejob.GroupAnnotation], f.Job.Annotations[kubejob.CreatedAnnotation] = kubejob.Encode(group), "true"
		runs("build")(f)
		runs("agent")(f)
	}
}

func ofTwo(sibling ...change) change {
	return func(f *scene) {
		gated(kubejob.Group{Members: 2})(f)
		other := sceneOf(append([]change{gated(kubejob.Group{Members: 2, Rank: 1})}, sibling...)...)
		f.Others = []scene{other}
	}
}

func annotated(key, value string) change { return func(f *scene) { f.Job.Annotations[key] = value } }

func stoppedFor(kind cause.Kind) change {
	return annotated(kubejob.CauseAnnotation, kubejob.Encode(cause.Newf(kind, "Its own cause.")))
}

func jobFailed(f *scene) {
	f.Job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, LastTransitionTime: at(0)}}
}

func owns(o Object) change { return func(f *scene) { f.Objects = append(f.Objects, o) } }

func ownedPod(changes ...change) change {
	return func(f *scene) {
		pod := sceneOf(changes...).Pod
		pod.Name, f.DependentPods = "w-0", append(f.DependentPods, pod)
	}
}

func TestGroups(t *testing.T) {
	var (
		creating  = waits("ContainerCreating", "")
		withDB    = gated(kubejob.Group{Members: 1, Awaited: []string{"Deployment/db"}})
		olderGang = func(f *scene) { f.OlderGangWaits = func() bool { return true } }
		inKueue   = func(f *scene) { f.Job.Labels[kubejob.KueueLabel] = "q" }
	)
	for name, tc := range map[string]struct {
		changes []change
		want    string
	}{
		"all at the gate":        {[]change{ofTwo()}, "open"},
		"one is not":             {[]change{ofTwo(creating)}, "on the way: Gathering: Waiting for member 1"},
		"one's Job fails first":  {[]change{ofTwo(jobFailed)}, "on the way: Gathering: Waiting for member 1"},
		"and then its pod shows": {[]change{ofTwo(jobFailed, deleted)}, "on the way, stop: Regrouping: Member 1"},
		"one's object is not":    {[]change{ofTwo(withDB)}, "on the way: Gathering: Waiting for member"},
		"one is lost for good": {
			[]change{ofTwo(stoppedFor(cause.NodeLost), annotated(kubejob.HistoryAnnotation, `{"losses":2}`))},
			"on the way, stop: GangBroken: Member 1",
		},
		"it has yielded enough": {
			[]change{ofTwo(noNode, creating), after(time.Minute), olderGang, annotated(kubejob.HistoryAnnotation, `{"regroupings":3}`)},
			"on the way: Gathering",
		},
		"an object waits in Kueue": {
			[]change{withDB, owns(Object{Kind: "Deployment", Name: "db", Waiting: "no quota"})},
			"on the way: Gathering: Waiting for Kueue to admit Deployment/db: no quota.",
		},
		"not all was created": {[]change{ofTwo(), annotated(kubejob.CreatedAnnotation, "")}, "on the way: Gathering: Waiting for the rest"},
		"nor will be": {
			[]change{ofTwo(), annotated(kubejob.CreatedAnnotation, ""), after(time.Minute)},
			"on the way, stop: Regrouping",
		},
		"it does not assemble": {
			[]change{ofTwo(noNode, creating), after(5 * time.Minute)},
			"on the way, stop: Unplaced: The gang did not assemble within 5m0s",
		},
		"it keeps its part": {[]change{ofTwo(noNode, creating), after(time.Minute)}, "on the way: Gathering"},
		"but not from an older": {
			[]change{ofTwo(noNode, creating), after(time.Minute), olderGang},
			"on the way, stop: Regrouping: The gang had room",
		},
		"one is cancelled": {[]change{ofTwo(stoppedFor(cause.Outlived))}, "on the way, stop: GangBroken: Member 1"},
		"one fails": {
			[]change{ofTwo(stoppedFor(cause.ImagePull))},
			"on the way, stop: ImagePull: Member 1 of the gang did not start. Its own cause.",
		},
		"one is lost":            {[]change{ofTwo(stoppedFor(cause.NodeLost))}, "on the way, stop: Regrouping: Member 1"},
		"one's Job is removed":   {[]change{gated(kubejob.Group{Members: 2})}, "on the way, stop: Regrouping"},
		"one fails once started": {[]change{ofTwo(opened, stoppedFor(cause.OutOfMemory))}, "open"},
		"opened":                 {[]change{ofTwo(), opened}, "launched."},
		"an object is not ready": {[]change{withDB}, "on the way: Gathering: Waiting for Deployment/db"},
		"it is":                  {[]change{withDB, owns(Object{Kind: "Deployment", Name: "db", Ready: true})}, "open"},
		"its image is no image": {
			[]change{withDB, ownedPod(waits("InvalidImageName", ""))},
			"on the way, stop: ImagePull: Pod w-0, of the step's resources",
		},
		"its pods are refused": {
			[]change{withDB, owns(Object{Kind: "Deployment", Name: "db", Refusal: `pods "db-1" is forbidden: violates PodSecurity`})},
			"on the way: Rejected: Deployment/db",
		},
		"it has failed": {
			[]change{withDB, owns(Object{Kind: "JobSet", Name: "s", Failure: "x"}), ownedPod(exits("build", 3, "Error"))},
			"on the way, stop: ObjectFailed: JobSet/s failed before the step could start: x. Worker w-0",
		},
		"a worker fails later": {
			[]change{withDB, opened, ownedPod(exits("build", 3, "Error"))},
			"launched: ObjectFailed: Worker w-0 failed: Container build exited with code 3.",
		},
		"Kueue's reason": {
			[]change{inKueue, suspended, noPod, owns(Object{Kind: Workload, Waiting: "no quota"}), after(time.Hour)},
			"on the way: Suspended: Waiting in Kueue's queue q: no quota.",
		},
		"deactivated": {
			[]change{inKueue, suspended, noPod, owns(Object{Kind: Workload, Failure: "x"})},
			"on the way, stop: Deactivated",
		},
		"and stopped for it": {[]change{suspended, noPod, stoppedFor(cause.Deactivated)}, "ended, disturbed: Deactivated"},
		"Volcano's queue": {
			[]change{noNode, owns(Object{Kind: PodGroup, Waiting: "no quota"}), after(time.Hour)},
			"on the way: Suspended: Waiting in Volcano's queue: no quota.",
		},
		"which is not held to it": {[]change{since(0, cause.Suspended), after(time.Hour)}, "on the way: Starting"},
		"Volcano says nothing":    {[]change{noNode, owns(Object{Kind: PodGroup}), after(time.Hour)}, "on the way, stop: PendingTimeout"},
	} {
		finding := sceneOf(tc.changes...).examine()
		got := summary(finding)
		if finding.Open {
			got = "open"
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestMemberDoesNotTimeOutWhileAnotherIsAwaited(t *testing.T) {
	f := sceneOf(ofTwo(jobFailed))
	f.Now = created.Add(f.Config.PodPendingTimeout)
	f.Others[0].Job.Status.Conditions[0].LastTransitionTime.Time = f.Now
	if got := f.examine(); got.Stop || !got.RecheckAt.Equal(f.Now.Add(timeouts.PodLag)) {
		t.Errorf("got %q, to be looked at again at %v", summary(got), got.RecheckAt)
	}
}

func TestMemberWhosePodIsGoneIsNotSaidToHaveEnded(t *testing.T) {
	why := sceneOf(ofTwo(noPod, annotated(kubejob.OutcomeAnnotation, string(kubejob.Retrying)))).examine().Cause
	if want := "Member 1 of the gang did not start. The pod was removed."; why == nil || why.Message != want {
		t.Errorf("the cause is %v, want %q", why, want)
	}
}

func TestOnlyAPodThatMayHaveHadTheJobIsEvicted(t *testing.T) {
	evicted := owns(Object{Kind: Workload, Eviction: "for another"})
	eviction := func(changes ...change) *cause.Cause {
		s := sceneOf(append(changes, suspended, deleted, evicted)...)
		return factsOf(s.attempt(), s.Remote, s.Now).eviction()
	}
	if why := eviction(); why != nil {
		t.Errorf("a pod that never started: %v", why)
	}
	if why := eviction(atGate); why == nil || why.Message != "Kueue evicted the job: for another." {
		t.Errorf("a pod that ran: %v", why)
	}
}

func TestMemberIsNotAwaitedForEverWhenItsJobNeverFinishes(t *testing.T) {
	lostUnseen := ofTwo(noPod, func(f *scene) { f.Job.Status.Failed = 1 })
	if got := sceneOf(lostUnseen).examine(); got.Stop || !got.RecheckAt.Equal(created.Add(timeouts.PodLag)) {
		t.Errorf("at once: %q, to be looked at again at %v", summary(got), got.RecheckAt)
	}
	lagged := sceneOf(lostUnseen, after(timeouts.PodLag))
	if got := summary(lagged.examine()); !strings.HasPrefix(got, "on the way, stop: Regrouping: Member 1") {
		t.Errorf("later: %q", got)
	}
}

func TestCauseFromAThirdMemberIsPassedOnAsItIs(t *testing.T) {
	third := fromMember(cause.Newf(cause.ImagePull, "No image."), 2)
	if got := sceneOf(ofTwo(annotated(kubejob.CauseAnnotation, kubejob.Encode(third)))).examine().Cause; got.Message != third.Message {
		t.Errorf("the cause is %q, want %q", got.Message, third.Message)
	}
}

package doctor

import (
	"context"
	"errors"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	k8stesting "k8s.io/client-go/testing"

	"github.com/slipway-ci/slipway/internal/cli/release"
)

// installation is a release in namespace "ci" of a fake cluster.
type installation struct {
	*testing.T
	*exam
	k8s *fake.Clientset
}

func inCI(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name, Namespace: "ci"} }

func controllerPod(name string, ready corev1.ConditionStatus) *corev1.Pod {
	config := &corev1.ConfigMapVolumeSource{Name: "config"}
	pod := &corev1.Pod{ObjectMeta: inCI(name)}
	pod.Labels = map[string]string{release.Label: "slipway"}
	pod.Spec.ServiceAccountName = "controller"
	pod.Spec.Volumes = []corev1.Volume{{Name: "config", ConfigMap: config}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	return pod
}

func install(t *testing.T, config string, objects ...runtime.Object) *installation {
	objects = append(objects,
		&corev1.Namespace{Name: "ci"},
		&corev1.ConfigMap{ObjectMeta: inCI("config"), Data: map[string]string{"config.yaml": "namespace: ci\n" + config}},
		&corev1.ServiceAccount{ObjectMeta: inCI("default")},
		controllerPod("controller", corev1.ConditionTrue),
	)
	k8s := fake.NewSimpleClientset(objects...)
	cluster := &release.Cluster{Client: k8s, Namespace: "ci"}
	return &installation{T: t, k8s: k8s, exam: &exam{Cluster: cluster, dynamic: dynamicfake.NewSimpleDynamicClient(scheme.Scheme, objects...)}}
}

// expect reads the config and runs a check, which must find so many faults and print each of these texts.
func (i *installation) expect(run func(context.Context) []finding, faults int, texts ...string) {
	i.Helper()
	var out strings.Builder
	found := check{"config", i.readConfig}.report(i.Context(), &out)
	if run != nil {
		found += check{"check", run}.report(i.Context(), &out)
	}
	if found != faults {
		i.Errorf("%d faults, want %d:\n%s", found, faults, &out)
	}
	for _, text := range texts {
		if !strings.Contains(out.String(), text) {
			i.Errorf("the report lacks %q:\n%s", text, &out)
		}
	}
}

// deny lets the controller's account do all but one verb on one resource, and nobody else do anything.
func (i *installation) deny(verb, resource string) {
	i.k8s.PrependReactor("create", "subjectaccessreviews", func(action k8stesting.Action) (bool, runtime.Object, error) {
		review := action.(k8stesting.CreateAction).GetObject().(*authorizationv1.SubjectAccessReview)
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = review.Spec.User == "system:serviceaccount:ci:controller" && (asked.Verb != verb || asked.Resource != resource)
		return true, review, nil
	})
}

// answerPodCreates answers with err. It fails the test for a create that is no dry run.
func (i *installation) answerPodCreates(err error) {
	i.k8s.PrependReactor("create", "pods", func(action k8stesting.Action) (bool, runtime.Object, error) {
		if len(action.(k8stesting.CreateActionImpl).CreateOptions.DryRun) == 0 {
			i.Error("doctor created a pod")
		}
		return true, &corev1.Pod{}, err
	})
}

func TestConfigIsTheReleases(t *testing.T) {
	sound := install(t, "max-in-flight: 7")
	sound.expect(nil, 0, "ok    config")
	if sound.cfg.MaxInFlight != 7 {
		t.Errorf("max-in-flight is %d, want the release's 7", sound.cfg.MaxInFlight)
	}
	install(t, "max-in-flihgt: 7").expect(nil, 1, "FAIL  config", "max-in-flihgt", "Correct that in the config")
}

func TestPermissionsFollowTheConfig(t *testing.T) {
	for name, test := range map[string]struct {
		config, verb, resource string
		faults                 int
		want                   string
	}{
		"always needed":  {"", "patch", "jobs", 1, "may not patch jobs.batch, which every job needs"},
		"feature is off": {"", "watch", "nodes", 0, "ok    check"},
		"feature is on":  {"capacity: nodes", "watch", "nodes", 1, "may not watch nodes, which capacity needs"},
	} {
		t.Run(name, func(t *testing.T) {
			i := install(t, test.config)
			i.deny(test.verb, test.resource)
			i.expect(i.checkPermissions, test.faults, test.want)
		})
	}
}

func TestWhatTheConfigNamesMustExist(t *testing.T) {
	const config = "default-command-params: {envFrom: [{secretRef: {name: shared}}]}"
	missing := install(t, config)
	missing.expect(missing.checkReferences, 1, "namespace ci has no secrets/shared")

	present := install(t, config, &corev1.Secret{ObjectMeta: inCI("shared")})
	present.expect(present.checkReferences, 0, "ok    check")
}

func TestDefaultPodIsTriedAsADryRun(t *testing.T) {
	forbidden := func(why string) error {
		return apierrors.NewForbidden(corev1.Resource("pods"), "slipway-doctor-x", errors.New(why))
	}
	for name, test := range map[string]struct {
		err    error
		faults int
		want   string
	}{
		"accepted":         {nil, 0, "ok    check"},
		"Pod Security":     {forbidden(`violates PodSecurity "restricted:latest": runAsNonRoot != true`), 1, "runAsNonRoot"},
		"the user may not": {forbidden(`User "me" cannot create resource "pods"`), 0, "note  check: making a pod as a dry run"},
	} {
		t.Run(name, func(t *testing.T) {
			i := install(t, "")
			i.answerPodCreates(test.err)
			i.expect(i.checkPods, test.faults, test.want)
		})
	}
}

func TestStuckRolloutIsFoundBesideAReadyPod(t *testing.T) {
	stuck := controllerPod("newer", corev1.ConditionFalse)
	waiting := &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}
	stuck.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: waiting}}}
	i := install(t, "", stuck)
	i.expect(i.checkController, 1, "newer is not ready: ImagePullBackOff")
}

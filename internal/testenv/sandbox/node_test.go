package sandbox_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m, nil)) }

func TestRealPods(t *testing.T) {
	cluster := sandbox.RequireRealNode(t)
	const pushed = "registry.example.com:5000/team/greeter:1"
	if err := cluster.PushImage(t.Context(), pushed, image.Spec{
		Base:       "busybox",
		User:       "1234",
		Entrypoint: []string{"sh", "/tmp/greet"},
		Files:      map[string]image.File{"/tmp/greet": {Content: `touch /tmp/new && echo "hello from $(id -u)"`}},
	}); err != nil {
		t.Fatal(err)
	}

	for name, test := range map[string]struct {
		container corev1.Container
		want      string
	}{
		"the agent starts through its entrypoint": {
			corev1.Container{Image: image.Agent, Args: []string{"--version"}, ImagePullPolicy: corev1.PullAlways},
			"buildkite-agent version " + tool.AgentVersion,
		},
		"SSH keys come from the environment": {
			corev1.Container{
				Image:   image.Agent,
				Command: []string{"ssh-env-config.sh", "sh", "-ec", "ssh -V 2>/dev/null; echo $(stat -c %a ~/.ssh/id_rsa; cat ~/.ssh/id_rsa)"},
				Env:     []corev1.EnvVar{{Name: "SSH_PRIVATE_RSA_KEY", Value: "a key"}},
			},
			"600 a key",
		},
		"git works": {
			corev1.Container{Image: image.Agent, Command: []string{"bash", "-ec", `
				git init -q /a; git -C /a -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first
				git clone -q file:///a /b; git -C /b submodule update; git -C /b log --format=subject:%s`}},
			"subject:first",
		},
		"the API server knows a pod's service account": {
			// git is the image's only HTTPS client. A token that the server did not
			// accept would get 401.
			corev1.Container{Image: image.Agent, Command: []string{"bash", "-c", `
				cd /var/run/secrets/kubernetes.io/serviceaccount
				git -c http.sslCAInfo=$PWD/ca.crt -c http.extraHeader="Authorization: Bearer $(<token)" \
					ls-remote https://kubernetes.default.svc/nothing`}},
			"error: 403",
		},
		"a pushed image runs": {corev1.Container{Image: pushed}, "hello from 1234"},
		"registries are told apart": {
			corev1.Container{Image: "quay.io/library/busybox:1.36"},
			"quay.io/library/busybox:1.36: not found",
		},
		"memory limits hold": {
			corev1.Container{
				Image:     image.BusyBox,
				Command:   []string{"sh", "-c", "x=x; while :; do x=$x$x; done"},
				Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("32Mi")}},
			},
			"exit 137",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := outcome(t, kubernetes.NewForConfigOrDie(cluster.Config), test.container); !strings.Contains(got, test.want) {
				t.Errorf("got:\n%s\nwant it to hold %q", got, test.want)
			}
		})
	}
}

func TestPodSecurityIsEnforced(t *testing.T) {
	cluster, err := sandbox.Current()
	if err != nil {
		t.Fatal(err)
	}
	core := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1()
	namespace, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{
		GenerateName: "restricted-",
		Labels:       map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = core.Namespaces().Delete(t.Context(), namespace.Name, metav1.DeleteOptions{}) }()

	eventually(t, func(ctx context.Context) (bool, error) {
		// Until the namespace has its service account, the refusal is for that.
		_, err := core.Pods(namespace.Name).Create(ctx, podOf(corev1.Container{Image: image.BusyBox}), metav1.CreateOptions{})
		if err == nil {
			t.Fatal("a pod that runs as root was admitted")
		}
		return strings.Contains(err.Error(), "violates PodSecurity"), nil
	})
}

// outcome runs a container, and returns its exit code and log, or its pull error.
func outcome(t *testing.T, client kubernetes.Interface, container corev1.Container) (result string) {
	pods := client.CoreV1().Pods(metav1.NamespaceDefault)
	pod, err := pods.Create(t.Context(), podOf(container), metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}) }()

	eventually(t, func(ctx context.Context) (bool, error) {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil || len(current.Status.ContainerStatuses) == 0 {
			return false, err
		}
		switch state := current.Status.ContainerStatuses[0].State; {
		case state.Terminated != nil:
			log, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
			result = fmt.Sprintf("exit %d\n%s", state.Terminated.ExitCode, log)
			return true, err
		case state.Waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff"}, state.Waiting.Reason):
			result = state.Waiting.Message
			return true, nil
		default:
			return false, nil
		}
	})
	return result
}

func podOf(container corev1.Container) *corev1.Pod {
	container.Name = "main"
	return &corev1.Pod{
		GenerateName: "test-",
		Spec:         corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{container}},
	}
}

func eventually(t *testing.T, condition wait.ConditionWithContextFunc) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 3*time.Minute, true, condition); err != nil {
		t.Fatal(err)
	}
}

package local

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestOnlyANamedClusterIsUsed(t *testing.T) {
	write := func(contexts ...string) string {
		var entries, clusters []string
		for _, name := range contexts {
			entries = append(entries, fmt.Sprintf("{name: %s, context: {cluster: %[1]s}}", name))
			clusters = append(clusters, fmt.Sprintf("{name: %s, cluster: {server: 'https://%[1]s.invalid'}}", name))
		}
		const format = "current-context: %s\ncontexts: [%s]\nclusters: [%s]"
		text := fmt.Sprintf(format, contexts[0], strings.Join(entries, ","), strings.Join(clusters, ","))
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	one, two := write("only"), write("production", "kind")
	t.Setenv("KUBECONFIG", two)
	for _, tc := range []struct{ kubeconfig, context, want string }{
		{"", "", "name the cluster to run on"},
		{"", "kind", "https://kind.invalid"},
		{"", "typo", `no context "typo"`},
		{one, "", "https://only.invalid"},
		{two, "", "has 2 contexts; name one with --context"},
	} {
		var got string
		if restConfig, _, err := namedCluster(tc.kubeconfig, tc.context); err != nil {
			got = err.Error()
		} else {
			got = restConfig.Host
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestListensOnOneAddress(t *testing.T) {
	for _, tc := range []struct{ advertise, listen, want string }{
		{"127.0.0.1", "", "127.0.0.1:PORT"},
		{dockerDesktopHost, "", dockerDesktopHost + ":PORT"},
		{"tunnel.invalid:80", "127.0.0.1:0", "tunnel.invalid:80"},
		{"0.0.0.0", "", "not all of them"},
		{":0", "", "not all of them"},
		{"tunnel.invalid", "[::]", "not all of them"},
	} {
		listener, got, err := listenFor(tc.advertise, tc.listen)
		if err != nil {
			got = err.Error()
		} else {
			host, port, _ := net.SplitHostPort(listener.Addr().String())
			got = strings.Replace(got, ":"+port, ":PORT", 1)
			if host != "127.0.0.1" {
				t.Errorf("%+v: listening on %s", tc, host)
			}
			listener.Close()
		}
		if !strings.HasSuffix(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestNoPatchSendsTheAgentElsewhere(t *testing.T) {
	r := &run{id: "run", address: "here:1", cluster: &cluster{client: fake.NewClientset()}}
	client := r.confinedClient()
	create := func(agent corev1.Container) (*batchv1.Job, error) {
		job := &batchv1.Job{}
		job.Name, agent.Name = "job", "agent"
		job.Spec.Template.Spec.Containers = []corev1.Container{agent}
		return client.BatchV1().Jobs("ns").Create(t.Context(), job, metav1.CreateOptions{})
	}

	if _, err := create(corev1.Container{Args: []string{"start", "--endpoint=https://elsewhere.invalid"}}); !apierrors.IsInvalid(err) {
		t.Errorf("with --endpoint: error = %v, want Invalid", err)
	}
	kept := corev1.EnvVar{Name: "OTHER", Value: "kept"}
	job, err := create(corev1.Container{Env: []corev1.EnvVar{
		{Name: "BUILDKITE_AGENT_ENDPOINT", Value: "https://elsewhere.invalid"}, kept, {Name: "BUILDKITE_AGENT_TOKEN", Value: "real"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(append([]corev1.EnvVar{kept}, client.agentEnv...), job.Spec.Template.Spec.Containers[0].Env); diff != "" {
		t.Error(diff)
	}
}

func TestProbeFailure(t *testing.T) {
	container := func(state corev1.ContainerState) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Image: "agent:1", State: state}}}
	}
	for _, tc := range []struct {
		status     corev1.PodStatus
		runningFor time.Duration
		want       string
	}{
		{status: container(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}})},
		{
			status: container(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}),
			want:   "cannot pull the agent image agent:1",
		},
		{
			status: container(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: "no\nroute"}}),
			want:   "(no route); give --advertise",
		},
		{status: corev1.PodStatus{Phase: corev1.PodFailed, Message: "evicted"}, want: "failed: evicted"},
		{status: corev1.PodStatus{Phase: corev1.PodRunning}, runningFor: time.Second},
		{status: corev1.PodStatus{Phase: corev1.PodRunning}, runningFor: time.Minute, want: "nothing arrived"},
	} {
		err := probeFailure(&corev1.Pod{Status: tc.status}, tc.runningFor)
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: error = %v, want %q", tc.status, err, tc.want)
		}
	}
}

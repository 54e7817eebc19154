package kube

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const (
	// NodeName is the real node's name.
	NodeName = "sandbox"
	// RegistryAddress is where the node pulls every image from.
	RegistryAddress = "127.0.0.1:5050"

	nodeBin          = "node-bin"
	containerdSocket = "/run/containerd/containerd.sock"
)

var (
	// runtimeTools are those that containerd looks up by name.
	runtimeTools = []tool.Tool{tool.ContainerdShim, tool.Runc, tool.CNIBridge, tool.CNIHostLocal, tool.CNILoopback}

	// NodeTools are the programs that a real node needs.
	NodeTools = slices.Concat(runtimeTools, []tool.Tool{tool.Containerd, tool.Kubelet, tool.CoreDNS, tool.BusyBox})

	//go:embed config
	configs embed.FS
	// configFiles maps each template to its place in the cluster's directory.
	configFiles = map[string]string{
		"containerd.toml": "containerd.toml",
		"hosts.toml":      "registries/_default/hosts.toml",
		"cni.conflist":    "cni/sandbox.conflist",
		"kubelet.yaml":    "kubelet.yaml",
		"Corefile":        "Corefile",
	}
)

// StartNode starts a real node and its DNS server, and returns once the
// scheduler can use it. It needs the control plane and SetUpNetwork.
func (c *Cluster) StartNode(ctx context.Context) error {
	if err := errors.Join(c.writeNodeConfig(), c.Programs.Link(c.path(nodeBin), runtimeTools...)); err != nil {
		return fmt.Errorf("configuring the node: %w", err)
	}
	if err := c.start(ctx, tool.CoreDNS, "-conf=Corefile"); err != nil {
		return err
	}
	if err := c.start(ctx, tool.Containerd, "--config=containerd.toml"); err != nil {
		return err
	}
	if err := c.await(ctx, tool.Containerd, listening("unix", containerdSocket)); err != nil {
		return err
	}
	if err := c.start(ctx, tool.Kubelet, "--config=kubelet.yaml", "--kubeconfig="+Kubeconfig, "--node-ip="+NodeIP); err != nil {
		return err
	}
	if err := c.await(ctx, tool.CoreDNS, listening("tcp", NodeIP+":53")); err != nil {
		return err
	}
	return c.AwaitNode(ctx, NodeName)
}

// AwaitNode returns once a node is registered and rid of its first taints.
func (c *Cluster) AwaitNode(ctx context.Context, name string) error {
	return c.await(ctx, tool.Kubelet, func(ctx context.Context) error {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && len(node.Spec.Taints) > 0 {
			return fmt.Errorf("node %s has the taint %s", name, node.Spec.Taints[0].Key)
		}
		return err
	})
}

// RunPod runs a pod to its end and removes it. That leaves its images unpacked
// on the node, and shows that the cluster works.
func (c *Cluster) RunPod(ctx context.Context, images ...string) error {
	pod := &corev1.Pod{
		Name: "first-pod",
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever},
	}
	for i, name := range images {
		pod.Spec.Containers = append(pod.Spec.Containers,
			corev1.Container{Name: fmt.Sprint("image-", i), Image: name, Command: []string{"true"}})
	}
	pods := c.Client.CoreV1().Pods(metav1.NamespaceDefault)
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating a first pod: %w", err)
	}
	err := c.await(ctx, tool.Kubelet, func(ctx context.Context) error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil && !ranAll(current) {
			return fmt.Errorf("a first pod has not run: %v", &current.Status)
		}
		return err
	})
	if err != nil {
		return err
	}
	return pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}

// ranAll is known seconds before the pod's phase says so.
func ranAll(pod *corev1.Pod) bool {
	statuses := pod.Status.ContainerStatuses
	return len(statuses) > 0 && !slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool {
		return s.State.Terminated == nil || s.State.Terminated.ExitCode != 0
	})
}

func (c *Cluster) writeNodeConfig() error {
	templates := template.Must(template.ParseFS(configs, "config/*")).Option("missingkey=error")
	values := map[string]string{
		"Dir": c.Dir, "Bin": c.path(nodeBin), "Kubeconfig": c.path(Kubeconfig), "Socket": containerdSocket,
		"NodeIP": NodeIP, "PodCIDR": podCIDR, "Bridge": bridge, "Registry": RegistryAddress, "Pause": image.Pause,
	}
	for name, target := range configFiles {
		var content strings.Builder
		if err := errors.Join(
			templates.ExecuteTemplate(&content, name, values),
			os.MkdirAll(filepath.Dir(c.path(target)), 0o755),
			os.WriteFile(c.path(target), []byte(content.String()), 0o644),
		); err != nil {
			return err
		}
	}
	return nil
}

func listening(network, address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

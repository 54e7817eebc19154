package tool

import "path"

// AgentVersion is the release of buildkite-agent that the sandbox runs.
const AgentVersion = "4.25.0"

const (
	kubernetesVersion = "1.34.3"
	kubernetesFits    = `v1\.34\.`
	noCopyFits        = `[^\s\S]`
)

var versionFlag = []string{"--version"}

// The control plane and its clients.
var (
	APIServer         = kubernetes("kube-apiserver", "kubernetes-server", "--version")
	ControllerManager = kubernetes("kube-controller-manager", "kubernetes-server", "--version")
	Scheduler         = kubernetes("kube-scheduler", "kubernetes-server", "--version")
	Kubectl           = kubernetes("kubectl", "kubernetes-client", "version", "--client")

	Etcd = Tool{"etcd", versionFlag, `Version: 3\.[4-6]\.`, []source{
		conda("etcd", "3.4.16", "etcd"), debian("etcd-server", "usr/bin/etcd"),
	}}
	Helm = Tool{"helm", []string{"version", "--short"}, `^v4\.`, []source{
		conda("kubernetes-helm", "4.2.0", "helm"),
	}}
)

// The node.
var (
	Kubelet = kubernetes("kubelet", "kubernetes-node", "--version")

	Containerd     = anyVersion("containerd", "usr/bin/containerd")
	ContainerdShim = anyVersion("containerd", "usr/bin/containerd-shim-runc-v2")
	Runc           = anyVersion("runc", "usr/sbin/runc")

	CNIBridge    = cniPlugin("bridge")
	CNIHostLocal = cniPlugin("host-local")
	CNILoopback  = cniPlugin("loopback")

	CoreDNS = Tool{"coredns", []string{"-version"}, `CoreDNS-1\.(8\.[4-7]|9\.|\d\d\.)`, []source{
		conda("coredns", "1.8.4", "coredns"),
	}}
)

// What images are made of, and the shells that scripts are tested under.
var (
	Agent = Tool{"buildkite-agent", versionFlag, `version ` + AgentVersion + `\b`, []source{
		goModule("github.com/buildkite/agent/v4", ".", "v"+AgentVersion, "buildkite-agent"),
	}}

	Bash       = anyVersion("bash", "bin/bash")
	BusyBox    = anyVersion("busybox-static", "bin/busybox")
	Dash       = anyVersion("dash", "bin/dash")
	Git        = anyVersion("git", "usr/bin/git")
	SSH        = anyVersion("openssh-client", "usr/bin/ssh")
	SSHKeygen  = anyVersion("openssh-client", "usr/bin/ssh-keygen")
	SSHKeyscan = anyVersion("openssh-client", "usr/bin/ssh-keyscan")
	TiniStatic = anyVersion("tini", "usr/bin/tini-static")
)

// What checkouts are also tested with. Debian's Git is much older than that of the agent's image.
var (
	NewerGit = Tool{"git-2.56", versionFlag, noCopyFits, []source{conda("git", "2.56.0", "git")}}
	GitLFS   = Tool{Name: "git-lfs", sources: []source{conda("git-lfs", "3.7.1", "git-lfs")}}
)

// SSHD serves the tests' checkouts. Debian's needs libraries that a machine may lack.
var SSHD = Tool{Name: "sshd", sources: []source{conda("openssh", "9.6p1", "sshd")}}

// LocalPathProvisioner provides the tests' cache volumes.
var LocalPathProvisioner = Tool{Name: "local-path-provisioner", sources: []source{
	goModule("github.com/rancher/local-path-provisioner", ".", "v0.0.37", "local-path-provisioner"),
}}

// What builds the Dockerfile. Buildah needs Netavark even for a build with no network.
var (
	Buildah = Tool{"buildah", versionFlag, `version 1\.(2[89]|[3-9]\d)\.`, []source{
		conda("buildah", "1.43.0", "buildah"),
	}}
	Netavark = anyVersion("netavark", "usr/lib/podman/netavark")
)

// The controllers that the extended tests run. Each has its CRDs and webhooks in
// [ManifestsDir] beside it, which a copy on PATH would lack.
var (
	JobSet = Tool{"jobset", []string{"-h"}, noCopyFits, []source{
		goController("sigs.k8s.io/jobset", ".", "v0.12.0", "jobset"),
	}}
	Kueue = Tool{"kueue", []string{"-h"}, noCopyFits, []source{
		goController("sigs.k8s.io/kueue", "cmd/kueue", "v0.17.8", "kueue"),
	}}
)

// KubeRouter enforces NetworkPolicies in the extended tests. It needs iptables and ipset on PATH.
var KubeRouter = Tool{Name: "kube-router", sources: []source{
	goModule("github.com/cloudnativelabs/kube-router/v2", "cmd/kube-router", "v2.12.1", "kube-router"),
}}

// What the dashboard and the alerts are tested with.
var (
	Prometheus = anyVersion("prometheus", "usr/bin/prometheus")
	Promtool   = anyVersion("prometheus", "usr/bin/promtool")
)

// The linters. Their findings change between releases, so few versions fit.
var (
	GolangCILint = Tool{"golangci-lint", []string{"version"}, `version v?2\.15\.`, []source{
		goModule("github.com/golangci/golangci-lint/v2", "cmd/golangci-lint", "v2.15.0", "golangci-lint"),
	}}
	ShellCheck = Tool{"shellcheck", versionFlag, `version: 0\.11\.`, []source{
		conda("shellcheck", "0.11.0", "shellcheck"), debian("shellcheck", "usr/bin/shellcheck"),
	}}
)

// All lists every tool.
func All() []Tool {
	return []Tool{
		APIServer, ControllerManager, Scheduler, Kubectl, Etcd, Helm,
		Kubelet, Containerd, ContainerdShim, Runc, CNIBridge, CNIHostLocal, CNILoopback, CoreDNS,
		Agent, Bash, BusyBox, Dash, Git, NewerGit, GitLFS, SSH, SSHD, SSHKeygen, SSHKeyscan, TiniStatic,
		LocalPathProvisioner, Buildah, Netavark, JobSet, Kueue, KubeRouter, Prometheus, Promtool, GolangCILint, ShellCheck,
	}
}

func kubernetes(name, condaPackage string, versionArgs ...string) Tool {
	return Tool{name, versionArgs, kubernetesFits, []source{conda(condaPackage, kubernetesVersion, name)}}
}

// cniPlugin checks the banner because iproute2 also has a program named bridge.
func cniPlugin(name string) Tool {
	return Tool{name, nil, `CNI ` + name + ` plugin`, []source{
		debian("containernetworking-plugins", "usr/lib/cni/"+name),
	}}
}

// anyVersion is for programs whose version the machine's Debian release pins.
func anyVersion(debianPackage, file string) Tool {
	return Tool{Name: path.Base(file), sources: []source{debian(debianPackage, file)}}
}

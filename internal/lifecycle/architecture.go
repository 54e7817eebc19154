package lifecycle

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// architecturePrefix begins the line of the agent's termination message in which agent.sh reports the output of uname -m.
const architecturePrefix = "slipway-machine/1 "

// architectureLabels maps the output of uname -m to the value of the node label kubernetes.io/arch.
var architectureLabels = map[string]string{
	"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "ppc64le": "ppc64le", "s390x": "s390x", "riscv64": "riscv64",
}

// ReadArchitecture returns the kubernetes.io/arch of the node on which pod ran, or "" if its agent's gate reported none.
func ReadArchitecture(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	machine, _ := parseAgentMessage(status(pod, kubejob.AgentContainer).State.Terminated)
	return architectureLabels[machine]
}

// parseAgentMessage splits the agent's termination message into the reported machine and the reason for which its gate stopped it.
func parseAgentMessage(exit *corev1.ContainerStateTerminated) (machine, stopReason string) {
	if exit == nil {
		return "", ""
	}
	stopReason = exit.Message
	if rest, hasMachine := strings.CutPrefix(exit.Message, architecturePrefix); hasMachine {
		machine, stopReason, _ = strings.Cut(rest, "\n")
	}
	return machine, strings.TrimSpace(stopReason)
}

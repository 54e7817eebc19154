package render

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

const (
	// The gate has a volume of its own, since a workspace can outlive the pod or
	// lie on a network, where FIFOs do not work.
	gateVolume = "slipway-gate"
	gatePath   = "/slipway"
)

// wrapInGate puts the gate in front of whatever commands the layers resulted in.
func (d *draft) wrapInGate() {
	workers := d.workers()
	d.share(emptyDir(gateVolume), corev1.VolumeMount{MountPath: gatePath}, append(workers, kubejob.AgentContainer)...)
	d.annotations[kubejob.WorkersAnnotation] = kubejob.Encode(workers)

	for id, name := range workers {
		c := d.container(name)
		worker := gate.Worker{ID: id, IsCheckout: c == d.checkout(), Lingers: d.goesThroughKueue()}
		worker.Holds = d.hold > 0 && name != kubejob.CheckoutContainer
		if d.Config.MeasureUsage {
			worker.UsageFile = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
		}
		first := d.shell(c).Worker(gatePath, worker)
		if worker.IsCheckout {
			first = append(first, d.useCredentials(c)...)
			d.checkMirrorsAtGate(c)
		}
		if worker.IsCheckout && d.isSameContainer() {
			first = append(first, d.shell(c).ReadyForCheckout(c.Image)...)
		}
		d.runFirst(c, first)
	}

	agent := d.container(kubejob.AgentContainer)
	first := d.shell(agent).Agent(gatePath, len(workers), d.socket())
	if d.container(kubejob.CopyAgentContainer) == nil {
		first = append(d.fillWorkspace(agent), first...)
	}
	d.runFirst(agent, first)

	for c := range d.all() {
		dropShadowedMounts(c)
	}
}

// socket exists while the agent has a job.
func (d *draft) socket() string {
	return path.Join(cmp.Or(envValue(d.container(kubejob.AgentContainer), "BUILDKITE_JOB_CONTEXT_DIR"), workspacePath), "buildkite.sock")
}

// runFirst prepends words to the container's command. They must end by running the original command.
func (d *draft) runFirst(c *corev1.Container, words []string) {
	if len(c.Command) == 0 {
		// The image's entrypoint sets up SSH keys, and any command replaces it.
		c.Command = d.Config.AgentEntrypoint
	}
	c.Command, c.Args = literals(words), slices.Concat(c.Command, c.Args)
}

// literalScripts are escaped once, since they are most of every pod.
var literalScripts = func() map[string]string {
	escaped := map[string]string{}
	for _, script := range gate.Scripts() {
		escaped[script] = literal(script)
	}
	return escaped
}()

func literals(words []string) []string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = literalScripts[word]
		if out[i] == "" {
			out[i] = literal(word)
		}
	}
	return out
}

// shell is the one that the container's gate runs in: the one configured for it,
// which is the only program that its image must have.
func (d *draft) shell(c *corev1.Container) gate.Shell {
	configured := cmp.Or(envValue(c, "BUILDKITE_SHELL"), envValue(d.container(kubejob.AgentContainer), "BUILDKITE_SHELL"))
	words := strings.Fields(configured)
	if i := slices.IndexFunc(words, func(w string) bool { return strings.HasPrefix(w, "-") }); i >= 0 {
		words = words[:i]
	}
	switch {
	case len(words) == 0:
	case slices.Contains(ownContainers, c.Name):
		// The agent's image has bash, though perhaps not where the commands' images do.
		if path.Base(words[len(words)-1]) == "bash" {
			return gate.Shell{"bash"}
		}
	case slices.Contains([]string{"sh", "ash", "dash", "bash"}, path.Base(words[len(words)-1])):
		return slices.Clip(words)
	}
	return gate.Shell{"/bin/sh"}
}

package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

// maxEnvBytes is Linux's limit on one env entry, with its name and a closing NUL.
const maxEnvBytes = 128 << 10

// ticket is the env variables that are specific to one job. A shape plus a ticket is that job's pod.
type ticket []ticketVar

// ticketVar is one variable of one container.
type ticketVar struct {
	container, name string
	// text is the value, and spec the value as a pod's spec has to write it.
	text, spec string
}

func (d *draft) ticket() (ticket, error) {
	lacks := func(container, name string) bool {
		return !slices.ContainsFunc(d.container(container).Env, isNamed(name))
	}
	t := ticket{{kubejob.AgentContainer, "BUILDKITE_AGENT_ACQUIRE_JOB", d.Job.UUID, literal(d.Job.UUID)}}
	if tags := d.agentTags(); lacks(kubejob.AgentContainer, "BUILDKITE_AGENT_TAGS") {
		t = append(t, ticketVar{kubejob.AgentContainer, "BUILDKITE_AGENT_TAGS", tags, literal(tags)})
	}
	for _, cmd := range d.commands {
		text := cmp.Or(cmd.text, d.Job.Command)
		switch {
		case len(commandVar)+len("=")+len(text) >= maxEnvBytes:
			return nil, problem(
				"command",
				"it is %d bytes long, and Linux limits a command to 128 KiB; move it to a script in the repository",
				len(text),
			)
		case strings.ContainsRune(text, 0):
			return nil, problem("command", "it holds a NUL byte, which no shell can be given; remove it")
		case cmd.text == "" && !lacks(cmd.container, commandVar):
		case d.Config.ExpandCommands:
			t = append(t, ticketVar{cmd.container, commandVar, text, text})
		default:
			t = append(t, ticketVar{cmd.container, commandVar, text, literal(text, cmd.userEnv...)})
		}
	}
	return t, nil
}

func (d *draft) agentTags() string {
	// The agent splits its tags at commas, and needs none of them to acquire the job.
	tags := slices.DeleteFunc(slices.Clone(d.Job.Tags), func(tag string) bool {
		return strings.ContainsAny(tag, ",\x00") || !strings.Contains(tag, "=")
	})
	return strings.Join(append(tags, "k8s:agent-stack-version="+cmp.Or(d.Version, "devel")), ",")
}

// stamp writes the ticket into the pod's env. Each variable goes last, since Kubernetes expands references only to earlier ones.
func (d *draft) stamp(t ticket) {
	for _, v := range t {
		setEnv(d.container(v.container), envVar(v.name, v.spec))
	}
}

// files is the ticket as the gate of a running pod reads it.
func (d *draft) files(t ticket) map[string][]byte {
	files := map[string][]byte{}
	for _, v := range t {
		name := gate.AgentFile
		if id := slices.Index(d.workers(), v.container); id >= 0 {
			name = gate.WorkerFile(id)
		}
		files[name] = append(files[name], gate.Export(v.name, v.text)...)
	}
	return files
}

// needsExpansion reports whether Kubernetes would change the value as it creates the container.
func (v ticketVar) needsExpansion() bool {
	return v.spec != literal(v.text) && (strings.Contains(v.text, "$(") || strings.Contains(v.text, "$$"))
}

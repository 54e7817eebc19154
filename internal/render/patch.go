package render

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// generatedName matches the names that Slipway or agent-stack-k8s give containers.
var generatedName = regexp.MustCompile(`^(checkout|(container|sidecar|imagecheck)-\d+)$`)

// containerPatch is one entry of a patch's containers or initContainers.
type containerPatch struct {
	Name      string   `json:"name"`
	Image     string   `json:"image"`
	Command   []string `json:"command"`
	Args      []string `json:"args"`
	Directive string   `json:"$patch"`
}

func (d *draft) patchWith(patch json.RawMessage) func(layer) error {
	return func(l layer) error { return d.patch(l, patch) }
}

func (d *draft) patch(l layer, patch json.RawMessage) error {
	if len(patch) == 0 {
		return nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(withoutBlanks(patch), &fields); err != nil {
		return problem(l.field, "%v", err)
	}
	if err := d.routeContainers(l, fields); err != nil {
		return err
	}
	patch, _ = json.Marshal(fields) // they were just decoded
	before := &draft{pod: d.pod}
	base, putBack := withoutUnpatched(d.pod, fields)
	var err error
	d.pod, err = strategicMerge(&base, patch)
	if err != nil {
		return problem(l.field, "the patch cannot be applied: %v", err)
	}
	putBack(&d.pod)
	d.keepSidecars(before)
	return nil
}

// withoutUnpatched takes out the containers and volumes if a patch cannot touch them.
// They are most of a pod, and a merge takes all that it is given through JSON twice.
func withoutUnpatched(pod corev1.PodSpec, patch map[string]json.RawMessage) (base corev1.PodSpec, putBack func(*corev1.PodSpec)) {
	for key := range patch {
		key = strings.ToLower(key)
		if strings.HasPrefix(key, "$") || slices.Contains([]string{"containers", "initcontainers", "volumes"}, key) {
			return pod, func(*corev1.PodSpec) {}
		}
	}
	base = pod
	base.InitContainers, base.Containers, base.Volumes = nil, nil, nil
	return base, func(merged *corev1.PodSpec) {
		merged.InitContainers, merged.Containers, merged.Volumes = pod.InitContainers, pod.Containers, pod.Volumes
	}
}

// keepSidecars is for a patch that writes a sidecar anew. As a plain init
// container it would hold up the pod for ever.
func (d *draft) keepSidecars(before *draft) {
	for i := range d.pod.InitContainers {
		c := &d.pod.InitContainers[i]
		if old := before.container(c.Name); old != nil && c.RestartPolicy == nil {
			c.RestartPolicy = old.RestartPolicy
		}
	}
}

// routeContainers rewrites a patch's container lists to fit the pod at hand.
func (d *draft) routeContainers(l layer, fields map[string]json.RawMessage) error {
	routed := map[string][]json.RawMessage{}
	for _, list := range []string{"initContainers", "containers"} {
		var entries []json.RawMessage
		if err := json.Unmarshal(fields[list], &entries); fields[list] != nil && err != nil {
			return problem(l.field+"."+list, "%v", err)
		}
		delete(fields, list)
		for i, raw := range entries {
			field := fmt.Sprintf("%s.%s[%d]", l.field, list, i)
			var entry containerPatch
			if err := json.Unmarshal(raw, &entry); err != nil {
				return problem(field, "%v", err)
			}
			if err := d.checkEntry(l.author, field, entry).Err(); err != nil {
				return err
			}
			if target := d.listFor(l, list, entry); target != "" {
				routed[target] = append(routed[target], raw)
				d.patched[entry.Name] = true
			} else if l.author == step {
				d.noteDropped(field, entry)
			}
		}
	}
	for list, entries := range routed {
		fields[list], _ = json.Marshal(entries) // they were just decoded
	}
	return nil
}

// listFor says in which list an entry belongs, or "" to drop it.
func (d *draft) listFor(l layer, written string, entry containerPatch) string {
	switch {
	case slices.ContainsFunc(d.pod.InitContainers, hasName(entry.Name)):
		return "initContainers" // sidecars were once patched under containers
	case d.container(entry.Name) != nil, !generatedName.MatchString(entry.Name):
		return written
	case l.author == step && entry.Image != "" && entry.Name != kubejob.CheckoutContainer:
		return written // a whole container of the step's own, whatever its name
	}
	return "" // meant for a generated container that this pod lacks
}

// noteDropped tells a step that its patch is for a container which has another name, or is not there.
// A patch for a checkout that is skipped, or for agent-stack-k8s's image checks, loses nothing.
func (d *draft) noteDropped(field string, entry containerPatch) {
	if entry.Name == kubejob.CheckoutContainer || strings.HasPrefix(entry.Name, "imagecheck-") || entry.Directive == "delete" {
		return
	}
	var names []string
	for c := range d.all() {
		if !slices.Contains(ownContainers, c.Name) {
			names = append(names, c.Name)
		}
	}
	d.notices.Addf(
		field,
		"the pod has no container %s, so this changes nothing; name one of its own: %.200s",
		entry.Name,
		strings.Join(names, ", "),
	)
}

func (d *draft) checkEntry(by author, field string, entry containerPatch) (problems decode.Problems) {
	const unsafeKey = "allow-pod-spec-patch-unsafe-command-modification"
	switch c := d.container(entry.Name); {
	case entry.Name == "" && entry.Directive == "":
		problems.Addf(field+".name", "a patch finds containers by name; give one, such as container-0")
	case c == nil || d.Config.AllowUnsafeCommandPatches || !entry.changesCommand(c):
	case slices.Contains(ownContainers, c.Name):
		problems.Addf(field, "the command and args of %s belong to Slipway; remove them from the patch, or have %s set", c.Name, unsafeKey)
	case by == operator && slices.Contains(d.commandNames(), c.Name):
		problems.Addf(field, "command or args on a command container would replace every step's command; remove them, or set %s", unsafeKey)
	}
	return problems
}

// changesCommand is false for a patch that only restates what a container runs.
func (p containerPatch) changesCommand(c *corev1.Container) bool {
	differs := func(patch, current []string) bool { return patch != nil && !slices.Equal(patch, current) }
	return (differs(p.Command, c.Command) || differs(p.Args, c.Args)) && !slices.Equal(slices.Concat(p.Command, p.Args), bootstrap)
}

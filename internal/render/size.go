package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/plugin"
)

// Limits on what a step expands to, each checked before the work that it bounds.
const (
	// mostInList bounds a strategic merge, whose time grows with the square of a list's length.
	mostInList = 1000
	// mostRepeats is how often a patch may name one container.
	mostRepeats = 5
	// mostListItems is for all of a plugin's lists together.
	mostListItems = 5000
	// mostContainers counts those of the job's pod and of its objects' templates.
	mostContainers = 100
	// mostCopiedBytes bounds what is written once and copied into each container. Kubernetes stores 1.5 MiB of an object.
	mostCopiedBytes = 1 << 20
)

// checkLists looks at the plugin as JSON, so that patches and manifests count as the typed fields do.
func checkLists(settings *plugin.Kubernetes) error {
	var tree any
	data, _ := json.Marshal(settings) // it was decoded from JSON
	_ = json.Unmarshal(data, &tree)
	var count listCount
	if err := count.add("kubernetes", "", tree); err != nil {
		return err
	}
	switch {
	case count.containers > mostContainers:
		return problem("kubernetes", "it has %d containers, and the limit is %d; split the step", count.containers, mostContainers)
	case count.items > mostListItems:
		return problem("kubernetes", "its lists have %d items in all, and the limit is %d; %s", count.items, mostListItems, shortenLists)
	}
	return nil
}

const shortenLists = "move variables and files to a ConfigMap, or commands to a script"

type listCount struct{ items, containers int }

func (c *listCount) add(path, key string, tree any) error {
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			if err := c.add(fmt.Sprintf("%s.%.63s", path, key), key, tree[key]); err != nil {
				return err
			}
		}
	case []any:
		if len(tree) > mostInList {
			return problem(path, "it has %d items, and the limit is %d; %s", len(tree), mostInList, shortenLists)
		}
		c.items += len(tree)
		if key == "containers" || key == "initContainers" || key == "sidecars" {
			c.containers += len(tree)
			if err := checkRepeats(path, tree); err != nil {
				return err
			}
		}
		for i, item := range tree {
			if err := c.add(fmt.Sprintf("%s[%d]", path, i), "", item); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRepeats counts the entries for one container together, since they are merged one after another.
func checkRepeats(path string, containers []any) error {
	entries, items := map[string]int{}, map[string]int{}
	for _, container := range containers {
		fields, _ := container.(map[string]any)
		name, _ := fields["name"].(string)
		if name == "" {
			continue
		}
		entries[name]++
		for _, value := range fields {
			list, _ := value.([]any)
			items[name] += len(list)
		}
		if entries[name] > mostRepeats || (entries[name] > 1 && items[name] > mostInList) {
			return problem(path, "container %.80s is listed %d times with %d items, and the limits are %d and %d; merge its entries into one",
				name, entries[name], items[name], mostRepeats, mostInList)
		}
	}
	return nil
}

// checkCopies comes before the scaffold, which gives every container the step's mounts, env sources and command.
func (d *draft) checkCopies() error {
	commands, sidecars := max(len(d.pod.Containers), 1), len(d.plugin.Sidecars)
	shared := bytesOf(api.ContainerParams{EnvFrom: d.plugin.GitEnvFrom, ExtraVolumeMounts: d.plugin.ExtraVolumeMounts})
	total := (commands+sidecars+len(ownContainers))*shared +
		commands*(bytesOf(d.plugin.CommandParams.ContainerParams)+len(d.mirrorsPath())) +
		sidecars*bytesOf(d.plugin.SidecarParams)
	for _, c := range d.pod.Containers {
		if len(c.Command) == 0 {
			total += min(len(d.Job.Command), maxEnvBytes) // a longer one gets an error of its own
		}
	}
	if total > mostCopiedBytes {
		return problem("kubernetes",
			"copied into each of its %d containers, its mounts, env sources and command take %d KiB, and the limit is %d; "+
				"give each container only those that it needs", commands+sidecars, total>>10, mostCopiedBytes>>10)
	}
	return nil
}

func bytesOf(params api.ContainerParams) int {
	data, _ := json.Marshal(params) // they always encode
	return len(data)
}

package pipeline

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/model/plugin"
)

// Locate finds where a step's author wrote a field that the renderer names, such
// as agents.resource_class or kubernetes.podSpec.containers[app].image. A field
// that is missing gets the line of the nearest thing around it.
func (p *Pipeline) Locate(step *Step, field string) Place {
	if rest, ok := strings.CutPrefix(field, "kubernetes"); ok {
		if source, found := step.pluginWith(rest); found {
			return source.locate(rest)
		}
	}
	for name := range step.source.fields() {
		if rest, ok := cutStep(field, resolveAlias(name)); ok {
			field = name + rest
			break
		}
	}
	for _, holder := range []value{step.source, p.source} {
		if place, whole := holder.descend("." + field); whole {
			return place
		}
	}
	return step.source.locate("." + field)
}

// pluginWith picks, of the step's kubernetes plugins, the last that sets a field, or else the last.
func (s *Step) pluginWith(field string) (last value, found bool) {
	field, _, _ = strings.Cut(field, "[") // a list comes whole from one of them
	for _, candidate := range slices.Backward(s.Plugins) {
		if source, _, _ := strings.Cut(candidate.Source, "#"); source != plugin.Source {
			continue
		}
		if _, whole := candidate.source.descend(field); whole {
			return candidate.source, true
		}
		if !found {
			last, found = candidate.source, true
		}
	}
	return last, found
}

func (v value) locate(path string) Place {
	place, _ := v.descend(path)
	return place
}

// descend follows path as far as it leads, and reports whether that is to its end.
func (v value) descend(path string) (_ Place, whole bool) {
	for path != "" {
		next, rest, found := v.child(path)
		if !found {
			return Place{Path: v.path + path, Line: v.place().Line}, false
		}
		v, path = next, rest
	}
	return v.place(), true
}

// child takes the first step of path. Of several keys the longest wins, since a
// key can hold dots.
func (v value) child(path string) (child value, rest string, found bool) {
	try := func(step string, candidate value) {
		after, ok := cutStep(path, step)
		if ok && (!found || len(after) < len(rest)) {
			child, rest, found = candidate, after, true
		}
	}
	for key, field := range v.fields() {
		try("."+key, field)
	}
	if v.Kind == yaml.SequenceNode {
		for i, item := range slices.Collect(v.items()) {
			try("["+strconv.Itoa(i)+"]", item)
			if name, named := item.get("name"); named {
				try("["+name.Value+"]", item)
			} else {
				try("[container-"+strconv.Itoa(i)+"]", item)
			}
		}
	}
	return child, rest, found
}

func cutStep(path, step string) (rest string, ok bool) {
	if len(path) < len(step) || !strings.EqualFold(path[:len(step)], step) {
		return "", false
	}
	rest = path[len(step):]
	return rest, rest == "" || rest[0] == '.' || rest[0] == '['
}

package pipeline

import (
	"maps"

	"go.yaml.in/yaml/v3"
)

// Concurrency limits how many jobs of a group run at once.
type Concurrency struct {
	Group string
	Limit int // 0 means none
	// IsEager lets a job start before those of earlier steps that are not ready.
	IsEager bool
}

// readConcurrency sets step.Concurrency from either syntax: the concurrency map, or a number with concurrency_group and
// concurrency_method. A key of the map overrides the step's attribute, even if its value is null.
func (r *reader) readConcurrency(step *Step, attributes []attribute) {
	settings := map[string]value{}
	for _, a := range attributes {
		switch a.name {
		case "concurrency":
			settings["limit"] = a.value
		case "concurrency_group":
			settings["group"] = a.value
		case "concurrency_method":
			settings["method"] = a.value
		}
	}
	concurrency, hasConcurrency := settings["limit"]
	if hasConcurrency && concurrency.Kind == yaml.MappingNode {
		r.checkKeys(concurrency, "limit", "group", "method", "cancel_in_progress")
		delete(settings, "limit")
		maps.Insert(settings, concurrency.fields())
	}

	if limit, found := settings["limit"]; found {
		read(r, &step.Concurrency.Limit, limit)
	}
	if group, found := settings["group"]; found {
		read(r, &step.Concurrency.Group, group)
		if !hasConcurrency && step.Concurrency.Group != "" {
			r.note(group, "Buildkite needs a concurrency with it; add one")
		}
	}
	if method, found := settings["method"]; found {
		r.checkEnum(method, "ordered", "eager")
		step.Concurrency.IsEager = method.Value == "eager"
	}
	if step.Concurrency.Limit > 0 && step.Concurrency.Group == "" {
		r.mistake(concurrency, "a positive limit requires a group; write concurrency: {limit: %d, group: NAME}", step.Concurrency.Limit)
	}
	if field, found := settings["cancel_in_progress"]; found {
		var cancelsInProgress bool
		read(r, &cancelsInProgress, field)
		if cancelsInProgress {
			step.Unread = append(step.Unread, Attribute{"concurrency.cancel_in_progress", field.place()})
		}
		if cancelsInProgress && step.Concurrency.Limit < 1 {
			r.mistake(field, "cancel_in_progress requires a positive limit and a group; add them beside it")
		}
	}
}

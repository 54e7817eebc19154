package local

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/pipeline"
)

// routeCalls answers the calls of a job that take more than the stand-in knows.
func (b *build) routeCalls(mux *http.ServeMux) {
	mux.Handle("GET /v3/jobs/{job}/secrets", b.buildkite.FromJob(b.getSecret))
	mux.Handle("POST /v3/steps/{step}/export", b.buildkite.FromJob(b.aboutStep(getStep)))
	mux.Handle("PUT /v3/steps/{step}", b.buildkite.FromJob(b.aboutStep(b.updateStep)))
}

func (b *build) getSecret(w http.ResponseWriter, r *http.Request, _ standin.Job) {
	key := r.FormValue("key")
	value, isGiven := b.secrets[key]
	if !isGiven {
		standin.Refuse(w, http.StatusNotFound, "slipway local has no secret %s; give it --secret %[1]s=VALUE", key)
		return
	}
	standin.Send(w, http.StatusOK, map[string]string{"key": key, "value": value, "uuid": key})
}

// stepCall is the body of `buildkite-agent step get` and `step update`.
type stepCall struct {
	Attribute, Format, Value string
	Append                   bool
}

func (b *build) aboutStep(answer func(http.ResponseWriter, *node, stepCall)) standin.JobHandler {
	return func(w http.ResponseWriter, r *http.Request, _ standin.Job) {
		var call stepCall
		if !standin.Receive(w, r, &call) {
			return
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		name := r.PathValue("step")
		for n := range b.graph.root.descendants() {
			if n.uuid == name || b.graph.byKey[name] == n {
				answer(w, n, call)
				return
			}
		}
		standin.Refuse(w, http.StatusNotFound, "No step has the key or id %q", name)
	}
}

// stepStates are Buildkite's words.
var stepStates = map[status]string{
	pending: "waiting_for_dependencies", running: "running", stopped: "ready",
	passed: "finished", failed: "finished", skipped: "ignored", blocked: "ignored",
}

func stepAttributes(n *node) map[string]any {
	state, kind := stepStates[n.status], string(n.Kind)
	if n.status == running && !n.outcome.good() {
		state = "failing"
	}
	if n.Kind == pipeline.Block {
		kind = "input"
	}
	dependsOn := []string{}
	for _, d := range n.DependsOn {
		dependsOn = append(dependsOn, d.Key)
	}
	return map[string]any{
		"agents": n.pipeline.Job(n.Step, 0).Tags, "command": n.Command, "depends_on": dependsOn, "env": n.Env, "if": n.IfText,
		"concurrency_key": n.Concurrency.Group, "concurrency_limit": standin.OrNull(n.Concurrency.Limit), "key": n.Key, "label": n.Label,
		"notify": nil, "outcome": n.finalOutcome(), "parallelism": standin.OrNull(n.Parallelism), "state": state, "type": kind,
		"timeout": standin.OrNull(int(n.Timeout.Minutes())),
	}
}

// finalOutcome is empty until the step is over.
func (n *node) finalOutcome() string {
	if !n.status.over() {
		return ""
	}
	worst := n.outcome
	for child := range n.descendants() {
		worst = max(worst, child.outcome)
	}
	return worst.String()
}

func getStep(w http.ResponseWriter, n *node, call stepCall) {
	attributes := stepAttributes(n)
	value, isKnown := attributes[call.Attribute]
	switch {
	case call.Attribute == "":
		value = attributes
	case !isKnown:
		standin.Refuse(w, http.StatusUnprocessableEntity, "A step has no attribute %q, only %v",
			call.Attribute, slices.Sorted(maps.Keys(attributes)))
		return
	}
	encoded, _ := json.Marshal(value) // they are plain values
	output := string(encoded)
	if text, isText := value.(string); call.Format != "json" && (isText || output == "null") {
		output = text
	}
	standin.Send(w, http.StatusOK, map[string]string{"output": output})
}

func (b *build) updateStep(w http.ResponseWriter, n *node, call stepCall) {
	name := shorten(n.Name(), longestName)
	priority, err := strconv.Atoi(call.Value)
	switch {
	case call.Attribute == "label" && call.Append:
		n.Label += call.Value
	case call.Attribute == "label":
		n.Label = call.Value
	case call.Attribute == "priority" && err == nil:
		n.Priority = &priority
	case call.Attribute != "notify":
		standin.Refuse(w, http.StatusUnprocessableEntity, "Only label, notify and priority can be updated, and priority takes a number")
		return
	}
	if call.Attribute == "label" {
		b.out.job(name, "its label is now: "+n.Label)
	}
	standin.Send(w, http.StatusOK, struct{}{})
}

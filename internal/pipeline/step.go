package pipeline

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/pipeline/condition"
)

// Kind is a type of step.
type Kind string

// The kinds of step. An input step is a Block with IsInput.
const (
	Command Kind = "command"
	Wait    Kind = "wait"
	Block   Kind = "block"
	Trigger Kind = "trigger"
	Group   Kind = "group"
)

// Step is one step of any kind.
type Step struct {
	Kind Kind
	Place
	Key   string
	Label string
	Skip  bool
	Filter

	DependsOn              []Dependency
	Independent            bool // depends_on is there but empty, which frees the step from waits too
	AllowDependencyFailure bool
	ContinueOnFailure      bool   // of a Wait
	Steps                  []Step // of a Group
	Form                          // of a Block
	Triggers               string // the pipeline of a Trigger

	Command     string // a list of commands is joined with newlines
	Env         map[string]string
	Plugins     []Plugin
	Agents      map[string]string
	Image       string
	Priority    *int
	Parallelism int
	Timeout     time.Duration
	Checkout    Checkout
	SoftFail    SoftFail
	Signed      json.RawMessage // the whole step, if it has a signature

	Retry         []RetryRule
	Concurrency   Concurrency
	ArtifactPaths []string
	Secrets       map[string]string // keys, by the variables that get them
	// Matrix is nil unless the step has one. It is empty if all its combinations are skipped.
	Matrix []Combination

	// Unread lists the attributes that have no field here, such as notify or a typo.
	Unread []Attribute

	source value
}

// Name is what to call the step in front of a person.
func (s *Step) Name() string {
	firstCommand, _, _ := strings.Cut(strings.TrimSpace(s.Command), "\n")
	return cmp.Or(s.Label, s.Key, firstCommand, s.Path)
}

type kindWord struct {
	word string
	kind Kind
}

// kindWords are the keys and scalars that give a step its kind, the strongest first.
var kindWords = []kindWord{
	{"command", Command}, {"commands", Command}, {"script", Command}, {"plugins", Command}, {"plugin", Command},
	{"wait", Wait}, {"waiter", Wait},
	{"block", Block}, {"input", Block}, {"manual", Block},
	{"trigger", Trigger}, {"group", Group},
}

// kindOf returns "" for a step of no known kind. One that names none, and has
// only attributes of a command step, is that: a hook may bring its command.
func kindOf(step value) Kind {
	if kind := namedKind(step); kind != "" || step.Kind != yaml.MappingNode || len(step.Content) == 0 {
		return kind
	}
	for name := range step.fields() {
		if name == "type" || !isAttribute(Command, name) {
			return ""
		}
	}
	return Command
}

func namedKind(step value) Kind {
	if declared, found := step.get("type"); found {
		step = declared
	}
	for _, k := range kindWords {
		if _, found := step.get(k.word); found || step.Value == k.word {
			return k.kind
		}
	}
	return ""
}

func (r *reader) steps(list value) []Step {
	if list.Kind != yaml.SequenceNode && !list.isNull() {
		r.fail(list, "expected a list; start each step with a dash")
		return nil
	}
	var steps []Step
	for v := range list.items() {
		kind := kindOf(v)
		if kind == "" || v.Kind == yaml.ScalarNode && kind != Wait && kind != Block {
			r.fail(v, "this is no kind of step; give it one of command, plugins, wait, block, input, trigger or group")
			continue
		}
		if namedKind(v) == "" {
			r.note(v, "the step has no command and no plugins; unless a hook brings its command, add one")
		}
		steps = append(steps, r.step(v, kind))
	}
	return steps
}

func (r *reader) step(v value, kind Kind) Step {
	body, attributes := attributesOf(v, kind)
	step := Step{Kind: kind, Place: v.place(), source: body}
	attributes = r.withoutOverruled(attributes)
	for _, a := range attributes {
		r.checkConstraints(kind, a)
		known := r.commonAttribute(&step, a.name, a.value) || r.filterAttribute(&step.Filter, a.name, a.value) ||
			kind == Command && r.commandAttribute(&step, a.name, a.value) ||
			kind == Block && r.formAttribute(&step.Form, a.name, a.value)
		if a.name == "notify" {
			r.checkNotify(a.value, condition.StepNotification)
		}
		if !known {
			step.Unread = append(step.Unread, Attribute{a.name, a.place()})
		}
	}
	switch kind {
	case Command:
		r.readConcurrency(&step, attributes)
	case Group:
		r.checkGroup(&step, v)
	}
	_, hasInput := v.get("input")
	declared, _ := v.get("type")
	step.IsInput = hasInput || v.Value == "input" || (declared.Node != nil && declared.Value == "input")
	r.checkCombined(&step, body)
	if _, signed := body.get("signature"); signed && kind == Command {
		step.Signed, _ = json.Marshal(r.plain(body)) // plain gives only what JSON can hold
	}
	return step
}

// checkCombined finds attributes that do not go together.
func (r *reader) checkCombined(step *Step, body value) {
	if v, found := body.get("branches"); found && step.If != nil {
		r.note(v, "Buildkite does not take branches together with if; move the branches into the condition")
	}
	if v, found := body.get("parallelism"); found && step.Matrix != nil {
		r.note(v, "Buildkite does not take parallelism together with matrix; make it a dimension")
	}
}

// commonAttribute reads an attribute that is not particular to command steps,
// and reports whether it is one.
func (r *reader) commonAttribute(step *Step, name string, v value) bool {
	switch name {
	case "type", "wait", "waiter", "signature":
	case "trigger":
		step.Triggers = v.Value
		return step.Kind == Trigger
	case "label", "name", "group", "block", "input", "manual":
		if !v.isNull() {
			read(r, &step.Label, v)
		}
	case "key", "id", "identifier":
		read(r, &step.Key, v)
		r.claimKey(step.Key, v)
	case "skip":
		step.Skip = skips(v)
	case "depends_on":
		step.DependsOn = r.dependencies(v)
		step.Independent = len(step.DependsOn) == 0
	case "allow_dependency_failure":
		read(r, &step.AllowDependencyFailure, v)
	case "continue_on_failure":
		read(r, &step.ContinueOnFailure, v)
		return step.Kind == Wait
	case "steps":
		if step.Kind != Group {
			r.fail(v, "only a group has steps; add group, or indent these less")
			break
		}
		step.Steps = r.steps(v)
	default:
		return false
	}
	return true
}

// skips reads a skip attribute, which is a boolean or a reason.
func skips(v value) bool {
	return !v.isNull() && v.Value != "" && !strings.EqualFold(v.Value, "false")
}

func (r *reader) claimKey(key string, v value) {
	if first, taken := r.keys[key]; taken {
		r.fail(v, "%.100q is already %s; give each step its own key", key, first.Path)
	} else if key != "" {
		r.keys[key] = v.place()
	}
}

package pipeline

import (
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const maxTimeoutMinutes = 365 * 24 * 60

// Dependency is an entry of depends_on.
type Dependency struct {
	Key          string `json:"step"`
	AllowFailure bool   `json:"allow_failure"`
}

// SoftFail lists the exit statuses that do not fail a build.
type SoftFail struct {
	Any      bool
	Statuses []int
}

// Covers reports whether a failure with this exit status is a soft one.
func (s SoftFail) Covers(status int) bool { return s.Any || slices.Contains(s.Statuses, status) }

// commandAttribute reads an attribute of a command step, and reports whether it is one.
func (r *reader) commandAttribute(step *Step, name string, v value) bool {
	switch resolveAlias(name) {
	case "command", "commands", "script":
		step.Command = r.command(v)
	case "env":
		step.Env = r.env(v)
	case "plugins":
		step.Plugins = r.plugins(v)
	case "agents":
		step.Agents = r.agents(v)
	case "image":
		read(r, &step.Image, v)
	case "priority":
		read(r, &step.Priority, v)
	case "parallelism":
		step.Parallelism = r.parallelism(v)
	case "timeout_in_minutes":
		step.Timeout = time.Duration(r.number(v, 0, maxTimeoutMinutes)) * time.Minute
	case "checkout":
		step.Checkout = r.readCheckout(v, &step.Unread)
	case "soft_fail":
		step.SoftFail = r.softFail(v)
	case "matrix":
		step.Matrix = r.matrix(v)
	case "retry":
		step.Retry = r.retry(v)
	case "concurrency", "concurrency_group", "concurrency_method": // readConcurrency reads them together
	case "artifact_paths":
		step.ArtifactPaths = r.texts(v)
	case "secrets":
		step.Secrets = r.secrets(v)
	default:
		return false
	}
	return true
}

// texts reads a list, or a single value.
func (r *reader) texts(v value) (texts []string) {
	for item := range v.items() {
		if item.Kind != yaml.ScalarNode {
			r.fail(item, "expected text")
		} else if !item.isNull() {
			texts = append(texts, item.Value)
		}
	}
	return texts
}

// secrets reads either form: variables and their keys, or a list of keys that also name the variables.
func (r *reader) secrets(v value) (secrets map[string]string) {
	if v.Kind == yaml.MappingNode {
		read(r, &secrets, v)
		return secrets
	}
	secrets = map[string]string{}
	for item := range v.items() {
		key, isUploaded := item.get("key") // as the agent rewrites both forms
		if !isUploaded {
			key = item
		}
		for _, text := range r.texts(key) {
			variable := text
			if given, found := item.get("environment_variable"); found && given.Value != "" {
				variable = given.Value
			}
			secrets[variable] = text
		}
	}
	return secrets
}

// number returns least in place of a value that is wrong.
func (r *reader) number(v value, least, most int) int {
	n := least
	read(r, &n, v)
	if n < least || n > most {
		r.fail(v, "expected a number from %d to %d, found %d", least, most, n)
		return least
	}
	return n
}

func (r *reader) parallelism(v value) int {
	if v.isNull() {
		return 0
	}
	return r.number(v, 1, maxJobs)
}

func (r *reader) command(v value) string {
	var lines []string
	for item := range v.items() {
		if item.Kind != yaml.ScalarNode {
			r.fail(item, `expected a command; if it holds ": ", put it in quotes`)
		} else if !item.isNull() {
			lines = append(lines, item.Value)
		}
	}
	return strings.Join(lines, "\n")
}

func (r *reader) env(v value) (env map[string]string) {
	read(r, &env, v)
	return env
}

// agents reads either form: keys and values, or a list of key=value.
func (r *reader) agents(v value) map[string]string {
	agents := map[string]string{}
	if v.Kind == yaml.MappingNode {
		read(r, &agents, v)
		return agents
	}
	for item := range v.items() {
		key, val, found := strings.Cut(item.Value, "=")
		if !found {
			r.fail(item, "expected key=value")
		}
		if earlier, given := agents[key]; given && earlier != val {
			r.note(item, "%.80s is given twice, and only this value counts; keep one", key)
		}
		agents[key] = val
	}
	return agents
}

func (r *reader) dependencies(v value) []Dependency {
	var dependencies []Dependency
	for item := range v.items() {
		var d Dependency
		if item.Kind == yaml.MappingNode {
			read(r, &d, item)
		} else {
			read(r, &d.Key, item)
		}
		if d.Key == "" {
			r.fail(item, "expected the key of a step")
		}
		dependencies = append(dependencies, d)
	}
	return dependencies
}

func (r *reader) softFail(v value) (soft SoftFail) {
	if v.Kind == yaml.ScalarNode {
		read(r, &soft.Any, v)
		return soft
	}
	for item := range v.items() {
		switch status, found := item.get("exit_status"); {
		case !found:
			r.fail(item, "expected exit_status, with a number or \"*\"")
		case status.Value == "*":
			soft.Any = true
		default:
			var number int
			read(r, &number, status)
			soft.Statuses = append(soft.Statuses, number)
		}
	}
	return soft
}

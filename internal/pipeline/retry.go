package pipeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

const defaultRetries, mostRetries = 2, 10

// RetryRule is an entry of retry.automatic. A condition that it does not have is nil.
type RetryRule struct {
	exitStatuses, signals, signalReasons []string
	// Limit is how often this rule retries a job.
	Limit int
}

// Matches reports whether the rule is for a job that ended so.
func (r RetryRule) Matches(exitStatus int, signal, signalReason string) bool {
	// A status of -1 has to be named, unless the rule goes by the signal or its reason alone.
	takesAnyStatus := r.exitStatuses == nil && (r.signals != nil || r.signalReasons != nil)
	takesAnyFailure := r.exitStatuses == nil || slices.Contains(r.exitStatuses, "*")
	takesStatus := takesAnyStatus || (takesAnyFailure && exitStatus > 0) || slices.Contains(r.exitStatuses, strconv.Itoa(exitStatus))
	return takesStatus && takesName(r.signals, signal) && takesName(r.signalReasons, signalReason)
}

func takesName(names []string, name string) bool {
	plain := func(name string) string { return strings.TrimPrefix(strings.ToLower(cmp.Or(name, "none")), "sig") }
	return names == nil || slices.ContainsFunc(names, func(listed string) bool { return listed == "*" || plain(listed) == plain(name) })
}

func (r *reader) retry(v value) (rules []RetryRule) {
	if v.Kind != yaml.MappingNode && !v.isNull() {
		r.mistake(v, "expected automatic or manual below it, as in retry: {automatic: true}")
	}
	r.checkKeys(v, "automatic", "manual")
	if manual, found := v.get("manual"); found {
		r.checkKeys(manual, "allowed", "permit_on_passed", "reason")
	}
	automatic, found := v.get("automatic")
	if !found {
		return nil
	}
	if automatic.Kind == yaml.ScalarNode {
		var isOn bool
		read(r, &isOn, automatic)
		if isOn {
			return []RetryRule{{Limit: defaultRetries}}
		}
		return nil
	}
	for item := range automatic.items() {
		rules = append(rules, r.retryRule(item))
	}
	return rules
}

func (r *reader) retryRule(v value) RetryRule {
	if v.Kind != yaml.MappingNode {
		r.mistake(v, "expected a rule, such as {exit_status: 1, limit: 2}")
	}
	r.checkKeys(v, "exit_status", "limit", "signal", "signal_reason")
	rule := RetryRule{Limit: defaultRetries}
	for name, field := range v.fields() {
		switch name {
		case "exit_status":
			rule.exitStatuses = r.texts(field)
			r.checkExitStatuses(field, rule.exitStatuses)
		case "signal":
			rule.signals = r.texts(field)
		case "signal_reason":
			rule.signalReasons = r.texts(field)
			r.checkSignalReasons(field, rule.signalReasons)
		case "limit":
			rule.Limit = r.number(field, 0, mostRetries)
		}
	}
	return rule
}

func (r *reader) checkExitStatuses(v value, statuses []string) {
	for _, status := range statuses {
		if _, err := strconv.Atoi(status); err != nil && status != "*" && status != "" {
			r.mistake(v, `no job exits with %.40q; expected a number, or "*"`, status)
		}
	}
}

var signalReasons = []string{
	"*", "none", "agent_incompatible", "agent_refused", "agent_stop", "cancel", "process_run_error", "signature_rejected", "stack_error",
}

func (r *reader) checkSignalReasons(v value, reasons []string) {
	for _, reason := range reasons {
		if !slices.Contains(signalReasons, reason) && reason != "" {
			r.mistake(v, "no job ends for the reason %.40q; the nearest is %q", reason, decode.Nearest(reason, signalReasons))
		}
	}
}

// Package policy judges what a step adds to its pods. It does no I/O.
//
// It looks at the pods as all layers left them, and not at the fields of the plugin,
// so there is no route by which a value can go unseen. Whatever a step that asks for
// nothing would have in the same place is the operator's, and is trusted.
package policy

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// Step is what there is to judge of one job.
type Step struct {
	Job *api.Job
	// Pod is the job's own as the layers left it, and Final as it will be created.
	Pod, Final *corev1.PodSpec
	// Commands names the containers that run the step's commands.
	Commands []string
	// Plain returns the pod of a step that asks for nothing but as many commands and sidecars.
	Plain func() Plain
	// Others are the pods of its objects, and OwnObjects those objects as Kind/name.
	Others     []Pods
	OwnObjects []string
	// Claims are the storage that those objects ask for.
	Claims []Claim

	AgentPrivilege AgentPrivilege

	PluginKeys []string
	Metadata   api.Metadata
	// Deadline is the one that the step sets, if any, and DeadlineField where.
	Deadline      time.Duration
	DeadlineField string
}

// Plain is the operator's pod.
type Plain struct {
	Pod                *corev1.PodSpec
	Commands, Sidecars []string
	// MountedElsewhere names the volumes that the config mounts in other pods than this.
	MountedElsewhere sets.Set[string]
}

// Pods are some pods of an object.
type Pods struct {
	Field string
	Count int
	Spec  *corev1.PodSpec
	// Annotations can set a profile of seccomp or AppArmor.
	Annotations map[string]string
}

// Claim is storage that an object asks for.
type Claim struct {
	Field string
	Spec  corev1.PersistentVolumeClaimSpec
}

// Breach is one thing that a step may not have.
type Breach struct {
	// Field is where the step writes it, or in which object. It is empty if only Value and Container tell.
	Field     string
	Container string
	Value     string
	Message   string
	// Warning is set if the step may run all the same.
	Warning bool
	// Remedy is set if the breach is of a default, which the operator may not know of.
	Remedy *Remedy
}

// IsSet reports whether the config has a policy of its own, which also turns on the checks for tampering. Settings that only loosen
// the defaults, or make them warn, do not count.
func IsSet(cfg *api.Config) bool {
	limits := cfg.Policy.Allow
	limits.AgentChanges, limits.HoldOnFailure = nil, nil
	if limits.PodSecurity == privileged {
		limits.PodSecurity = ""
	}
	return cfg.Policy.Mode == "enforce" || len(cfg.Policy.Restrictions) > 0 || !reflect.ValueOf(limits).IsZero()
}

// Enforced reports whether a breach is refused, and not just warned of.
func Enforced(cfg *api.Config) bool { return cfg.Policy.Mode != "warn" }

// Judge returns every breach: of what always holds, of the defaults, and of the config's policy.
func Judge(cfg *api.Config, s Step) []Breach {
	var breaches []Breach
	var uses []use
	if IsSet(cfg) {
		breaches = s.tampering()
	}
	if IsSet(cfg) || match.Fork(cfg, s.Job) {
		// What the guard refuses gets no second breach, whose advice could not help.
		uses = s.untrusted(func(u use) bool { b := guardUse(cfg, u); return b == nil || b.Warning }, use.within)
	}
	for _, r := range rulesFor(cfg, s.Job) {
		breaches = slices.Concat(breaches, r.judgeAgent(s), r.judgeUses(uses, s), r.judgeSecurity(s), r.judgeAmounts(s))
	}
	for i := range breaches {
		breaches[i].Warning = !Enforced(cfg)
	}
	return append(guard(cfg, s), breaches...)
}

func (u use) breach(format string, args ...any) Breach {
	return Breach{Field: u.field, Container: u.container, Value: u.written, Message: fmt.Sprintf(format, args...)}
}

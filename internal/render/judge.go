package render

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/render/policy"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// ErrForbidden marks a problem with a step that asks for what it may not have.
var ErrForbidden = errors.New("the step may not have it")

type forbiddenError struct{ error }

func (e forbiddenError) Unwrap() []error { return []error{e.error, ErrForbidden} }

// asksForSomething reports whether the step has settings of its own. Most have none, and skip the policy.
func (d *draft) asksForSomething() bool { return len(d.keys) > 0 || policy.IsSet(d.Config) }

func (d *draft) judge() (warnings decode.Problems, err error) {
	if d.layered == nil {
		return nil, nil
	}
	breaches := policy.Judge(d.Config, d.step())
	if len(breaches) == 0 {
		return nil, nil
	}
	texts := d.pluginTexts()
	var refusals decode.Problems
	var advised *decode.Problems
	var adviseAt int
	for _, b := range breachesToReport(breaches) {
		list := &refusals
		if b.Warning {
			list = &warnings
		}
		// One Secret in gitEnvFrom reaches several containers.
		if p := (decode.Problem{Path: d.fieldOf(b, texts), Message: b.Message}); !slices.Contains(*list, p) {
			*list = append(*list, p)
		}
		if b.Remedy != nil {
			advised, adviseAt = list, len(*list)-1
		}
	}
	if advised != nil { // once, since it is one line of config for them all
		if advice := policy.Advice(d.Config, d.Job, breaches); advice != "" {
			(*advised)[adviseAt].Message += ". " + advice
		}
	}
	if len(refusals) > 0 {
		return warnings, forbiddenError{refusals}
	}
	return warnings, nil
}

// breachesToReport returns the breaches to report, refusals first.
func breachesToReport(breaches []policy.Breach) []policy.Breach {
	var refusals, warnings []policy.Breach
	for _, b := range breaches {
		if b.Warning {
			warnings = append(warnings, b)
		} else {
			refusals = append(refusals, b)
		}
	}
	return slices.Concat(refusals[:min(len(refusals), mostReported)], warnings[:min(len(warnings), mostReported)])
}

func (d *draft) step() policy.Step {
	s := policy.Step{
		Job: d.Job, Pod: d.layered, Final: &d.pod, Commands: d.commandNames(), Plain: sync.OnceValue(d.plain),
		AgentPrivilege: d.agentPrivilege, PluginKeys: d.keys, Metadata: d.plugin.Metadata,
	}
	for _, o := range d.group.Objects {
		s.OwnObjects = append(s.OwnObjects, o.String())
		for _, claim := range o.Claims() {
			s.Claims = append(s.Claims, policy.Claim{Field: o.Path, Spec: claim.Spec})
		}
		for _, pods := range o.Pods() {
			s.Others = append(
				s.Others,
				policy.Pods{Field: o.Path + "." + pods.Path, Count: pods.Count, Spec: &pods.Template.Spec, Annotations: pods.Template.Annotations},
			)
		}
	}
	if seconds := d.plugin.JobActiveDeadlineSeconds; seconds > 0 {
		s.Deadline, s.DeadlineField = time.Duration(min(seconds, math.MaxInt32))*time.Second, "kubernetes.jobActiveDeadlineSeconds"
	} else if minutes, err := strconv.ParseInt(d.Job.Env["BUILDKITE_TIMEOUT"], 10, 32); err == nil {
		s.Deadline, s.DeadlineField = time.Duration(min(minutes, math.MaxInt32/60))*time.Minute, "timeout_in_minutes"
	}
	return s
}

// plain applies the operator's layers to a step that has as many commands and sidecars, all empty.
func (d *draft) plain() policy.Plain {
	job := *d.Job
	job.Env = merged(job.Env, map[string]string{"BUILDKITE_IMAGE": ""})
	settings := &plugin.Kubernetes{
		Sidecars: make([]corev1.Container, len(d.plugin.Sidecars)),
		Checkout: api.CheckoutParams{Skip: d.plugin.Checkout.Skip},
	}
	if !d.isSameContainer() { // a step that turns it on gives its command what the operator meant for the checkout
		settings.Checkout.SameContainer = new(false)
	}
	if len(d.commands) > 1 {
		settings.PodSpec = &corev1.PodSpec{Containers: make([]corev1.Container, len(d.commands))}
	}
	p := newDraft(Input{Config: d.Config, Job: &job, JobToken: d.JobToken, Example: d.Example}, settings)
	_ = p.layer() // it fails only for what the step would have supplied, and what is missing is not trusted
	plain := policy.Plain{Pod: &p.pod, Commands: p.commandNames()}
	if slices.ContainsFunc(p.pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }) {
		plain.MountedElsewhere = mountedByConfig(d.Config)
	}
	for c := range p.commandContainers() {
		c.Image = cmp.Or(c.Image, d.Config.Image)
	}
	for i := range settings.Sidecars {
		plain.Sidecars = append(plain.Sidecars, "sidecar-"+strconv.Itoa(i))
	}
	return plain
}

// keepMountsFromAgent removes the step's extraVolumeMounts from a guarded agent's container. The step's other containers keep them. In
// warn mode they are removed only from the copy of the pod that is judged.
func (d *draft) keepMountsFromAgent() {
	if len(d.plugin.ExtraVolumeMounts) == 0 || !policy.GuardsAgent(d.Config, d.Job, d.agentPrivilege) {
		return
	}
	isExtra := map[[2]string]bool{}
	for _, m := range d.plugin.ExtraVolumeMounts {
		isExtra[[2]string{m.Name, m.MountPath}] = true
	}
	unmount := func(pod *corev1.PodSpec) {
		agent := &pod.Containers[slices.IndexFunc(pod.Containers, hasName(kubejob.AgentContainer))]
		agent.VolumeMounts = slices.DeleteFunc(agent.VolumeMounts, func(m corev1.VolumeMount) bool {
			return isExtra[[2]string{m.Name, m.MountPath}]
		})
	}
	unmount(d.layered)
	if policy.Enforced(d.Config) {
		unmount(&d.pod)
	}
}

// checkPolicy reports a policy that a step could bypass, or that even a step with no settings would breach.
func checkPolicy(problems *decode.Problems, cfg *api.Config) {
	checkAgentPaths(problems, cfg)
	if !policy.IsSet(cfg) {
		return
	}
	_, err := PlainJob(cfg, "", ExpectsJobTokens(cfg))
	if found, _ := errors.AsType[decode.Problems](err); errors.Is(err, ErrForbidden) {
		const advice = "have pod-spec-patch set the pod's runAsNonRoot and seccompProfile"
		problems.Addf("policy", "a step with no plugin would be refused; %s: %s", advice, found[0].Message)
	}
}

package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psapi "k8s.io/pod-security-admission/api"
	pspolicy "k8s.io/pod-security-admission/policy"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

var evaluator = sync.OnceValue(func() pspolicy.Evaluator {
	e, err := pspolicy.NewEvaluator(pspolicy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // the library's own checks are valid
	}
	return e
})

func (r rule) judgeSecurity(s Step) (breaches []Breach) {
	if r.PodSecurity == "" || r.PodSecurity == privileged {
		return nil
	}
	own := Pods{Spec: s.Final, Annotations: s.Metadata.Annotations}
	if len(r.violations(own)) > 0 { // most pods have none, whoever set what, and are spared the plain pod
		own.Spec = s.withoutOperatorSettings(r.hasDefaultLevel)
	}
	for _, pods := range append([]Pods{own}, s.Others...) {
		for _, violation := range r.violations(pods) {
			breaches = append(breaches, r.securityBreach(pods, violation))
		}
	}
	return append(breaches, s.sharedProcesses()...)
}

func (r rule) violations(pods Pods) []pspolicy.CheckResult {
	spec := *pods.Spec
	spec.OS = nil // a pod that claims to be for Windows is let off some checks
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), r.exempts)
	level := psapi.LevelVersion{Level: psapi.Level(r.PodSecurity), Version: psapi.LatestVersion()}
	var violations []pspolicy.CheckResult
	for _, result := range evaluator().EvaluatePod(level, &metav1.ObjectMeta{Annotations: pods.Annotations}, &spec) {
		if !result.Allowed {
			violations = append(violations, result)
		}
	}
	return violations
}

func (r rule) exempts(v corev1.Volume) bool {
	if !r.hasDefaultLevel || v.HostPath == nil {
		return false
	}
	return slices.ContainsFunc(r.exemptPaths, func(dir string) bool { return isWithin(hostPathOf(&v), dir) })
}

func (r rule) securityBreach(pods Pods, violation pspolicy.CheckResult) Breach {
	what := fmt.Sprintf("%s (%.400s)", violation.ForbiddenReason, violation.ForbiddenDetail)
	if strings.HasPrefix(violation.ForbiddenReason, "probe or lifecycle host") {
		what += "; without host, it goes to the pod itself"
	}
	b := Breach{Field: pods.Field, Container: blamed(pods.Spec, violation.ForbiddenDetail), Value: setting.FindString(what)}
	remedy := Remedy{Privileged: true}
	if violation.ForbiddenReason == "hostPath volumes" {
		remedy = Remedy{}
		for _, v := range pods.Spec.Volumes {
			if v.HostPath != nil && !r.exempts(v) {
				b.Container, b.Value = "", v.HostPath.Path
				remedy.HostPaths = append(remedy.HostPaths, hostPathOf(&v))
			}
		}
	}
	if !r.hasDefaultLevel {
		b.Message = fmt.Sprintf("%s has pod-security %s, which does not allow %s", r.name, r.PodSecurity, what)
		return b
	}
	b.Message, b.Remedy = "steps are held to the Pod Security level baseline, which does not allow "+what, &remedy
	return b
}

// setting finds the key that a result is about.
var setting = regexp.MustCompile(`host(Network|PID|IPC|Port)|runAs(User|NonRoot)|privileged|allowPrivilegeEscalation|procMount`)

func blamed(pod *corev1.PodSpec, detail string) string {
	for _, c := range containersOf(pod) {
		if strings.Contains(detail, strconv.Quote(c.Name)) {
			return c.Name
		}
	}
	return ""
}

// withoutOperatorSettings returns the final pod without the operator's own containers and volumes, and with the operator's other
// settings replaced by harmless ones. Settings that nobody made are still judged.
//
// An operator's volume that the config mounts nowhere can only be there for steps to mount. With offerVolumes, it still counts as the
// operator's when a step mounts it.
func (s Step) withoutOperatorSettings(offerVolumes bool) *corev1.PodSpec {
	pod, plain := s.Final.DeepCopy(), s.Plain().Pod
	isOperators := func(c corev1.Container) bool {
		layered := containerOf(s.Pod, c.Name)
		return s.isOperators(c.Name) && s.unchanged(layered)
	}
	pod.InitContainers, pod.Containers = slices.DeleteFunc(pod.InitContainers, isOperators), slices.DeleteFunc(pod.Containers, isOperators)
	for _, c := range containersOf(pod) {
		for _, counterpart := range s.counterparts(containerOf(s.Pod, c.Name)) {
			excuseContainer(c, counterpart)
		}
	}
	isSteps := map[string]bool{}
	for _, u := range s.untrusted(func(u use) bool { return u.volume != "" }, use.within) {
		isSteps[u.volume] = true
	}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool {
		return !isSteps[v.Name] || (offerVolumes && s.isOnOffer(v.Name))
	})
	pod.HostNetwork = pod.HostNetwork && !plain.HostNetwork
	pod.HostPID = pod.HostPID && !plain.HostPID
	pod.HostIPC = pod.HostIPC && !plain.HostIPC
	if own, given := pod.SecurityContext, plain.SecurityContext; own != nil && given != nil {
		neutralize(&own.RunAsUser, given.RunAsUser, nil)
		neutralize(&own.RunAsNonRoot, given.RunAsNonRoot, new(true))
		neutralize(&own.SeccompProfile, given.SeccompProfile, runtimeDefault)
		neutralize(&own.AppArmorProfile, given.AppArmorProfile, nil)
		neutralize(&own.SELinuxOptions, given.SELinuxOptions, nil)
		own.Sysctls = without(own.Sysctls, given.Sysctls)
	}
	return pod
}

func (s Step) isOnOffer(volume string) bool {
	isMounted := slices.ContainsFunc(containersOf(s.Plain().Pod), func(c *corev1.Container) bool { return mounts(c, volume) })
	return s.hasOperators(volume) && !isMounted && !s.Plain().MountedElsewhere.Has(volume)
}

// CanReachNode reports whether a container has privileges, or mounts a host path among these volumes.
func CanReachNode(c *corev1.Container, volumes []corev1.Volume) bool {
	if s := c.SecurityContext; s != nil && (isSet(s.Privileged) || (s.Capabilities != nil && len(s.Capabilities.Add) > 0)) {
		return true
	}
	return slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.HostPath != nil && mounts(c, v.Name) })
}

// sharedProcesses finds a step that could enter a container of the operator's by way of /proc, and the node from there.
func (s Step) sharedProcesses() []Breach {
	if !s.sharesProcesses() {
		return nil
	}
	plain := s.Plain().Pod
	volumes := slices.DeleteFunc(slices.Clone(plain.Volumes), func(v corev1.Volume) bool { return v.Name == s.workspace() })
	for _, c := range containersOf(plain) {
		if s.isOperators(c.Name) && CanReachNode(c, volumes) {
			message := fmt.Sprintf("container %s can reach the node, so a step cannot set shareProcessNamespace", c.Name)
			return []Breach{{Value: "shareProcessNamespace", Message: message, Remedy: &Remedy{Privileged: true}}}
		}
	}
	return nil
}

func (s Step) sharesProcesses() bool {
	return isSet(s.Pod.ShareProcessNamespace) && !isSet(s.Plain().Pod.ShareProcessNamespace)
}

// sharedSecrets finds a step that could read a forbidden Secret from /proc, in a container that the operator added.
func (s Step) sharedSecrets(isForbidden func(secret string) bool) []Breach {
	if !s.sharesProcesses() {
		return nil
	}
	plain := s.Plain().Pod
	for _, c := range containersOf(plain) {
		names := ListSecrets(c, plain.Volumes)
		if i := slices.IndexFunc(names, isForbidden); i >= 0 && s.isOperators(c.Name) && c.Name != kubejob.AgentContainer {
			message := fmt.Sprintf("container %s has Secret %s, so this step cannot set shareProcessNamespace", c.Name, names[i])
			return []Breach{{Value: "shareProcessNamespace", Message: message}}
		}
	}
	return nil
}

var runtimeDefault = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}

func excuseContainer(c, operators *corev1.Container) {
	c.Ports = without(c.Ports, operators.Ports)
	own, given := c.SecurityContext, operators.SecurityContext
	if own == nil || given == nil {
		return
	}
	neutralize(&own.Privileged, given.Privileged, nil)
	neutralize(&own.AllowPrivilegeEscalation, given.AllowPrivilegeEscalation, new(false))
	neutralize(&own.RunAsUser, given.RunAsUser, nil)
	neutralize(&own.RunAsNonRoot, given.RunAsNonRoot, new(true))
	neutralize(&own.SeccompProfile, given.SeccompProfile, runtimeDefault)
	neutralize(&own.AppArmorProfile, given.AppArmorProfile, nil)
	neutralize(&own.SELinuxOptions, given.SELinuxOptions, nil)
	neutralize(&own.ProcMount, given.ProcMount, nil)
	if own.Capabilities != nil {
		own.Capabilities.Add = without(own.Capabilities.Add, cmp.Or(given.Capabilities, &corev1.Capabilities{}).Add)
	}
}

// neutralize replaces a setting with a harmless one if it has the operator's value.
func neutralize[T any](setting **T, operators, harmless *T) {
	if operators != nil && equality.Semantic.DeepEqual(*setting, operators) {
		*setting = harmless
	}
}

func without[T comparable](list, operators []T) []T {
	return slices.DeleteFunc(list, func(item T) bool { return slices.Contains(operators, item) })
}

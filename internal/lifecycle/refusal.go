package lifecycle

import (
	"cmp"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

var (
	quotaRefusal = regexp.MustCompile(`exceeded quota: (\S+), requested: (\S+), used: \S+, limited: (\S+)`)
	// refusalPreamble names the pod, and so differs on each try.
	refusalPreamble = regexp.MustCompile(`^(\(combined from similar events\): )?(Error creating: )?(pods "[^"]*" is forbidden: )?`)
	// Only an answer about the object itself is final. Any other error may pass.
	finalRefusal   = regexp.MustCompile(`is forbidden|is invalid|denied (the )?request`)
	passingRefusal = regexp.MustCompile(`status unknown for quota|failed calling webhook|not yet ready`)
	// byAdmission is for an answer that comes from a webhook, a policy or a quota, and so is about the object.
	byAdmission = regexp.MustCompile(`denied (the )?request|exceeded quota|failed calling webhook`)
)

// RefusalOf explains the error of one of Slipway's own creates. It faults the step only for an
// answer that is about this object. The controller's own lack of permission, for one, is not.
func RefusalOf(kind string, err error) *cause.Cause {
	message := err.Error()
	isTooLarge := apierrors.IsRequestEntityTooLargeError(err) || strings.Contains(message, "request is too large")
	switch {
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), isTooLarge:
		return rejection(kind, message)
	case byAdmission.MatchString(message):
		return Refusal(kind, message)
	}
	reason := cmp.Or(string(apierrors.ReasonForError(err)), "no answer")
	return cause.Newf(cause.Unavailable, "Waiting for Kubernetes to accept the %s (%s).", kind, reason)
}

// LacksPermission reports whether a create was refused for who asked. Only its words tell that from a refusal by admission.
func LacksPermission(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot create resource")
}

// Refusal explains the words in which the API server refused to create a "Job" or a "pod".
// The words themselves are left as the quote, for whoever knows the object to mask.
func Refusal(kind, message string) *cause.Cause {
	isFinal := finalRefusal.MatchString(message) && !passingRefusal.MatchString(message)
	message = refusalPreamble.ReplaceAllString(message, "")
	if m := quotaRefusal.FindStringSubmatch(message); m != nil {
		return overQuota(m[1], m[2], m[3])
	}
	if missing, part := missingIn(message); part.Kind == "serviceaccount" {
		return cause.Newf(cause.MissingObject, "The pod cannot be created: %s.", missing).Advise(missingAdvice).In(part)
	}
	if !isFinal {
		return cause.Newf(cause.Unavailable, "Kubernetes cannot create the %s just now.", kind).Quoting(message)
	}
	return rejection(kind, message)
}

// rejection explains a refusal that is known to be final.
func rejection(kind, message string) *cause.Cause {
	why := cause.Newf(cause.Rejected, "Kubernetes refuses this step's %s.", kind).Quoting(message)
	if strings.Contains(message, "violates PodSecurity") {
		return why.Advise("Change the step's securityContext to meet the namespace's Pod Security level.")
	}
	return why.Advise("Change what it names, in the step's kubernetes plugin or the controller's config.")
}

// overQuota tells a quota that is full from one that could never hold the request.
func overQuota(quota, requested, limited string) *cause.Cause {
	limits := map[string]string{}
	for pair := range strings.SplitSeq(limited, ",") {
		name, value, _ := strings.Cut(pair, "=")
		limits[name] = value
	}
	for pair := range strings.SplitSeq(requested, ",") {
		name, value, _ := strings.Cut(pair, "=")
		need, needErr := resource.ParseQuantity(value)
		most, mostErr := resource.ParseQuantity(limits[name])
		if needErr == nil && mostErr == nil && need.Cmp(most) > 0 {
			const message = "The step needs %s of %s, and ResourceQuota %s allows %s in all."
			return cause.Newf(cause.QuotaExceeded, message, value, name, quota, limits[name]).Advise("Ask for less, or have the quota raised.")
		}
	}
	return cause.Newf(cause.QuotaFull, "Waiting for room in ResourceQuota %s: the step needs %s.", quota, requested)
}

// podless explains a Job that has no pod. Only its Events know why.
func (f facts) podless() obstacle {
	event := f.latestEvent("FailedCreate", "")
	if event == nil {
		return waiting(cause.Newf(cause.Starting, "Waiting for Kubernetes to create the pod."))
	}
	return f.refused(event.Message)
}

// refused weighs the words in which the API server refused a pod.
func (f facts) refused(message string) obstacle {
	switch why := Refusal("pod", message); why.Kind {
	case cause.QuotaFull:
		return obstacle{cause: why, endless: true, local: true}
	case cause.QuotaExceeded:
		return obstacle{cause: why, fatal: true, local: true}
	case cause.Unavailable:
		return waiting(why)
	default:
		return failing(why, f.Config.EmptyJobGracePeriod)
	}
}

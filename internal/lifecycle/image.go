package lifecycle

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

var (
	// Registries word these as they like. What matches neither gets the longer patience.
	pullThrottled = regexp.MustCompile(`(?i)toomanyrequests|too many requests|rate limit|quota exceeded|QPS exceeded`)
	pullRefused   = regexp.MustCompile(`(?i)not ?found|manifest unknown|name unknown|does not exist|no match for platform|` +
		`denied|unauthorized|forbidden|authorization failed|authentication required`)

	pullPreamble = regexp.MustCompile(`(Back-off pulling|Failed to pull|failed to pull and unpack) image "[^"]*"(: )?|` +
		`failed to resolve reference "[^"]*": |ErrImagePull: |rpc error: code = \w+ desc = `)
)

// pullFailure explains an image that the kubelet could not get.
func (f facts) pullFailure(container, reason, message string) obstacle {
	failed := f.lastPullError(container)
	detail := pullPreamble.ReplaceAllString(message, "")
	if detail == "" && failed != nil { // before Kubernetes 1.32, a backoff does not say what for
		detail = pullPreamble.ReplaceAllString(failed.Message, "")
	}
	image := spec(f.Pod, container).Image
	why := cause.Newf(cause.ImagePull, "Image %s of container %s cannot be pulled: %s", image, container, detail).In(cause.ImagePart(image))
	const fixName = "Check the image's name and tag, and the pod's imagePullSecrets."

	switch pull := f.latestEvent("Pulling", container); {
	case reason == "InvalidImageName":
		return failing(why.Advise(fixName), 0)
	case reason == "ErrImageNeverPull":
		why = why.In(cause.ContainerPart(container)) // it is the container's policy that keeps the image away
		return failing(why.Advise("Put the image on the node, or change the pull policy."), f.Config.ImagePullBackoffGracePeriod)
	case pullRefused.MatchString(detail) && !pullThrottled.MatchString(detail):
		return failing(why.Advise(fixName), f.Config.ImagePullBackoffGracePeriod)
	case pull != nil && failed != nil && lastSeen(pull).After(lastSeen(failed)):
		return waiting(why) // the status stays as it is while another pull is under way
	}
	patience := max(f.Config.ImagePullRetryPeriod, f.Config.ImagePullBackoffGracePeriod)
	return failing(why.Advise("The registry may be down or limiting pulls; retry the job later."), patience)
}

func (f facts) lastPullError(container string) (latest *corev1.Event) {
	for _, e := range f.Events {
		if containerOf(e) == container && strings.HasPrefix(e.Message, "Failed to pull image") && (latest == nil || follows(e, latest)) {
			latest = e
		}
	}
	return latest
}

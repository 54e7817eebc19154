// Package cause is the one form in which Slipway says why a job waits or failed.
package cause

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Kind names a cause for machines. It is an Event's reason, a metric's label and
// a word in the config, so a kind is never renamed.
type Kind string

// Why a job waits.
const (
	Queued        Kind = "Queued"        // for a slot
	Starting      Kind = "Starting"      // for nothing unusual
	Unschedulable Kind = "Unschedulable" // for a node
	Pulling       Kind = "Pulling"       // for an image
	QuotaFull     Kind = "QuotaFull"     // for room in a quota
	Suspended     Kind = "Suspended"     // for whatever suspended its Job
	Unavailable   Kind = "Unavailable"   // for the API server or a webhook
	Replacing     Kind = "Replacing"     // for another pod
	GivenBack     Kind = "GivenBack"     // for another cluster
	Held          Kind = "Held"          // for its tenant or its queue to be let go
	Checking      Kind = "Checking"      // for an admission check
	Preempting    Kind = "Preempting"    // for jobs that were stopped to make room for it
	Unplaced      Kind = "Unplaced"      // for another try, since its pod found no node
	Gathering     Kind = "Gathering"     // for the rest of its gang, or for its objects
	NoToken       Kind = "NoToken"       // for Buildkite to issue its job acquisition token
	Regrouping    Kind = "Regrouping"    // for another try at starting together with them

	InstallationFault Kind = "InstallationFault" // for the operator to mend a part of its pod that is not the step's
	CacheUnavailable  Kind = "CacheUnavailable"  // for another pod, since its cache volume did not come in time
	CacheUnusable     Kind = "CacheUnusable"     // for another pod, since its cache volume is full or damaged
)

// Faults of the step or the config. Some are waits until patience runs out.
const (
	InvalidStep     Kind = "InvalidStep"     // it cannot be rendered
	NotOffered      Kind = "NotOffered"      // it asks for a class or template that this cluster lacks
	Rejected        Kind = "Rejected"        // validation, Pod Security or a webhook refuses it
	Forbidden       Kind = "Forbidden"       // it asks for what the policy does not allow, or what no step may have
	QuotaExceeded   Kind = "QuotaExceeded"   // it needs more than a whole quota
	ImagePull       Kind = "ImagePull"       // an image cannot be had
	MissingObject   Kind = "MissingObject"   // a Secret, ConfigMap or service account is not there
	ContainerFailed Kind = "ContainerFailed" // a container crashed or cannot be started
	OutOfMemory     Kind = "OutOfMemory"
	CheckRejected   Kind = "CheckRejected" // an admission check refuses it
	GangBroken      Kind = "GangBroken"    // a member of its gang is cancelled, or never comes
	ObjectFailed    Kind = "ObjectFailed"  // an object of its own has failed, or a pod of that
	Deactivated     Kind = "Deactivated"   // Kueue will never admit it
	PendingTimeout  Kind = "PendingTimeout"
	Deadline        Kind = "Deadline"
)

// Faults of the platform, which another pod may not meet.
const (
	Evicted      Kind = "Evicted"
	Preempted    Kind = "Preempted"
	PodDeleted   Kind = "PodDeleted"
	NodeRejected Kind = "NodeRejected"
	NodeLost     Kind = "NodeLost"
	AgentFailed  Kind = "AgentFailed" // the agent exited without having dealt with the job
)

// What is said of a job that no cause has stopped.
const (
	SidecarExited Kind = "SidecarExited" // a sidecar ended before the job did
	Unmatched     Kind = "Unmatched"     // it asks for a tag that this controller does not serve
)

// Outlived is why a pod is stopped when its job is already over.
const Outlived Kind = "Outlived"

// PlatformFaults lists the kinds that are the platform's doing.
func PlatformFaults() []Kind {
	return []Kind{Evicted, Preempted, PodDeleted, NodeRejected, NodeLost, AgentFailed}
}

// Failures lists the kinds that a job can fail with.
func Failures() []Kind {
	return append(PlatformFaults(), InvalidStep, NotOffered, Forbidden, Rejected, QuotaExceeded, ImagePull,
		MissingObject, ContainerFailed, OutOfMemory, CheckRejected, GangBroken, ObjectFailed, Deactivated, PendingTimeout, Deadline)
}

// IsPlatformFault reports whether the kind is the platform's doing.
func (k Kind) IsPlatformFault() bool { return slices.Contains(PlatformFaults(), k) }

// SendsBack reports whether a job that Slipway stops for this before it has run only waits again.
func (k Kind) SendsBack() bool {
	return k == GivenBack || k == Unplaced || k == Preempted || k == Regrouping || k == InstallationFault || k.IsAboutCache()
}

// IsAboutCache reports whether the kind is trouble with a cache volume.
func (k Kind) IsAboutCache() bool { return k == CacheUnavailable || k == CacheUnusable }

// Cause is why a job waits or failed.
type Cause struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Advice  string `json:"advice,omitempty"` // what to do about it
	// Container is the one whose log says more, if any does.
	Container string `json:"container,omitempty"`
	// Part is the thing that does not work, if one can be named.
	Part Part `json:"part,omitzero"`
	// IsFromMember is set if it is the cause of another member of the job's gang, and names that one.
	IsFromMember bool `json:"fromMember,omitempty"`
	// Quote is what the container runtime, the API server or a webhook said, which can hold a secret.
	// It is shown only once it has been redacted and added to Message.
	Quote string `json:"-"`
	// Log is the end of that log. It goes to the build page and nowhere else.
	Log string `json:"-"`
}

// Newf returns a cause with no advice.
func Newf(kind Kind, format string, args ...any) *Cause {
	return &Cause{Kind: kind, Message: redact.Plain(fmt.Sprintf(format, args...))}
}

// Advise returns a copy of c with this advice.
func (c *Cause) Advise(advice string) *Cause {
	advised := *c
	advised.Advice = advice
	return &advised
}

// SeeLogOf returns a copy of c that points to a container's log.
func (c *Cause) SeeLogOf(container string) *Cause {
	pointing := *c
	pointing.Container = container
	return &pointing
}

// Quoting returns a copy of c with another's words, which are not yet fit to show.
func (c *Cause) Quoting(words string) *Cause {
	quoting := *c
	quoting.Quote = words
	return &quoting
}

// Showing returns a copy of c whose message ends with its quote, given here as redacted.
func (c *Cause) Showing(redacted string) *Cause {
	showing := c.Quoting("")
	if redacted != "" {
		showing.Message = strings.TrimSuffix(c.Message, ".") + ": " + redacted
	}
	return showing
}

var sizedResource = regexp.MustCompile(`(?i)\b(cpu|memory)\b`)

// NamesSize reports whether the scheduler, a quota or a webhook has named CPU or memory. They say so only in words.
func (c *Cause) NamesSize() bool { return sizedResource.MatchString(c.Message) }

func (c *Cause) Error() string { return c.Message }

// Line is the cause as a notification or an Event shows it.
func (c *Cause) Line() string {
	if c.Advice == "" {
		return redact.Line(c.Message)
	}
	return redact.Line(strings.TrimSuffix(c.Message, ".") + ". " + c.Advice)
}

// Text is the cause as the page of a failed job shows it.
func (c *Cause) Text() string {
	// Buildkite keeps 4 KB, and a long message must not push the rest out.
	const longestMessage = 1800
	text := c.Message
	if len(text) > longestMessage {
		text = strings.ToValidUTF8(text[:longestMessage], "") + "…"
	}
	if c.Advice != "" {
		text += "\n\n" + c.Advice
	}
	if c.Log != "" {
		text += "\n\nThe last lines from " + c.Container + ":\n" + c.Log
	}
	return redact.Plain(text)
}

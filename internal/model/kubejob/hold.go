package kubejob

import "time"

const (
	HoldAnnotation      = Prefix + "hold"       // a Go duration: how long its pod stays if its job fails
	HeldUntilAnnotation = Prefix + "held-until" // RFC 3339, once the build page has been told
	SidecarsAnnotation  = Prefix + "sidecars"   // JSON: a SidecarsTold

	// DeclaredSidecarsAnnotation is a JSON list of the native sidecars that the step or the config declares.
	DeclaredSidecarsAnnotation = Prefix + "declared-sidecars"
)

// SidecarsTold is what the build page has been told of a Job's sidecars.
type SidecarsTold struct {
	// Exits are how often each had exited.
	Exits   map[string]int32 `json:"exits,omitempty"`
	Notices int              `json:"notices,omitempty"`
	// IsFinal is set once it has been told after the job's end.
	IsFinal bool `json:"final,omitempty"`
}

// IsHeld reports whether its job has failed, and its pod is kept for someone to look into.
func (o Observed) IsHeld(now time.Time) bool {
	return now.Before(o.HeldUntil) && !o.IsFinished() && !o.Deleted && o.LivePod() != nil
}

package kubejob

import (
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

const (
	// TenantLabel and PipelineLabel are on every pod of a job, for tools that add up costs by label.
	TenantLabel   = Prefix + "tenant"
	PipelineLabel = Prefix + "pipeline"

	MeteringAnnotation   = Prefix + "metering"    // JSON: a Metering
	ReportedAtAnnotation = Prefix + "reported-at" // RFC 3339: when it got its first outcome
)

// Metering is what it takes to account for a Job's usage. It is zero if that is not measured.
type Metering struct {
	// Step is its step's name within its pipeline.
	Step   string `json:"step"`
	IsFork bool   `json:"fork,omitempty"`
	// Lineage is the same for a job and its retries.
	Lineage string `json:"lineage,omitempty"`
	// IsResized is set if right-size changed its pod, and IsRaised if the pod then requests more of something.
	IsResized bool `json:"resized,omitempty"`
	IsRaised  bool `json:"raised,omitempty"`
	// Declared has, by container name, the digest of its resources before right-size. It is nil if right-size is off.
	Declared map[string]string `json:"declared,omitempty"`
	// Dependents is what the pods of its objects request together.
	Dependents demand.Resources `json:"dependents,omitempty"`
}

// IsMetered reports whether its usage is measured.
func (r *Record) IsMetered() bool { return r.Metering.Step != "" }

// MayOweToItsSize reports whether a pod of the step's own size might not have met a cause.
func (m Metering) MayOweToItsSize(why *cause.Cause) bool {
	switch why.Kind {
	case cause.Rejected, cause.CheckRejected:
		return m.IsResized
	case cause.QuotaExceeded:
		return m.IsRaised
	case cause.PendingTimeout:
		return m.IsRaised && why.NamesSize()
	}
	return false
}

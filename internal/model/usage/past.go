package usage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

const (
	// mostPoints is how many runs of a container are kept.
	mostPoints = 20
	// enoughRuns is how many must have passed before anything is concluded from them.
	enoughRuns = 5
	// headroom is added to what a container has used, before that is rounded up.
	headroom = 1.1
	// growth is how much more memory a container gets after it ran out.
	growth = 1.5
)

// Past is the recent runs of one of a step's containers. It is stored, so its keys never change.
type Past struct {
	Container string  `json:"container"`
	Points    []Point `json:"points,omitempty"` // oldest first
	// RanOutAt is the most memory with which it has run out. It outlasts the points, or the limit would fall back and fail again.
	RanOutAt float64 `json:"ranOutAt,omitempty"`
	// RanOutDeclared is the Declared of the run that set RanOutAt.
	RanOutDeclared string `json:"ranOutDeclared,omitempty"`
}

// Point is one run of a container. A figure that is zero is unknown.
type Point struct {
	At          time.Time `json:"at"`
	Requests    Size      `json:"requests,omitzero"`
	Limits      Size      `json:"limits,omitzero"`
	Peak        Size      `json:"peak,omitzero"`
	MeanCores   float64   `json:"meanCores,omitempty"`
	Passed      bool      `json:"passed,omitempty"`
	OutOfMemory bool      `json:"outOfMemory,omitempty"`
	// Declared is the [DigestResources] of the container before right-size. It is empty if right-size was off or did not record it yet.
	Declared string `json:"declared,omitempty"`
}

// With returns the past after one more run. It changes nothing that p shares.
func (p Past) With(c Container, at time.Time) Past {
	point := Point{
		At: at.Truncate(time.Second).UTC(), Requests: c.Requests, Limits: c.Limits,
		Peak:      Size{CPU: significant(ptr.Deref(c.PeakCores, 0)), Memory: significant(ptr.Deref(c.PeakMemory, 0))},
		MeanCores: significant(ptr.Deref(c.MeanCores, 0)), Passed: c.Passed, OutOfMemory: c.OutOfMemory, Declared: c.Declared,
	}
	if c.OutOfMemory {
		if p.RanOutDeclared != "" && p.RanOutDeclared != c.Declared {
			p.RanOutAt = 0
		}
		p.RanOutDeclared = c.Declared
		p.RanOutAt = max(p.RanOutAt, cmp.Or(c.Limits.Memory, max(c.Requests.Memory, point.Peak.Memory)))
	}
	p.Points = slices.Concat(p.Points[max(len(p.Points)-mostPoints+1, 0):], []Point{point})
	return p
}

// Declaration is the resources that a step gives a container, before right-size.
type Declaration struct {
	// Digest is their [DigestResources].
	Digest string
	// Requests and Limits include the namespace's defaults.
	Requests, Limits Size
}

// NeedFunc returns what a container with the given declaration needs.
type NeedFunc func(Declaration) Need

// DigestResources is equal for equal amounts of each resource, in whatever unit they are written.
func DigestResources(resources corev1.ResourceRequirements) string {
	return Digest(fmt.Sprint(demand.Amounts(resources.Requests), demand.Amounts(resources.Limits)))
}

// ComputeNeed is the Need of only the runs that had the same declaration, so a change to a step's resources restarts the learning.
// A point without Declared counts if it ran with exactly the declared size. A RanOutAt without it counts always, since it only raises.
func (p Past) ComputeNeed(declared Declaration) Need {
	p.Points = slices.DeleteFunc(slices.Clone(p.Points), func(point Point) bool {
		if point.Declared == "" {
			return point.Requests != declared.Requests || point.Limits != declared.Limits
		}
		return point.Declared != declared.Digest
	})
	if p.RanOutDeclared != "" && p.RanOutDeclared != declared.Digest {
		p.RanOutAt = 0
	}
	return p.Need()
}

// Need is the size that a container should have.
type Need struct {
	// Requests is zero for a resource of which too little is known.
	Requests Size
	// Runs is how many passed runs the requests come from, or zero if there were too few.
	Runs int
	// RanOutAt is the most memory with which it has run out, and MemoryLimit the least limit since. Both are zero if it never has.
	RanOutAt, MemoryLimit float64
	// HasJustRunOut is set until enough runs have passed since. Until then, nobody knows how much memory is too much.
	HasJustRunOut bool
}

// Need covers the most memory of any run, since too little kills. CPU covers three runs in four, since too little only slows.
func (p Past) Need() Need {
	need := Need{RanOutAt: p.RanOutAt, MemoryLimit: roundUp(growth*p.RanOutAt, leastMemory)}
	var cores []float64
	var memory float64
	passed := 0
	for _, point := range slices.Backward(p.Points) {
		if point.OutOfMemory {
			need.HasJustRunOut = need.HasJustRunOut || passed < enoughRuns // after which the leak may be over
			continue
		}
		memory = max(memory, point.Peak.Memory)
		if point.Passed && point.Peak.Memory > 0 {
			passed++
			// A short burst on a large node says nothing of what the step needs.
			cores = append(cores, min(point.Peak.CPU, 2*point.MeanCores))
		}
	}
	if passed >= enoughRuns {
		slices.Sort(cores)
		need.Runs = passed
		need.Requests = Size{CPU: roundUp(headroom*cores[len(cores)*3/4], leastCPU), Memory: roundUp(headroom*memory, leastMemory)}
	}
	if need.HasJustRunOut {
		need.Requests.Memory = max(need.Requests.Memory, need.MemoryLimit)
	}
	return need
}

// Smaller returns the requests that are clearly enough, of each resource that the last run asked far too much of.
func (p Past) Smaller() (smaller Size) {
	need := p.Need()
	if need.Runs == 0 {
		return Size{}
	}
	isClear := func(asked, needed, worthSaving float64) bool {
		return needed > 0 && needed <= asked/2 && asked-needed >= worthSaving
	}
	if isClear(p.Last().Requests.CPU, need.Requests.CPU, 0.5) {
		smaller.CPU = need.Requests.CPU
	}
	if isClear(p.Last().Requests.Memory, need.Requests.Memory, 512*MiB) {
		smaller.Memory = need.Requests.Memory
	}
	return smaller
}

// Last is its latest point, of which it has at least one.
func (p Past) Last() Point { return p.Points[len(p.Points)-1] }

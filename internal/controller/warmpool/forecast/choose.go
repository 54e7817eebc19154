package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// loyalty favours a pod that is parked over one that would have to be made, so that near ties replace nothing.
	loyalty = 1.5
	// longShot is the least chance that a pod needs, as a part of the best pod's. The budget is a limit, and not a sum to
	// be spent: a busy cluster would fill it with pods that wait an hour, while for a quiet one those are all that there is.
	longShot = 0.1
	// roundingError lets three pods of 0.1 cores fit a budget of 0.3.
	roundingError = 1e-9
)

// Size is what pods take, or may take.
type Size struct{ Pods, Cores, Bytes float64 }

// Unlimited is the budget that names no limit.
var Unlimited = Size{math.Inf(1), math.Inf(1), math.Inf(1)}

// shareOf is the largest part that s takes of any limit.
func (s Size) shareOf(budget Size) (share float64) {
	for _, pair := range [][2]float64{{s.Pods, budget.Pods}, {s.Cores, budget.Cores}, {s.Bytes, budget.Bytes}} {
		if taken, limit := pair[0], pair[1]; taken > 0 {
			share = max(share, taken/limit)
		}
	}
	return share
}

func (s Size) plus(other Size) Size {
	return Size{s.Pods + other.Pods, s.Cores + other.Cores, s.Bytes + other.Bytes}
}

// Candidate is a shape that could have pods.
type Candidate struct {
	Shape   string
	Chances []float64
	// Saves is the wait that one of its pods spares a job.
	Saves  time.Duration
	Size   Size // of one pod
	Parked int
	// IsOverdue limits it to the budget that the other shapes leave.
	IsOverdue bool
}

// Choose returns how many pods each shape gets. Those come first that save the most waiting for their share of the budget.
func Choose(candidates []Candidate, budget Size) map[string]int {
	var best float64
	for _, c := range candidates {
		if len(c.Chances) > 0 && !c.IsOverdue {
			best = max(best, c.Chances[0])
		}
	}
	return fill(candidates, budget, longShot*best)
}

func fill(candidates []Candidate, budget Size, leastChance float64) map[string]int {
	type pod struct {
		*Candidate
		worth float64
	}
	var pods, overduePods []pod
	for i := range candidates {
		c := &candidates[i]
		for n, chance := range c.Chances {
			if n < c.Parked {
				chance *= loyalty
			}
			switch p := (pod{c, chance * c.Saves.Seconds() / c.Size.shareOf(budget)}); {
			case chance < leastChance:
			case c.IsOverdue:
				overduePods = append(overduePods, p)
			default:
				pods = append(pods, p)
			}
		}
	}
	compareWorth := func(a, b pod) int { return cmp.Or(cmp.Compare(b.worth, a.worth), cmp.Compare(a.Shape, b.Shape)) }
	slices.SortFunc(pods, compareWorth)
	slices.SortFunc(overduePods, compareWorth)

	counts := map[string]int{}
	var spent Size
	for _, p := range slices.Concat(pods, overduePods) {
		if with := spent.plus(p.Size); with.shareOf(budget) <= 1+roundingError {
			spent = with
			counts[p.Shape]++
		}
	}
	return counts
}

package chaos

import (
	"slices"
	"time"
)

// failingStatus is the exit status of the steps that are made to fail, and to have their pods held.
const failingStatus = 3

// hold is the moment at which a Job was seen to be held.
type hold struct {
	at          time.Time
	stack, name string
	// together is how many of its stack's were then, itself included.
	together int
}

// heldPodsLeaveSlots excuses the last write of a frozen leader.
func heldPodsLeaveSlots(r *record, breach report) {
	for _, h := range r.holds {
		most := (r.limits[h.stack].maxInFlight + 3) / 4
		if slices.ContainsFunc(r.freezes, func(f freeze) bool { return h.at.After(f.from) && h.at.Before(f.until.Add(landingTime)) }) {
			most++
		}
		if h.together > most {
			breach("with %s, stack %s held %d pods", h.name, h.stack, h.together)
		}
	}
}

package monitor

import "time"

const (
	// busyInterval is as often as the client lets a stack list, over all its queues.
	busyInterval = 200 * time.Millisecond
	idleInterval = time.Second
	// busyFor is how long polls stay frequent after a job was seen. It is longer than most steps, whose end queues the next.
	busyFor = 15 * time.Minute
)

// pace is the time between the polls of one queue.
type pace struct {
	fixed    time.Duration // 0 to follow the work
	lastWork time.Time
}

func (p pace) interval(now time.Time) time.Duration {
	switch {
	case p.fixed > 0:
		return p.fixed
	case now.Sub(p.lastWork) < busyFor:
		return busyInterval
	}
	return idleInterval
}

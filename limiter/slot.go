package limiter

// creationSlot is one admission's share of job-creation-concurrency. Only the goroutine that launches the admission uses it.
//
// Between Release and Acquire its jobs do not count against reserveAhead either. They still count against max-in-flight.
type creationSlot struct {
	limiter    *MaxInFlightLimiter
	uuids      []string
	isReleased bool
}

func (s *creationSlot) Release() {
	if !s.isReleased {
		<-s.limiter.creating
		s.setReleased(true)
	}
}

func (s *creationSlot) Acquire() {
	if s.isReleased {
		s.setReleased(false)
		s.limiter.creating <- struct{}{}
	}
}

func (s *creationSlot) setReleased(isReleased bool) {
	s.isReleased = isReleased
	next := launching
	if isReleased {
		next = awaitingVolume
	}
	s.limiter.change(func() {
		for _, uuid := range s.uuids {
			s.limiter.entries[uuid].state = next
		}
	})
}

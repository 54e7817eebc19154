// Package watchdog notices work that has hung.
package watchdog

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Limit is far longer than any timeout on the work that is watched.
const Limit = 10 * time.Minute

// Watchdog times pieces of work, any number at once.
type Watchdog struct {
	clock clock.PassiveClock

	mu      sync.Mutex
	running map[*time.Time]bool // by when each began
}

// New returns a watchdog with nothing under way.
func New(clk clock.PassiveClock) *Watchdog {
	return &Watchdog{clock: clk, running: map[*time.Time]bool{}}
}

// Begin notes that some work has begun. Call end when it is done.
func (w *Watchdog) Begin() (end func()) {
	began := new(w.clock.Now())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running[began] = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.running, began)
	}
}

// Check returns an error if any work has taken longer than Limit.
func (w *Watchdog) Check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for began := range w.running {
		if took := w.clock.Since(*began); took > Limit {
			return fmt.Errorf("stuck for %v", took.Round(time.Second))
		}
	}
	return nil
}

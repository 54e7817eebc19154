//go:build bench

package forecast

import (
	"fmt"
	"testing"
)

// TestWarmDay prints what each budget buys on a synthetic day, and on one with ten times the builds.
func TestWarmDay(*testing.T) {
	for _, size := range []struct {
		builds  int
		budgets []float64
	}{{1500, []float64{16, 32, 64, 256}}, {15_000, []float64{384, 768}}} {
		d := newDay(1, size.builds)
		cold := d.live(listed{})
		describe := func(o outcome) string {
			return fmt.Sprintf("%.0f%% warm at %.1f%% more core-hours", 100*o.warmShare(), 100*(o.coreSeconds/cold.coreSeconds-1))
		}
		for _, cores := range size.budgets {
			fmt.Printf("| A day of %d jobs of %d shapes, with %.0f cores | %s | %s | |\n", cold.jobs, len(cold.arrivalsOfAShape), cores,
				describe(d.live(d.learning(cores))), describe(d.live(d.bestList(cold, cores))))
		}
	}
}

package local

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// A quadratic algorithm allocates up to 16 times as much for 4 times the steps, and a linear one 4 times.
func TestPlanAllocationsGrowLinearly(t *testing.T) {
	for name, tc := range map[string]struct {
		stepFormat string // of the step's index and its predecessor's
		opts       Options
	}{
		"waits":                    {"- {command: a, key: k%d, label: l%d}\n- wait\n", Options{}},
		"blocks":                   {"- {command: a, key: k%d, label: l%d}\n- block\n", Options{}},
		"chain":                    {"- {command: a, key: k%d, depends_on: k%d}\n", Options{}},
		"groups":                   {"- {group: g, key: k%d, depends_on: k%d, steps: [{command: a}, wait, {command: b}]}\n", Options{}},
		"dependencies of one step": {"- {command: a, key: k%d, label: l%d}\n- wait\n", Options{Step: "last", WithDependencies: true}},
	} {
		t.Run(name, func(t *testing.T) {
			measureAllocatedBytes := func(count int) uint64 {
				var text strings.Builder
				text.WriteString("- {command: a, key: k0}\n")
				for i := range count {
					fmt.Fprintf(&text, tc.stepFormat, i+1, i)
				}
				text.WriteString("- wait\n- {command: z, key: last}\n")
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				plan := planOf(t, tc.opts, text.String())
				runtime.ReadMemStats(&after)
				if !strings.HasSuffix(plan, "[last] z\n") {
					t.Fatalf("the plan does not end with the last step:\n%s", plan[max(len(plan)-200, 0):])
				}
				return after.TotalAlloc - before.TotalAlloc
			}
			if small, large := measureAllocatedBytes(150), measureAllocatedBytes(600); large > 5*small {
				t.Errorf("4 times the steps allocated %d bytes against %d, expected at most 5 times as many", large, small)
			}
		})
	}
}

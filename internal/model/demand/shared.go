package demand

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"weak"
)

// inUse holds a weak pointer to each demand, by its key.
var inUse sync.Map

// shared interns d: it returns an equal demand that is in use, or else d. Thousands of jobs have only a few shapes, and sharing them
// keeps a scheduling cycle within the CPU's cache.
func shared(d *Demand) *Demand {
	key, ours := d.key(), weak.Make(d)
	for {
		theirs, found := inUse.LoadOrStore(key, ours)
		if !found {
			runtime.AddCleanup(d, func(key string) { inUse.CompareAndDelete(key, ours) }, key)
			return d
		}
		if equal := theirs.(weak.Pointer[Demand]).Value(); equal != nil {
			return equal
		}
		inUse.CompareAndDelete(key, theirs)
	}
}

func (d *Demand) key() string {
	var key strings.Builder
	for i := range d.Pods {
		key.WriteString(strconv.Itoa(d.Pods[i].Count) + d.Pods[i].ShapeKey)
		if charge := d.Pods[i].DefaultCharge; len(charge) > 0 {
			fmt.Fprint(&key, charge) // which sorts a map's keys
		}
	}
	return key.String()
}

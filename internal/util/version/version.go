// Package version says which build of Slipway this is.
package version

import (
	"runtime/debug"
	"sync"
)

// stamped is set by the linker in release builds.
var stamped string

// String is the stamped version, else the one that go install recorded, else "devel".
func String() string {
	if stamped != "" {
		return stamped
	}
	return recorded()
}

// recorded is kept, since each job asks and the build info is parsed anew each time.
var recorded = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
})

package chaos

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-ci/slipway/integration/internal/binary"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the faults")
	jobCount = flag.Int("jobs", 180, "number of Buildkite jobs")
	warmPods = flag.Int("warm", 4, "number of warm pods in the main stack")
)

// binaryEnv carries the binary's path into the sandbox.
const binaryEnv = "SLIPWAY_CHAOS_BINARY"

func TestMain(m *testing.M) {
	sandbox.Init()
	flag.Parse()
	if os.Getenv(binaryEnv) != "" || testing.Short() {
		os.Exit(m.Run())
	}
	os.Exit(runInOwnSandbox(m))
}

// runInOwnSandbox never uses one that it finds itself in, since the API server will be killed.
func runInOwnSandbox(m *testing.M) int {
	dir, err := os.MkdirTemp("", "slipway-chaos-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	_ = os.Unsetenv(sandbox.DirEnv)
	_ = os.Setenv(sandbox.SimulateEnv, "true")
	return sandbox.Main(m, func() error { return binary.Build(filepath.Join(dir, "slipway"), binaryEnv) })
}

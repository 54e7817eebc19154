// Package integration tests the built binary on a real cluster, with the real
// agent and a stand-in for Buildkite.
package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-ci/slipway/integration/internal/binary"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// binaryEnv carries the binary's path into the sandbox.
const binaryEnv = "SLIPWAY_TEST_BINARY"

func TestMain(m *testing.M) {
	sandbox.Init()
	// Tests mostly wait for pods, so more of them than there are cores can run.
	_ = flag.Set("test.parallel", "4")
	os.Exit(runTests(m))
}

func runTests(m *testing.M) int {
	if slipwayBinary() != "" {
		return sandbox.Main(m, installTools)
	}
	dir, err := os.MkdirTemp("", "slipway-test-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = binary.Build(filepath.Join(dir, "slipway"), binaryEnv)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return sandbox.Main(m, installTools)
}

// installTools gets what tests need beyond the cluster, since a sandbox has no network.
func installTools() error {
	for _, t := range []tool.Tool{tool.SSHD, tool.Helm, tool.LocalPathProvisioner} {
		if _, err := tool.Path(context.Background(), t); err != nil {
			return err
		}
	}
	return nil
}

// slipwayBinary is the path of the binary under test.
func slipwayBinary() string { return os.Getenv(binaryEnv) }

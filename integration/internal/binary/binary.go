// Package binary builds the program that the integration tests run.
package binary

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
)

// Build compiles slipway to path, with the race detector if the tests have it.
// It puts the path in the variable env, which carries it into a sandbox.
func Build(path, env string) error {
	args := []string{"build", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "github.com/slipway-ci/slipway/cmd/slipway")...).CombinedOutput(); err != nil {
		return fmt.Errorf("building slipway: %w\n%s", err, out)
	}
	return os.Setenv(env, path)
}

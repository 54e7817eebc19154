package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"testing"
)

// Main runs a package's tests in a sandbox:
//
//	func TestMain(m *testing.M) { os.Exit(sandbox.Main(m, nil)) }
//
// Outside one, it calls before (which may be nil, and may use the network and
// set variables for the tests), starts a sandbox, and runs the test binary
// again inside. Inside one, it only runs the tests.
func Main(m interface{ Run() int }, before func() error) int {
	Init()
	if os.Getenv(DirEnv) != "" {
		return m.Run()
	}
	code, err := rerunInside(before)
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		return 1
	}
	return code
}

func rerunInside(before func() error) (int, error) {
	if before != nil {
		if err := before(); err != nil {
			return 0, err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return Run(ctx, self, os.Args[1:]...)
}

// RequireRealNode returns the current sandbox if its pods really run. If not,
// it skips the test, or with CI=true fails it.
func RequireRealNode(t testing.TB) *Cluster {
	t.Helper()
	c, err := Current()
	if err != nil {
		t.Fatal(err)
	}
	if !c.RealNode {
		SkipWithoutRealNode(t, c.WhySimulated)
	}
	return c
}

// SkipWithoutRealNode skips a test for want of a real node, or with CI=true
// fails it. It is for tests that are not in a sandbox.
func SkipWithoutRealNode(t testing.TB, why string) {
	t.Helper()
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); ci {
		t.Fatalf("CI must run this test on a real node, and there is none: %s", why)
	}
	t.Skipf("this test needs a real node, and there is none: %s", why)
}

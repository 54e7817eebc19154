package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// testMachinery matches the packages that only tests may import. It leaves out k8s.io/client-go/testing, which client-go's
// typed clients import themselves.
var testMachinery = regexp.MustCompile(`/internal/testenv/|^testing(/|$)|/httptest$|/fake$|/clock/testing$|/gqlparser/v2/parser$`)

func TestBinaryLinksNoTestMachinery(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(deps), "/internal/buildkite/standin\n") {
		t.Fatalf("go list does not name the stand-in, which `slipway local` needs:\n%s", deps)
	}
	for dep := range strings.FieldsSeq(string(deps)) {
		if testMachinery.MatchString(dep) {
			t.Errorf("the binary links %s", dep)
		}
	}
}

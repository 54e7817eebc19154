package image

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// libraryPath matches the paths in ldd's output, the loader's included.
var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// A tree collects this machine's programs for a layer. After its first error
// it does nothing more.
type tree struct {
	ctx   context.Context
	files map[string]File
	err   error
}

func newTree(ctx context.Context) *tree {
	return &tree{ctx: ctx, files: map[string]File{}}
}

// addTool adds a tool at target, and returns where it is on this machine.
func (t *tree) addTool(target string, program tool.Tool) (source string) {
	if t.err == nil {
		source, t.err = tool.Path(t.ctx, program)
	}
	t.addProgram(target, source)
	return source
}

// addProgram adds a program with the shared libraries that it loads.
func (t *tree) addProgram(target, source string) {
	if t.err != nil {
		return
	}
	t.files[target] = File{Source: source}
	// ldd fails on a static program, which needs nothing.
	out, _ := exec.CommandContext(t.ctx, "ldd", source).Output()
	if strings.Contains(string(out), "not found") {
		t.err = fmt.Errorf("%s lacks libraries, so install it with the system's package manager:\n%s", source, out)
	}
	for _, match := range libraryPath.FindAllStringSubmatch(string(out), -1) {
		t.files[match[1]] = File{Source: match[1]}
	}
}

func (t *tree) output(program string, args ...string) string {
	if t.err != nil {
		return ""
	}
	out, err := exec.CommandContext(t.ctx, program, args...).Output()
	if err != nil {
		t.err = fmt.Errorf("running %s: %w", program, err)
	}
	return strings.TrimSpace(string(out))
}

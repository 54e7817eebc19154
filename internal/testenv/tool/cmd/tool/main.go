// Command tool runs one of the project's pinned programs, installing it first
// if need be:
//
//	go run ./internal/testenv/tool/cmd/tool NAME [ARG...]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tool:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var names []string
	for _, t := range tool.All() {
		if len(args) > 0 && args[0] == t.Name {
			path, err := tool.Path(context.Background(), t)
			if err != nil {
				return err
			}
			return syscall.Exec(path, append([]string{path}, args[1:]...), os.Environ())
		}
		names = append(names, t.Name)
	}
	return errors.New("usage: tool NAME [ARG...], where NAME is one of " + strings.Join(names, ", "))
}

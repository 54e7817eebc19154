//go:build !linux

package isolation

import (
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("a real node needs Linux")

// Only Linux has namespaces, so elsewhere Check rules out the rest.

func Check() error                     { return errNotLinux }
func Start(*exec.Cmd, string) error    { return errNotLinux }
func StartInside(int, *exec.Cmd) error { return errNotLinux }
func Furnish(string) error             { return errNotLinux }
func RemoveCgroups(string) error       { return nil }
func DieWithParent(*exec.Cmd)          {}

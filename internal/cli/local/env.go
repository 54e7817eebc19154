package local

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// Env is the build's environment. It is a flag.Value that can be repeated.
type Env map[string]string

// Set takes NAME=VALUE, or NAME to pass on this process's own value.
func (e Env) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found {
		value, found = os.LookupEnv(name)
	}
	if !found || name == "" {
		return fmt.Errorf("no variable %q is set; write NAME=VALUE", name)
	}
	e[name] = value
	return nil
}

// String leaves out the values, which may be secret.
func (e Env) String() string { return strings.Join(slices.Sorted(maps.Keys(e)), ",") }

// merged returns the union of layers. Later ones win.
func merged(layers ...map[string]string) map[string]string {
	union := map[string]string{}
	for _, layer := range layers {
		maps.Copy(union, layer)
	}
	return union
}

package config

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// A struct tag cannot refer to a list in the code, so it has a copy.
func TestEnumTagsFollowTheCode(t *testing.T) {
	var faults []string
	for _, kind := range append(cause.PlatformFaults(), cause.OutOfMemory) {
		faults = append(faults, string(kind))
	}
	for key, want := range map[string][]string{"retry-on": faults, "allowed-resources": objects.Listable()} {
		field := keys()[slices.IndexFunc(keys(), func(f decode.Field) bool { return f.Key == key })]
		if diff := cmp.Diff(want, field.Enum()); diff != "" {
			t.Errorf("the enum tag of %s in api/config.go (-want +got):\n%s", key, diff)
		}
	}
}

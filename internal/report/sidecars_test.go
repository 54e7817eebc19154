package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

func TestSidecarsShareTheNotifications(t *testing.T) {
	exit := cause.Newf(cause.SidecarExited, "It exited.")
	sidecars := []Sidecar{
		{Name: "db", Exit: exit, IsNews: true, Previous: "a\nb\nc", Current: "d\n\n\x1b[31me\n"},
		{Name: "web", Current: strings.Repeat("x\n", 50) + "y\nz"},
	}
	for room, want := range map[int][]string{
		0: nil,
		2: {"It exited."},
		5: {"It exited.", "db, before it exited | c", "db | e", "web | y", "web | z"},
	} {
		var got []string
		for _, line := range SidecarLines(sidecars, room) {
			got = append(got, line.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with room for %d: got %q, want %q", room, got, want)
		}
	}
}

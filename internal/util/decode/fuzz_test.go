package decode

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/util/redact"
)

func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{`{"a": [1e3, null, true, "\ud83d"]}`, `{"a"}`, `[1e999`, "]", ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		node, err := ParseJSON(data)
		if err != nil && json.Valid(data) && !strings.Contains(err.Error(), "levels deep") {
			t.Fatalf("valid JSON is refused: %v", err)
		}
		if err == nil {
			_ = Into(&corev1.PodSpec{}, node, "") // most inputs are no pod
		}
	})
}

func FuzzParse(f *testing.F) {
	seeds := []string{
		"containers: [{name: a, ports: [{containerPort: 0x50}]}]", "x-a: &a {<<: *a}\n<<: *a", `"\e[2J\n": 1`, "\xff\xfea\x00",
		"---\n---\na",
	}
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		node, err := Parse(data)
		if err != nil {
			return
		}
		if text := Into(&corev1.PodSpec{}, node, "").Error(); text != redact.Line(text) {
			t.Fatalf("%q is not one plain line", text)
		}
	})
}

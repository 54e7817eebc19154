package decode

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestErrorsDoNotQuotePrivateValues(t *testing.T) {
	for _, text := range []string{
		`env: [A=hush]`, `env: hush`, `env: [{A=hush}]`, `env: [{name: A, value: *hush}]`,
		`stringData: hush`, `agent-token:hush`, `agent-token: *hush`, `ports: "env: hush"`,
	} {
		var target struct {
			corev1.Container
			StringData map[string]string `json:"stringData"`
		}
		node, err := Parse([]byte(text))
		if err == nil {
			err = Into(&target, node, "").Err()
		}
		if err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gave %v, want an error without the value", text, err)
		}
	}
}

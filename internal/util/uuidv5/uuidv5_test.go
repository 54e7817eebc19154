package uuidv5

import (
	"testing"
	"uuid"
)

func TestNew(t *testing.T) {
	for _, tc := range []struct {
		namespace      uuid.UUID
		name, expected string
	}{
		{NamespaceURL, "/home/dev/shop", "f5d44a52-74a5-5fa4-8151-7c2cef0a7178"},
		{uuid.Nil(), "pipeline/shop", "c6e8b213-b991-5638-b82d-e6e45da30872"},
	} {
		if actual := New(tc.namespace, tc.name).String(); actual != tc.expected {
			t.Errorf("New(%s, %q) = %s, expected %s", tc.namespace, tc.name, actual, tc.expected)
		}
	}
}

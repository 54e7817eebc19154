package local

import "testing"

// The id is part of the cache pool key. The expected value was computed by release 0d57e4d.
func TestPipelineUUIDIsStable(t *testing.T) {
	const expected = "853e5032-0872-53fb-ab0a-ca9168f741db"
	if actual := (&repository{remote: "https://example.com/acme/shop.git"}).pipelineUUID(); actual != expected {
		t.Errorf("pipelineUUID() = %q, expected %q", actual, expected)
	}
}

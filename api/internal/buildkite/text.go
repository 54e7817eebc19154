package buildkite

import "strings"

const ellipsis = "…"

// MaxNotificationBytes is within Buildkite's limit on one notification, however that is counted.
const MaxNotificationBytes = 255

// Truncate returns valid UTF-8 of at most maxBytes, marking any cut.
func Truncate(text string, maxBytes int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes-len(ellipsis)], "") + ellipsis
}

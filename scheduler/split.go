package scheduler

import (
	"cmp"
	"strings"

	"github.com/slipway-ci/slipway/api"
)

// splitNotice splits a notice into notifications. It breaks after a sentence if it can, and within `code` only if that is too long,
// so that a line of config can be copied whole.
func splitNotice(text string) (parts []string) {
	for len(text) > api.MaxNotificationBytes {
		var sentenceEnd, wordEnd, runeEnd int
		isInCode := false
		for i, r := range text {
			if i > api.MaxNotificationBytes {
				break
			}
			runeEnd, isInCode = i, isInCode != (r == '`')
			if r == ' ' && !isInCode && i > 0 {
				wordEnd = i
				if text[i-1] == '.' {
					sentenceEnd = i
				}
			}
		}
		end := cmp.Or(sentenceEnd, wordEnd, runeEnd)
		parts, text = append(parts, text[:end]), strings.TrimLeft(text[end:], " ")
	}
	return append(parts, text)
}

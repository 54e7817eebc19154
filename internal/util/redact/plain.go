package redact

import (
	"regexp"
	"strings"
	"unicode"
)

var escapeSequence = regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]")

// IsControl reports whether a character can move a cursor, end a line or reorder text.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Plain removes terminal controls, and keeps newlines and tabs.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, escapeSequence.ReplaceAllString(strings.ToValidUTF8(text, "?"), ""))
}

// Line is Plain for text that must not start a line of its own.
func Line(text string) string { return strings.ReplaceAll(Plain(text), "\n", " ") }

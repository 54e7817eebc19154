package redact

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzText(f *testing.F) {
	f.Add("a ", "hunter2", " b")
	f.Add("\x1b[31m\u009b\u202e", `say "<hi>"`, "\r\xff")
	f.Add("abab", "ababab", "ab")
	f.Fuzz(func(t *testing.T, before, secret, after string) {
		for _, shown := range []string{Text(before+secret+after, []string{secret}), Refusal(before+inJSON(secret)+after, []string{secret})} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return IsControl(r) && r != '\n' && r != '\t' }) {
				t.Fatalf("%q has a control", shown)
			}
		}
		shown := Text(before+secret+after, []string{secret})
		if len(strings.TrimSpace(secret)) < shortestSecret || Plain(secret) != secret {
			return
		}
		for part := range strings.SplitSeq(shown, mask) {
			if strings.Contains(part, secret) {
				t.Fatalf("%q shows %q", shown, secret)
			}
		}
	})
}

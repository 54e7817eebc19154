package local

import "testing"

func TestALogCanOnlyColourTheTerminal(t *testing.T) {
	for _, tc := range []struct{ name, line, plain, coloured string }{
		{"text", "a\té ✓\r\n", "a\té ✓", "a\té ✓"},
		{"colour", "\x1b[31mred", "red", "\x1b[31mred\x1b[0m"},
		{"cursor", "\x1b[2J\x1b[1Aa\b", "a", "a"},
		{"clipboard", "\x1b]52;c;eA==\aa", "a", "a"},
		{"8-bit controls", "\u009b2Ja\x9b", "2Ja\uFFFD", "2Ja\uFFFD"},
		{"progress", "10%\r100%\r\n", "100%", "100%"},
		{"secret split by a colour", "hun\x1b[0mter2", "[REDACTED]", "[REDACTED]"},
		{"shortened secret", "echo hunter…", "echo [REDACTED]", "echo [REDACTED]"},
		{"secret", "http://u:hunter2@host", "http://u:[REDACTED]@host", "http://u:[REDACTED]@host"},
	} {
		for coloured, want := range map[bool]string{false: tc.plain, true: tc.coloured} {
			o := output{coloured: coloured, secrets: []string{"hunter2"}}
			if got := o.tame(tc.line); got != want {
				t.Errorf("%s, coloured %t: got %q, want %q", tc.name, coloured, got, want)
			}
		}
	}
}

package redact

import "testing"

func TestText(t *testing.T) {
	secrets := []string{"hunter2", "hunter2-and-more", "yes", "first line\nsecond line\n"}
	for text, want := range map[string]string{
		"yes, hunter2-and-more and hunter2":           "yes, [REDACTED] and [REDACTED]",
		"second line\ndone":                           "[REDACTED]\ndone",
		"\x1b[31mhun\x1b[0mter2\r\a":                  "[REDACTED]",
		"cloning https://ci:pw@example.com/a@b":       "cloning https://[REDACTED]@example.com/a@b",
		"Authorization: Bearer abc.def-ghi":           "Authorization: Bearer [REDACTED]",
		"+ DB_PASSWORD=x make":                        "+ DB_PASSWORD=[REDACTED]",
		"DB_PASS=hunter3\ntests passed: 3":            "DB_PASS=[REDACTED]\ntests passed: 3",
		"login --password abc123 now":                 "login --password [REDACTED] now",
		"postgres://u:pa/ss@h/db":                     "postgres://[REDACTED]@h/db",
		"key AKIAIOSFODNN7EXAMPLE":                    "key [REDACTED]",
		"using bkct_0123456789abcdef now":             "using [REDACTED] now",
		"a\n-----BEGIN RSA PRIVATE KEY-----\nMIIabcd": "a\n[REDACTED]",
		"connection refused":                          "connection refused",
	} {
		if got := Text(text, secrets); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestRefusal(t *testing.T) {
	secrets := []string{`a "<b>" c`, "overlap", "lapping"}
	for text, want := range map[string]string{
		`JSON a \"\u003cb\u003e\" c, Go a \"<b>\" c`: "JSON [REDACTED], Go [REDACTED]",
		"overlapping, b3ZlcmxhcA==":                  "[REDACTED], [REDACTED]",
		`{"name":"A","value":"cut sho`:               `{"name":"A","value":"[REDACTED]`,
		"secret.secretName: Required\nvalue":         "secret.secretName: Required value",
	} {
		if got := Refusal(text, secrets); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

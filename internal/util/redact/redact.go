// Package redact makes other people's text fit to show: without secrets, and without terminal controls.
package redact

import (
	"fmt"
	"regexp"
	"slices"
)

const (
	mask = "[REDACTED]"
	// shortestSecret is the agent's own rule. Masking shorter values would hide ordinary words.
	shortestSecret = 6
)

var (
	sensitiveName = regexp.MustCompile(`(?i)pass(word|wd|phrase|\b|_)|_pwd` +
		`|secret|token|credential|(api|access|private|ssh)_?key|connection_string`)

	// lookalikes catch secrets whose values are not known. Each keeps its first group.
	lookalikes = []*regexp.Regexp{
		regexp.MustCompile(`(://)(?:[^/\s@:]+:[^\s@]+|[^/\s@]+)(?P<rest>@)`),
		regexp.MustCompile(`()\b(?:bk[a-z]{2,3}_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|eyJ|AKIA|ASIA)[\w.-]{12,}`),
		regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)`),
	}
	// announced match a secret by the word before it. They are not used on the API server's refusals, where they would hide the reason
	// that follows a field such as secretName.
	announced = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(\b(?:bearer|basic)\s+)[\w.~+/=-]{8,}`),
		regexp.MustCompile(`(?i)((?:` + sensitiveName.String() + `)\w*["']?\s*[=:][ \t]*).+`),
		regexp.MustCompile(`(?i)(--?[\w-]*(?:` + sensitiveName.String() + `)\w* +)\S+`),
	}
	// echoedValue is a variable's value in an object that is printed as JSON or by Go, even
	// if it is cut short or a webhook added it.
	echoedValue = regexp.MustCompile(`("value": ?"|\bValue:")(?:[^"\\]|\\.){6,}`)
)

// IsSensitive reports whether a variable's name suggests that it holds a secret.
func IsSensitive(name string) bool { return sensitiveName.MatchString(name) }

// Text masks the given secrets and whatever looks like one, and removes terminal controls.
func Text(text string, secrets []string) string {
	return maskMatches(maskKnown(Plain(text), secrets), slices.Concat(lookalikes, announced)...)
}

// Refusal is Text for what the API server or a webhook says of an object, as one short line.
func Refusal(text string, secrets []string) string {
	const longest = 1500 // it goes into an annotation
	text = maskMatches(maskKnown(Plain(text), secrets), echoedValue)
	return fmt.Sprintf("%.*s", longest, Line(maskMatches(text, lookalikes...)))
}

func maskMatches(text string, patterns ...*regexp.Regexp) string {
	for _, pattern := range patterns {
		text = pattern.ReplaceAllString(text, "${1}"+mask+"${rest}")
	}
	return text
}

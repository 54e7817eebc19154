package redact

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// maskKnown finds every secret before it replaces any, since secrets can overlap.
func maskKnown(text string, secrets []string) string {
	hidden := make([]bool, len(text))
	for _, form := range formsOf(secrets) {
		markAll(hidden, text, form)
	}
	var masked strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			masked.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			masked.WriteString(mask)
		}
	}
	return masked.String()
}

func markAll(hidden []bool, text, form string) {
	for from, marked := 0, 0; ; from++ {
		at := strings.Index(text[from:], form)
		if at < 0 {
			return
		}
		from += at
		for marked = max(marked, from); marked < from+len(form); marked++ {
			hidden[marked] = true
		}
	}
}

// formsOf lists the ways in which secrets get printed. Each line counts alone,
// since the end of a log can hold part of a secret.
func formsOf(secrets []string) (forms []string) {
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret)))
		}
		for _, part := range append(strings.Split(secret, "\n"), secret) {
			part = strings.TrimSpace(part)
			if len(part) >= shortestSecret {
				forms = append(forms, strings.TrimSpace(Plain(part)), inGo(part), inJSON(part), inGo(inJSON(part)))
			}
		}
	}
	forms = slices.DeleteFunc(forms, func(form string) bool { return len(form) < shortestSecret })
	return slices.Compact(slices.Sorted(slices.Values(forms)))
}

func inGo(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // any string will do
	return string(quoted[1 : len(quoted)-1])
}

package condition

import (
	"fmt"
	"strings"
)

type tokenKind int

const (
	end tokenKind = iota
	symbol
	word
	number
	quoted
	slashed // a regular expression, with its flags
)

type token struct {
	kind tokenKind
	text string // as it is written
}

func (t token) String() string {
	if t.kind == end {
		return "the end"
	}
	return fmt.Sprintf("%.40q", t.text)
}

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
)

// symbols are tried in order.
var symbols = []string{"==", "!=", "=~", "!~", "&&", "||", "!", "(", ")", "?", ":", ",", "[", "]"}

// scan returns the tokens, of which the last is the end.
func scan(source string) (tokens []token, err error) {
	for {
		source = skipSpaceAndComments(source)
		if source == "" {
			return append(tokens, token{}), nil
		}
		next := firstToken(source)
		if next.kind == end {
			return nil, unreadable(source)
		}
		tokens, source = append(tokens, next), source[len(next.text):]
	}
}

func skipSpaceAndComments(source string) string {
	for {
		source = strings.TrimLeft(source, " \t\n\f\r")
		if !strings.HasPrefix(source, "//") {
			return source
		}
		_, source, _ = strings.Cut(source, "\n")
	}
}

// firstToken returns the zero token if source starts with no valid one. It does not use package regexp, whose
// backtracking matcher takes time in proportion to all of source for each token.
func firstToken(source string) token {
	takeThrough := func(start int, characters string) string {
		return source[:len(source)-len(strings.TrimLeft(source[start:], characters))]
	}
	switch first := source[:1]; {
	case strings.Contains(digits, first):
		return token{number, takeThrough(0, digits)}
	case strings.Contains(letters, first):
		return token{word, takeThrough(0, letters+digits+".")}
	case first == `"` || first == "'":
		if length := measureDelimited(source); length > 0 {
			return token{quoted, source[:length]}
		}
	case first == "/":
		if length := measureDelimited(source); length > 0 && !strings.Contains(source[:length], "\n") {
			return token{slashed, takeThrough(length, letters[:26])}
		}
	}
	for _, candidate := range symbols {
		if strings.HasPrefix(source, candidate) {
			return token{symbol, candidate}
		}
	}
	return token{}
}

// measureDelimited returns the length of source up to and including the next unescaped occurrence of its first byte, or 0.
func measureDelimited(source string) int {
	for i := 1; i < len(source); i++ {
		switch source[i] {
		case '\\':
			i++
		case source[0]:
			return i + 1
		}
	}
	return 0
}

func unreadable(source string) error {
	fix := "the operators are ==, !=, =~, !~, &&, ||, ! and includes"
	switch first := source[:1]; first {
	case "=", "&", "|":
		fix = "write " + first + first
	case `"`, "'", "/":
		fix = "it lacks its closing " + first
	}
	line, _, _ := strings.Cut(source, "\n")
	return fmt.Errorf("cannot read %.30q; %s", line, fix)
}

var escapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`)

func unquote(written string) string { return escapes.Replace(written[1 : len(written)-1]) }

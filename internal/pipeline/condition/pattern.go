package condition

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// Buildkite's limits on a regular expression.
const (
	maxPatternLength = 4096
	maxRepeatCount   = 100
)

// parsePattern validates a literal such as /^v1/i and returns it in the syntax of package regexp.
// It does not compile the pattern: the program can be 100 times the size of the text, and lint never evaluates it.
func parsePattern(literal string) (string, error) {
	source, flags, _ := strings.CutLast(literal[1:], "/")
	if utf8.RuneCountInString(source) > maxPatternLength {
		return "", fmt.Errorf("is longer than Buildkite's limit of %d characters; split it, and join the matches with ||", maxPatternLength)
	}
	if flags != "" && flags != "i" {
		return "", errors.New(`is malformed: its only flag is i, and a / within it is written \/`)
	}
	if flags == "i" {
		source = "(?i)" + source
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return "", describeSyntaxError(err)
	}
	if slices.ContainsFunc(tree.CapNames(), func(name string) bool { return name != "" }) {
		return "", newUnsupportedError("a named group", "write (...)")
	}
	if exceedsRepeatLimit(tree) {
		return "", errRepeatCount
	}
	return source, nil
}

var errRepeatCount = newUnsupportedError(fmt.Sprintf("a repetition count above %d", maxRepeatCount), "use + or *")

func newUnsupportedError(construct, fix string) error {
	return fmt.Errorf("has %s, which Buildkite does not support; %s", construct, fix)
}

func exceedsRepeatLimit(tree *syntax.Regexp) bool {
	return tree.Op == syntax.OpRepeat && max(tree.Min, tree.Max) > maxRepeatCount || slices.ContainsFunc(tree.Sub, exceedsRepeatLimit)
}

// describeSyntaxError names the construct if err is about one that other regular expression engines accept.
func describeSyntaxError(err error) error {
	if syntaxErr, ok := errors.AsType[*syntax.Error](err); ok {
		hasPrefix := func(prefixes ...string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(syntaxErr.Expr, prefix) })
		}
		switch {
		case hasPrefix("(?=", "(?!", "(?<=", "(?<!"):
			return newUnsupportedError("a lookahead or lookbehind", "join separate =~ and !~ matches with &&")
		case hasPrefix("(?>"):
			return newUnsupportedError("an atomic group", "write (...)")
		case hasPrefix("(?("):
			return newUnsupportedError("a conditional group", "join separate matches with && and ||")
		case syntaxErr.Code == syntax.ErrInvalidEscape && strings.ContainsAny(syntaxErr.Expr[:min(len(syntaxErr.Expr), 2)], "123456789k"):
			return newUnsupportedError("a backreference", "list the alternatives with |")
		case syntaxErr.Code == syntax.ErrInvalidRepeatOp && strings.HasSuffix(syntaxErr.Expr, "+"):
			return newUnsupportedError("a possessive quantifier", "remove its trailing +")
		case syntaxErr.Code == syntax.ErrInvalidRepeatSize:
			return fmt.Errorf("has the invalid repetition count %.20s; the limit is %d", syntaxErr.Expr, maxRepeatCount)
		}
	}
	return fmt.Errorf("is malformed: %.200s", err.Error())
}

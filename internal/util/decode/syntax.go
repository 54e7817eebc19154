package decode

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// The parser leaves out the line of a syntax error on the first one.
	onFirstLine   = regexp.MustCompile(`^(did not find|found|[a-z ]+ in this context)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	codeFence     = regexp.MustCompile("(?m)^```")
	slashComment  = regexp.MustCompile(`(?m)^[ \t]*// `)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t`)
)

// explainSyntax adds to the parser's error the causes that it does not name.
func explainSyntax(err error, data []byte) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if m := unknownAnchor.FindStringSubmatch(text); m != nil && isPrivateAlias(m[1], data) {
		text = "a token or a value starts with *, which names an anchor; define that anchor, or put the value in quotes"
	}
	if onFirstLine.MatchString(text) {
		text = "line 1: " + text
	}
	if strings.Contains(text, "character") && tabIndent.Match(data) {
		text += "; indent with spaces, not tabs"
	}
	if codeFence.Match(data) {
		text += "; remove the ``` lines, which are Markdown's"
	}
	if slashComment.Match(data) {
		text += "; a comment starts with #, not //"
	}
	if before, _, found := bytes.Cut(data, []byte("\u00a0")); found {
		text += fmt.Sprintf("; line %d has a non-breaking space, so try a plain one", 1+bytes.Count(before, []byte("\n")))
	}
	return errors.New(text)
}

// Hint ends a message about a value that looks like a key and its value, but is one text. For any other it is empty.
func Hint(node *yaml.Node) string {
	if strings.Contains(node.Value, ":\u00a0") {
		return "; it has a non-breaking space after a colon, so try a plain one"
	}
	return ""
}

func isPrivateAlias(name string, data []byte) bool {
	found, _ := regexp.Match(`(?i)(token|value)["']?:\s*\*`+regexp.QuoteMeta(name), data)
	return found
}

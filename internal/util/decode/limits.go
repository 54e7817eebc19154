package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file. Each is checked before the work that it bounds.
const (
	maxFileBytes = 4 << 20
	maxDocuments = 100
	// maxEntries bounds the keys and list items that are written out in a file.
	maxEntries = 100_000

	// MaxDepth is the deepest nesting that a document may have.
	MaxDepth = 64
	// maxValues bounds the keys and values of a file that Parse reads, once its aliases are expanded.
	maxValues = 100_000
	// maxItems bounds the lists that Into reads, all together. An item can become a struct of some hundreds of bytes.
	maxItems = 20_000
	// MaxText bounds the bytes in a file's keys and values, once its aliases are expanded.
	MaxText = 16 << 20
)

// ReadFile reads no more of a file than Parse needs to accept or refuse it.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file)
}

// Read stops just past the limit on a file's size, which parsing then reports.
func Read(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxFileBytes+1)) }

// tagDirective is refused because the parser copies its prefix into every value that uses it.
var tagDirective = regexp.MustCompile(`%TAG[ \t]+!`)

// checkBeforeParsing bounds what the YAML parser would allocate, which cannot be
// stopped half-way. Every key, list item and comment takes one of the marks that are counted.
func checkBeforeParsing(data []byte) error {
	marks := 0
	for _, mark := range []string{":", ",", "?", "[", "{", "#"} {
		marks += bytes.Count(data, []byte(mark))
	}
	for i, b := range data {
		if b == '-' && (i+1 == len(data) || data[i+1] <= ' ' || data[i+1] > '~') { // not a hyphen within a word
			marks++
		}
	}
	if marks > maxEntries {
		return fmt.Errorf("the file is too large, with more than %d keys, list items and marks such as commas; split it", maxEntries)
	}
	if tagDirective.Match(data) {
		return errors.New("%TAG directives are not supported; remove them")
	}
	return nil
}

// size is how much some YAML holds, with its aliases expanded.
type size struct{ values, text, maxValues int }

// add counts a node and all that is below it. It stops as soon as a limit is passed.
func (s *size) add(node *yaml.Node, depth int) error {
	node = resolve(node)
	s.values++
	s.text += len(node.Value)
	switch {
	case depth > MaxDepth:
		return fmt.Errorf("line %d: nested more than %d levels deep; does an anchor contain itself?", node.Line, MaxDepth)
	case s.values > s.maxValues:
		return fmt.Errorf("with its aliases expanded the file is too large, with more than %d keys and values; split it", s.maxValues)
	case s.text > MaxText:
		return fmt.Errorf("with its aliases expanded the file is too large, with more than %d MiB of text; split it", MaxText>>20)
	}
	for _, child := range node.Content {
		if err := s.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// Join adds a step, such as .image or [2], to a path. A path is cut short, or a
// long key would be copied for each of the values below it.
func Join(path, step string) string {
	const longest = 512
	if len(path) > longest {
		return path
	}
	if len(path)+len(step) > longest {
		step = step[:longest-len(path)] + "..."
	}
	return strings.TrimPrefix(path+step, ".")
}

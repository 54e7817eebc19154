package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse reads a file of one document, as ParseAll does.
func Parse(data []byte) (*yaml.Node, error) {
	documents, err := ParseAll(data, maxValues)
	if err != nil {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, fmt.Errorf("line %d: a second document starts here; remove the --- above it and keep one", documents[1].Line)
	}
	return documents[0], nil
}

// ParseAll reads the documents of a YAML or JSON file, in UTF-8 or, after a byte
// order mark, UTF-16. It leaves out empty ones, and a file with nothing in it
// gives one empty mapping. What it returns has at most maxValues keys and values,
// and is within the other limits, so its aliases can be followed with no check.
func ParseAll(data []byte, maxValues int) ([]*yaml.Node, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("the file is too large, with more than %d MiB; split it", maxFileBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("reading text: %w", err)
	}
	// JSON is nearly YAML, but the YAML parser refuses some of its escapes.
	if json.Valid(data) {
		root, err := ParseJSONWithin(data, min(maxValues, 2*maxEntries))
		return []*yaml.Node{root}, err
	}
	return parseYAML(data, maxValues)
}

func parseYAML(data []byte, maxValues int) ([]*yaml.Node, error) {
	if err := checkBeforeParsing(data); err != nil {
		return nil, err
	}
	var documents []*yaml.Node
	total := size{maxValues: maxValues}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && documents == nil:
			return []*yaml.Node{Mapping()}, nil
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, explainSyntax(err, data)
		case isNull(doc.Content[0]):
			continue
		case len(documents) == maxDocuments:
			return nil, fmt.Errorf("line %d: the file has more than %d documents; join some", doc.Line, maxDocuments)
		}
		if err := total.add(doc.Content[0], 0); err != nil {
			return nil, err
		}
		documents = append(documents, resolve(doc.Content[0]))
	}
}

// ParseJSON reads JSON whose size is already known to be bounded.
func ParseJSON(data []byte) (*yaml.Node, error) {
	return ParseJSONWithin(data, math.MaxInt)
}

// ParseJSONWithin reads a JSON document that has at most limit keys and values.
func ParseJSONWithin(data []byte, limit int) (*yaml.Node, error) {
	p := jsonParser{data: data, decoder: json.NewDecoder(bytes.NewReader(data)), line: 1, limit: limit}
	p.decoder.UseNumber()
	return p.value(0)
}

type jsonParser struct {
	data    []byte
	decoder *json.Decoder
	offset  int64
	line    int

	values, limit int
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if depth > MaxDepth {
		return nil, fmt.Errorf("line %d: nested more than %d levels deep", p.line, MaxDepth)
	}
	p.values++
	if p.values > p.limit {
		return nil, fmt.Errorf("it is too large, with more than %d keys and values", p.limit)
	}
	token, err := p.decoder.Token()
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", p.line, err)
	}
	end := p.decoder.InputOffset()
	p.line += bytes.Count(p.data[p.offset:end], []byte("\n"))
	p.offset = end

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		return node, p.collection(node, token, depth)
	case string:
		node.Tag, node.Value = "!!str", token
	case json.Number:
		node.Value = withoutExponent(token.String())
	case bool:
		node.Value = strconv.FormatBool(token)
	default:
		node.Tag = "!!null"
	}
	return node, nil
}

func (p *jsonParser) collection(node *yaml.Node, open json.Delim, depth int) error {
	node.Kind = yaml.SequenceNode
	if open == '{' {
		node.Kind = yaml.MappingNode
	}
	for p.decoder.More() {
		child, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		node.Content = append(node.Content, child)
	}
	_, err := p.decoder.Token()
	return err
}

// withoutExponent undoes what an encoder did to a number that a person wrote
// out, such as 2e+07 for 20000000.
func withoutExponent(number string) string {
	if !strings.ContainsAny(number, "eE") {
		return number
	}
	f, err := strconv.ParseFloat(number, 64)
	if abs := math.Abs(f); err != nil || abs > 1e30 || (abs > 0 && abs < 1e-30) { // nobody writes those out
		return number
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// Mapping returns an empty document.
func Mapping() *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode}
}

// Set adds a key to a mapping, with a value as a person would type it.
func Set(mapping *yaml.Node, key, value string) {
	mapping.Content = append(mapping.Content,
		&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key},
		&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value})
}

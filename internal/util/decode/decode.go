// Package decode reads YAML and JSON that people wrote into Go structs.
//
// The target's type decides how a value is read, so 12 is a string where a
// string belongs and "12" is a number where a number does. Keys match whatever
// their case. Every problem is reported, each with its path and line.
package decode

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

// Into sets the fields of *target that doc names, and leaves the others alone.
// A value with a problem is skipped. Paths in problems start with path.
func Into(target any, doc *yaml.Node, path string) Problems {
	return MergeInto(target, []*yaml.Node{doc}, path)
}

// MergeInto is Into for several documents in order. Their mappings are merged
// key by key, at any depth. Any other value replaces the one before it.
func MergeInto(target any, docs []*yaml.Node, path string) Problems {
	var w walker
	var tree any
	for _, doc := range docs {
		tree = overlay(tree, w.value(doc, place{Type: reflect.TypeOf(target).Elem(), path: path}))
	}
	data, err := json.Marshal(tree)
	if err == nil {
		err = json.Unmarshal(data, target)
	}
	if err != nil {
		w.problems.Addf(path, "%v", err)
	}
	return w.problems
}

func overlay(earlier, later any) any {
	if later == nil {
		return earlier
	}
	base, _ := earlier.(map[string]any)
	top, isMapping := later.(map[string]any)
	if base == nil || !isMapping || base["$patch"] == "delete" || top["$patch"] != nil {
		return later
	}
	for key, value := range top {
		base[key] = overlay(base[key], value)
	}
	return base
}

// place is where in the target a value belongs.
type place struct {
	Field
	path    string
	inPatch bool
}

// child is the place of an item or a key. A list's tags hold for its items.
func (p place) child(f Field, step string) place {
	return place{Field: f, path: Join(p.path, step), inPatch: p.inPatch}
}

// walker turns nodes into the values that encoding/json expects for their places.
type walker struct {
	problems Problems
	// These are counted apart, so that unknown keys, which may be tolerated, cannot crowd out a fault.
	faults, unknownKeys int
	items               int // of all lists
}

// mostProblems is as many of one kind as are worth describing.
const mostProblems = 100

func (w *walker) fail(node *yaml.Node, at place, format string, args ...any) {
	w.faults++
	if w.faults <= mostProblems {
		w.problems = append(w.problems, Problem{Path: at.path, Line: node.Line, Message: fmt.Sprintf(format, args...) + Hint(node)})
	}
}

// PatchTarget is the type that the field is a strategic merge patch for, if it is one.
func (f Field) PatchTarget() (reflect.Type, bool) {
	switch f.Tag.Get("patch") {
	case "pod":
		return reflect.TypeFor[corev1.PodSpec](), true
	case "container":
		return reflect.TypeFor[corev1.Container](), true
	}
	return nil, false
}

func (w *walker) value(node *yaml.Node, at place) any {
	node = resolve(node)
	if isNull(node) && at.RefusesNull() {
		w.fail(node, at, "it has no value; write [] to allow nothing, or remove the key to allow anything")
	}
	if isNull(node) {
		return nil
	}
	if target, ok := at.PatchTarget(); ok {
		at.Field, at.inPatch = Field{Type: target}, true
	}
	for at.Type.Kind() == reflect.Pointer {
		at.Type = at.Type.Elem()
	}
	switch kind := at.Type.Kind(); {
	case at.IsVerbatim() && node.Kind != yaml.MappingNode:
		w.fail(node, at, "expected keys and values, found %s", describe(node, at))
		return nil
	case at.IsVerbatim():
		return w.verbatim(node, at)
	case DecodesItself(at.Type), at.Type == bytesType:
		return w.scalar(node, at)
	case kind == reflect.Struct, kind == reflect.Map:
		return w.mapping(node, at)
	case kind == reflect.Slice:
		return w.list(node, at)
	}
	return w.scalar(node, at)
}

func (w *walker) list(node *yaml.Node, at place) any {
	item := Field{Key: at.Key, Type: at.Type.Elem(), Tag: at.Tag}
	items := node.Content
	switch {
	case node.Kind == yaml.ScalarNode && at.SplitsOnCommas():
		items = splitOnCommas(node, maxItems-w.items+1)
	case node.Kind != yaml.SequenceNode:
		w.fail(node, at, "expected a list, found %s", describe(node, at))
		return nil
	}
	w.items += len(items)
	if w.items > maxItems {
		w.fail(node, at, "with this one, the lists have more than %d items in all; shorten them", maxItems)
		return nil
	}
	values := make([]any, 0, len(items))
	for i, n := range items {
		where := at.child(item, fmt.Sprintf("[%d]", i))
		if isNull(resolve(n)) {
			w.fail(n, where, "this item is empty; give it a value or remove it")
		}
		if v := w.value(n, where); v != nil {
			values = append(values, v)
		}
	}
	return values
}

// RefusesNull holds for a list whose absence and emptiness mean opposite things.
func (f Field) RefusesNull() bool {
	return f.Type.Kind() == reflect.Slice && f.Tag.Get("null") == "refused"
}

// SplitsOnCommas holds for our own lists of words, which are the ones with a doc
// tag. A container's command is a list of strings too, but its commas are text.
func (f Field) SplitsOnCommas() bool {
	return (f.Type.Elem().Kind() == reflect.String || ShorthandKey(f.Type.Elem()) != "") && f.Tag.Get("doc") != ""
}

// splitOnCommas stops at limit words.
func splitOnCommas(node *yaml.Node, limit int) []*yaml.Node {
	var items []*yaml.Node
	for word := range strings.SplitSeq(node.Value, ",") {
		word = strings.TrimSpace(word)
		if word != "" && len(items) < limit {
			items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: word, Line: node.Line})
		}
	}
	return items
}

func (w *walker) mapping(node *yaml.Node, at place) any {
	isLoneValue := node.Kind == yaml.ScalarNode || (node.Kind == yaml.SequenceNode && ShorthandIsList(at.Type))
	if key := ShorthandKey(at.Type); key != "" && isLoneValue {
		node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, node}}
	}
	if node.Kind != yaml.MappingNode {
		w.fail(node, at, "expected keys and values, found %s", describe(node, at))
		return nil
	}
	values := map[string]any{}
	seen := map[string]bool{}
	for _, e := range w.entries(node, at) {
		field, ok := w.field(e.key, at)
		if !ok {
			continue
		}
		where := at.child(field, "."+field.Key)
		if seen[field.Key] {
			if !e.merged {
				w.fail(e.key, where, "this key is given twice; keep one")
			}
			continue
		}
		seen[field.Key] = true
		if v := w.value(e.value, where); v != nil {
			values[field.Key] = v
		} else if at.Type.Kind() == reflect.Map && field.Type.Kind() == reflect.String {
			values[field.Key] = "" // a label with no value is still a label
		} else if at.Type.Kind() == reflect.Map && field.Type.Kind() == reflect.Struct && !DecodesItself(field.Type) {
			values[field.Key] = struct{}{} // and a class with no settings is still a class
		}
	}
	return values
}

// field finds what key means in the struct or map at this place.
func (w *walker) field(key *yaml.Node, at place) (Field, bool) {
	if at.inPatch {
		if f, ok := directive(key.Value, at.Type); ok {
			return f, true
		}
	}
	if at.Type.Kind() == reflect.Map {
		return Field{Key: key.Value, Type: at.Type.Elem()}, true
	}
	fields := Fields(at.Type)
	if i := slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Key, key.Value) }); i >= 0 {
		return fields[i], true
	}
	if at.path != "" || !strings.HasPrefix(key.Value, "x-") { // top-level x- keys hold anchors
		w.unknownKey(key, at, fields)
	}
	return Field{}, false
}

func (w *walker) unknownKey(key *yaml.Node, at place, fields []Field) {
	w.unknownKeys++
	if w.unknownKeys > mostProblems {
		return
	}
	var keys []string
	for _, f := range fields {
		if f.Tag.Get("retired") == "" {
			keys = append(keys, f.Key)
		}
	}
	w.problems = append(w.problems, Problem{
		Path:       at.child(Field{}, "."+describeKey(key.Value, at)).path,
		Line:       key.Line,
		Message:    fmt.Sprintf("unknown key; the nearest valid key is %q", Nearest(key.Value, keys)),
		UnknownKey: true,
	})
}

// directive describes the strategic merge directives that a patch for t may hold.
func directive(key string, t reflect.Type) (Field, bool) {
	name, list, _ := strings.Cut(key, "/")
	switch name {
	case "$patch":
		return Field{Key: key, Type: reflect.TypeFor[string](), Tag: `enum:"delete,replace"`}, true
	case "$retainKeys":
		return Field{Key: key, Type: reflect.TypeFor[[]string]()}, true
	case "$setElementOrder", "$deleteFromPrimitiveList":
		if t.Kind() != reflect.Struct {
			break
		}
		for _, f := range Fields(t) {
			if f.Key == list {
				return Field{Key: key, Type: f.Type}, true
			}
		}
	}
	return Field{}, false
}

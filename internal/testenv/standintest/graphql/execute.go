package graphql

import (
	"encoding/json"
	"fmt"

	"github.com/vektah/gqlparser/v2/ast"
)

// Object is a value of an object type: its fields by name, with "__typename".
// A field is a scalar, an Object, an []Object, a Lazy or a Resolver. A nil
// Object is null.
type Object map[string]any

// Lazy is a field that is worked out only if it is asked for.
type Lazy func() Object

// Resolver is a field with arguments. Its type must be nullable, since an
// error makes it null.
type Resolver func(Args) (Object, error)

// Args are the arguments of a field, defaults included.
type Args map[string]any

// Decode fills a struct whose fields are named after the arguments.
func (a Args) Decode(into any) error {
	encoded, err := json.Marshal(a)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	if err != nil {
		return fmt.Errorf("reading arguments: %w", err)
	}
	return nil
}

// List is a list argument, which GraphQL lets a query give as a single item.
type List[T any] []T

// UnmarshalJSON accepts a list or one item.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]T)(l)) == nil {
		return nil
	}
	*l = make(List[T], 1)
	return json.Unmarshal(data, &(*l)[0])
}

// Error is an entry of a reply's "errors".
type Error struct {
	Message string `json:"message"`
}

// Result is the outcome of a query.
type Result struct {
	Data   map[string]any
	Errors []Error
	Cost   int // the actual complexity: what Query.Cost counts, of what came back
}

// Execute runs the query from a root object.
func (q *Query) Execute(root Object) Result {
	e := execution{query: q}
	e.Data = e.object(root, q.operation.SelectionSet)
	return e.Result
}

type execution struct {
	Result
	query *Query
}

func (e *execution) object(o Object, set ast.SelectionSet) map[string]any {
	typeName, _ := o["__typename"].(string)
	data := map[string]any{}
	for _, s := range e.query.collect(set, typeName) {
		value, err := e.resolve(o, s.field)
		if err != nil {
			e.Errors = append(e.Errors, Error{Message: fmt.Sprintf("%s: %v", s.field.Name, err)})
			value = nil
		}
		data[s.field.Alias] = e.complete(value, s.children)
	}
	return data
}

func (e *execution) resolve(o Object, field *ast.Field) (any, error) {
	value, known := o[field.Name]
	if !known {
		return nil, fmt.Errorf("not supported on %s", o["__typename"])
	}
	switch v := value.(type) {
	case Lazy:
		return v(), nil
	case Resolver:
		return v(field.ArgumentMap(e.query.variables))
	default:
		return v, nil
	}
}

func (e *execution) complete(value any, set ast.SelectionSet) any {
	switch v := value.(type) {
	case Object:
		if v == nil {
			return nil
		}
		e.Cost++
		return e.object(v, set)
	case []Object:
		e.Cost++
		items := make([]map[string]any, len(v))
		for i, item := range v {
			items[i] = e.object(item, set)
		}
		return items
	default:
		return v
	}
}

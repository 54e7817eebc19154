// Package graphql validates, costs and executes GraphQL requests over objects
// that are plain maps, with Buildkite's rules for cost.
package graphql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"
)

// Request is the body of a GraphQL call.
type Request struct {
	Query         string         `json:"query"`
	OperationName string         `json:"operationName"`
	Variables     map[string]any `json:"variables"`
}

// Query is a valid operation with its variables.
type Query struct {
	schema    *ast.Schema
	operation *ast.OperationDefinition
	variables map[string]any
}

// Prepare parses a request and checks it against a schema.
func Prepare(schema *ast.Schema, request Request) (*Query, error) {
	document, err := parser.ParseQuery(&ast.Source{Name: "query", Input: request.Query})
	if err != nil {
		return nil, err
	}
	if errs := validator.ValidateWithRules(schema, document, nil); len(errs) > 0 {
		return nil, errs[0]
	}
	operation := document.Operations.ForName(request.OperationName)
	if operation == nil {
		return nil, errors.New("operationName must name one of the document's operations")
	}
	variables, err := validator.VariableValues(schema, operation, request.Variables)
	if err != nil {
		return nil, fmt.Errorf("reading the variables: %w", err)
	}
	return &Query{schema: schema, operation: operation, variables: variables}, nil
}

// IsMutation reports whether the query starts from the Mutation type.
func (q *Query) IsMutation() bool { return q.operation.Operation == ast.Mutation }

// selected is one key of a result: a field, with all that is asked of it
// wherever the query repeats it.
type selected struct {
	field    *ast.Field
	children ast.SelectionSet
}

// collect flattens fragments into the fields that apply to a type, or to any
// type if typeName is empty.
func (q *Query) collect(set ast.SelectionSet, typeName string) []selected {
	var fields []selected
	byAlias := map[string]int{}
	spread := map[string]bool{}

	var walk func(ast.SelectionSet)
	walk = func(set ast.SelectionSet) {
		for _, selection := range set {
			switch s := selection.(type) {
			case *ast.Field:
				if !q.included(s.Directives) {
					continue
				}
				if _, seen := byAlias[s.Alias]; !seen {
					byAlias[s.Alias] = len(fields)
					fields = append(fields, selected{field: s})
				}
				f := &fields[byAlias[s.Alias]]
				f.children = append(f.children, s.SelectionSet...)
			case *ast.InlineFragment:
				if q.included(s.Directives) && q.applies(s.TypeCondition, typeName) {
					walk(s.SelectionSet)
				}
			case *ast.FragmentSpread:
				if !spread[s.Name] && q.included(s.Directives) && q.applies(s.Definition.TypeCondition, typeName) {
					spread[s.Name] = true
					walk(s.Definition.SelectionSet)
				}
			}
		}
	}
	walk(set)
	return fields
}

func (q *Query) included(directives ast.DirectiveList) bool {
	says := func(name string, value bool) bool {
		d := directives.ForName(name)
		return d != nil && d.ArgumentMap(q.variables)["if"] == value
	}
	return !says("skip", true) && !says("include", false)
}

func (q *Query) applies(condition, typeName string) bool {
	if condition == "" || typeName == "" {
		return true
	}
	return slices.ContainsFunc(q.schema.PossibleTypes[condition], func(d *ast.Definition) bool { return d.Name == typeName })
}

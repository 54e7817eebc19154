package graphql

import (
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
)

func TestCost(t *testing.T) {
	schema := gqlparser.MustLoadSchema(&ast.Source{Input: `
		type Query { id: ID, self: Query, page(first: Int): Page }
		type Page { edges: [Edge] }
		type Edge { node: Query }`})
	for _, tc := range []struct {
		query   string
		cost    int
		refusal string
	}{
		{query: `{id}`, cost: 0},
		{query: `{self {id} self {id} other: self {id}}`, cost: 2},
		{query: `{page(first: 3) {edges {node {self {id}}}}}`, cost: 2 + 3*2},
		{query: `{page {edges {node {id}}}}`, cost: 2 + 10},
		{query: `{page {edges {node {self {id} other: self {id}}}}}`, refusal: "complexity of 20"},
		{query: `{self {self {self {self {self {id}}}}}}`, refusal: "depth of 5"},
		{query: `{page(first: -1) {edges {node {id}}}}`, refusal: "from 0 to 10"},
	} {
		query, err := Prepare(schema, Request{Query: tc.query})
		if err != nil {
			t.Fatal(err)
		}
		cost, err := query.Cost(Limits{Depth: 5, Complexity: 20, PageSize: 10})
		if tc.refusal != "" && (err == nil || !strings.Contains(err.Error(), tc.refusal)) {
			t.Errorf("%s: error = %v, want %q", tc.query, err, tc.refusal)
		}
		if tc.refusal == "" && (err != nil || cost != tc.cost) {
			t.Errorf("%s: cost = %d, %v; want %d", tc.query, cost, err, tc.cost)
		}
	}
}

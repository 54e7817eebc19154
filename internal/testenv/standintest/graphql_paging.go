package standintest

import (
	"sort"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest/graphql"
)

// page holds Relay's paging arguments.
type page struct {
	First, Last   *int
	After, Before *string
}

// connection returns one page of items, which are sorted by position.
func connection[T any](kind string, items []T, p page, position func(T) int, node func(T) graphql.Object) (graphql.Object, error) {
	from, to, err := p.bounds(len(items), func(i int) int { return position(items[i]) })
	if err != nil {
		return nil, err
	}
	edges := make([]graphql.Object, 0, to-from)
	for _, item := range items[from:to] {
		edges = append(edges, graphql.Object{
			"__typename": kind + "Edge",
			"cursor":     standin.EncodeCursor(position(item)),
			"node":       graphql.Lazy(func() graphql.Object { return node(item) }),
		})
	}
	info := graphql.Object{
		"__typename":      "PageInfo",
		"hasPreviousPage": from > 0,
		"hasNextPage":     to < len(items),
		"startCursor":     nil,
		"endCursor":       nil,
	}
	if len(edges) > 0 {
		info["startCursor"], info["endCursor"] = edges[0]["cursor"], edges[len(edges)-1]["cursor"]
	}
	return graphql.Object{"__typename": kind + "Connection", "count": len(items), "edges": edges, "pageInfo": info}, nil
}

// bounds returns the page as a range of indexes into n items.
func (p page) bounds(n int, position func(index int) int) (from, to int, err error) {
	to = n
	if p.After != nil {
		after, err := standin.DecodeCursor(*p.After)
		if err != nil {
			return 0, 0, err
		}
		from = sort.Search(n, func(i int) bool { return position(i) > after })
	}
	if p.Before != nil {
		before, err := standin.DecodeCursor(*p.Before)
		if err != nil {
			return 0, 0, err
		}
		to = max(from, sort.Search(n, func(i int) bool { return position(i) >= before }))
	}
	if p.First != nil {
		to = min(to, from+*p.First)
	}
	if p.Last != nil {
		from = max(from, to-*p.Last)
	}
	return from, min(to, from+maxPageSize), nil
}

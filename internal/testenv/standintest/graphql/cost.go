package graphql

import (
	"fmt"

	"github.com/vektah/gqlparser/v2/ast"
)

// Limits bound a query before it runs.
type Limits struct {
	Depth      int
	Complexity int
	PageSize   int // the largest page, and the size of one that a query leaves open
}

// Cost returns the query's requested complexity: 1 for each field that is not
// a scalar or an enum, with every page full. It stops at the first limit broken.
func (q *Query) Cost(limits Limits) (int, error) {
	c := costing{query: q, limits: limits}
	err := c.add(q.operation.SelectionSet, 1, 1, 1)
	return c.total, err
}

type costing struct {
	query  *Query
	limits Limits
	total  int
}

// add costs a selection that is made on `copies` objects. If they are
// connections, each has pageSize edges.
func (c *costing) add(set ast.SelectionSet, depth, copies, pageSize int) error {
	if depth > c.limits.Depth {
		return fmt.Errorf("the query is nested deeper than the maximum depth of %d", c.limits.Depth)
	}
	for _, s := range c.query.collect(set, "") {
		if len(s.children) == 0 {
			continue
		}
		c.total += copies
		if c.total > c.limits.Complexity {
			return fmt.Errorf("the query exceeds the maximum complexity of %d", c.limits.Complexity)
		}
		size, err := c.pageSize(s.field)
		if err != nil {
			return err
		}
		childCopies := copies
		if s.field.Definition.Type.Elem != nil {
			childCopies *= pageSize
		}
		if err := c.add(s.children, depth+1, childCopies, size); err != nil {
			return err
		}
	}
	return nil
}

func (c *costing) pageSize(field *ast.Field) (int, error) {
	var page struct{ First, Last *int }
	if err := Args(field.ArgumentMap(c.query.variables)).Decode(&page); err != nil {
		return 0, err
	}
	size := c.limits.PageSize
	for _, n := range []*int{page.First, page.Last} {
		if n == nil {
			continue
		}
		if *n < 0 || *n > c.limits.PageSize {
			return 0, fmt.Errorf("%s: first and last must be from 0 to %d", field.Name, c.limits.PageSize)
		}
		size = min(size, *n)
	}
	// Were an empty page free, no limit would bound the walk beneath it.
	return max(size, 1), nil
}

package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// table has an amount of each resource for each node's row. It is stored by
// resource, so that copying it, or searching it for a pod, touches no map per node.
type table struct {
	rows    int
	columns map[corev1.ResourceName][]int64
}

func newTable() table { return table{columns: map[corev1.ResourceName][]int64{}} }

func (t *table) addRow() {
	t.rows++
	for name, column := range t.columns {
		t.columns[name] = append(column, 0)
	}
}

func (t *table) column(name corev1.ResourceName) []int64 {
	column, known := t.columns[name]
	if !known {
		column = make([]int64, t.rows)
		t.columns[name] = column
	}
	return column
}

func (t *table) add(row int, amounts demand.Resources, times int64) {
	for name, amount := range amounts {
		t.column(name)[row] += amount * times
	}
}

func (t *table) clone() table {
	cloned := newTable()
	cloned.rows = t.rows
	for name, column := range t.columns {
		cloned.columns[name] = slices.Clone(column)
	}
	return cloned
}

package status

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/report/journal"
)

// fewestFolded is how many jobs of a build must be alike to share a row.
const fewestFolded = 4

// fold is a row of the page: one job, or the first of Count.
type fold struct {
	Job
	Count int
	// LastPosition is that of the last of them.
	LastPosition int
}

// folds is part of a list of jobs, as rows.
type folds struct {
	Page[fold]
	Jobs int
}

// folded pages n jobs, with those of one build, phase and reason in one row, so that no flood of them hides the rest.
func (s *State) folded(q Query, n int, row func(i int) Job) folds {
	type likeness struct {
		pipeline, tenant string
		build            int
		phase            journal.Phase
		reason           Reason
	}
	q.Filter = strings.ToLower(q.Filter)
	alike, jobs := map[likeness][]int{}, 0
	for i := range n {
		if job := row(i); q.Filter == "" || q.keeps(&job) {
			key := likeness{job.Pipeline, job.Tenant, job.Build, job.Phase, *cmp.Or(job.Reason, &Reason{})}
			alike[key] = append(alike[key], i)
			jobs++
		}
	}
	var groups [][]int
	for key, indexes := range alike {
		if len(indexes) >= fewestFolded && key.build > 0 {
			groups = append(groups, indexes)
		} else {
			groups = slices.AppendSeq(groups, slices.Chunk(indexes, 1))
		}
	}
	slices.SortFunc(groups, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })

	page := paged(q, groups)
	rows := folds{Total: page.Total, Next: page.Next, Jobs: jobs}
	for _, group := range page.Items {
		rows.Items = append(rows.Items, fold{Job: s.linked(row(group[0])), Count: len(group), LastPosition: row(group[len(group)-1]).Position})
	}
	return rows
}

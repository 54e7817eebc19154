package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

var (
	errOutage  = rest.Transient(errors.New("outage"))
	errRefused = errors.New("refused")
)

// call is a listing that the poller should ask for, and its answer.
type call struct {
	from string
	jobs string // UUIDs, separated by spaces
	next string // empty on the last page
	err  error
}

// script plays Buildkite and the handler.
type script struct {
	t       *testing.T
	calls   []call
	end     context.CancelFunc
	updates []string
}

func (s *script) ListJobs(ctx context.Context, _, cursor string) (api.Page, error) {
	if len(s.calls) == 0 {
		s.end()
		return api.Page{}, ctx.Err()
	}
	call := s.calls[0]
	s.calls = s.calls[1:]
	if cursor != call.from {
		s.t.Errorf("listed from %q, want %+v", cursor, call)
	}
	page := api.Page{Cursor: call.next, More: call.next != ""}
	for uuid := range strings.FieldsSeq(call.jobs) {
		page.Jobs = append(page.Jobs, &Job{UUID: uuid})
	}
	return page, call.err
}

func (s *script) Update(_ context.Context, update Update) {
	var changes []string
	for _, job := range update.Seen {
		changes = append(changes, "+"+job.UUID)
	}
	for _, uuid := range slices.Sorted(slices.Values(update.Gone)) {
		changes = append(changes, "-"+uuid)
	}
	s.updates = append(s.updates, strings.Join(changes, " "))
}

func TestPoller(t *testing.T) {
	for name, tc := range map[string]struct {
		limit   int
		calls   []call
		want    []string
		wantErr error
	}{
		"jobs are seen on every poll and gone once": {
			calls: []call{{jobs: "a b"}, {jobs: "b"}, {}, {}},
			want:  []string{"+a +b", "+b -a", "-b", ""},
		},
		"a job is gone only when a whole sweep has missed it": {
			calls: []call{{jobs: "a d"}, {jobs: "b", next: "1"}, {from: "1", jobs: "c", next: "2"}, {from: "2", jobs: "d"}},
			want:  []string{"+a +d", "+b +c", "+d -a"},
		},
		"an outage keeps the cursor and loses no job": {
			calls: []call{{jobs: "b"}, {jobs: "a", next: "1"}, {from: "1", err: errOutage}, {from: "1", err: errOutage}, {from: "1", jobs: "b"}},
			want:  []string{"+b", "+a", "+b"},
		},
		"a refused cursor restarts the sweep": {
			calls: []call{{jobs: "a", next: "1"}, {from: "1", err: errRefused}, {jobs: "a"}},
			want:  []string{"+a", "+a"},
		},
		"so does one that keeps failing": {
			calls: slices.Concat(
				[]call{{jobs: "a", next: "1"}},
				slices.Repeat([]call{{from: "1", err: errOutage}}, maxCursorFailures),
				[]call{{jobs: "a"}},
			),
			want: []string{"+a", "+a"},
		},
		"and a repeated cursor": {
			calls: []call{{jobs: "a", next: "1"}, {from: "1", jobs: "b", next: "1"}, {jobs: "b"}},
			want:  []string{"+a +b", "+b -a"},
		},
		"and a repeated page": {
			calls: []call{{jobs: "a", next: "1"}, {from: "1", jobs: "a", next: "2"}, {}},
			want:  []string{"+a +a", "-a"},
		},
		"only so many jobs are remembered": {
			limit: 1,
			calls: []call{{jobs: "a b"}, {}},
			want:  []string{"+a +b", "-a"},
		},
		"a permanent error ends it": {
			calls:   []call{{jobs: "a"}, {err: errRefused}},
			want:    []string{"+a"},
			wantErr: errRefused,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				s := &script{t: t, calls: tc.calls, end: cancel}
				poller := New(zap.NewNop(), nil, api.Config{WorkQueueLimit: tc.limit}).newPoller(s, api.Queue{Key: "ci"}, true)
				if err := poller.run(ctx, s); !errors.Is(err, tc.wantErr) {
					t.Errorf("run() = %v, want %v", err, tc.wantErr)
				}
				if diff := cmp.Diff(tc.want, s.updates); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestEndlessSweepEnds(t *testing.T) {
	s := newSweep()
	for page := 1; s.advance(api.Page{Cursor: fmt.Sprint(page), More: true}); page++ {
		if page > maxSweepPages {
			t.Fatalf("the sweep is still going after %d pages", page)
		}
	}
}

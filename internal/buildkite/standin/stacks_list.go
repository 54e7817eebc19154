package standin

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const defaultListLimit = 100

func (s *Server) listJobs(r *request, _ *stack) reply {
	query := r.URL.Query()
	limit, after, err := listPage(query)
	if err != nil {
		return malformed(err)
	}
	q := s.openQueue(query.Get("queue_key"))
	if q == nil {
		return noSuch("queue", query.Get("queue_key"))
	}

	listed, endCursor, more := []object{}, "", false
	start, _ := slices.BinarySearchFunc(s.jobs, after+1, func(j *job, n int) int { return cmp.Compare(j.CreatedOrder, n) })
	for _, j := range s.jobs[start:] {
		if j.State != Scheduled || j.queue != q {
			continue
		}
		more = len(listed) == limit
		if more {
			break
		}
		listed, endCursor = append(listed, j.listing()), EncodeCursor(j.CreatedOrder)
	}
	return ok(object{
		"jobs":          listed,
		"page_info":     object{"has_next_page": more, "end_cursor": OrNull(endCursor)},
		"cluster_queue": object{"id": q.UUID, "dispatch_paused": q.Paused},
	})
}

func listPage(query url.Values) (limit, after int, err error) {
	if query.Get("queue_key") == "" {
		return 0, 0, errors.New("queue_key is required")
	}
	limit = defaultListLimit
	if query.Has("limit") {
		limit, err = strconv.Atoi(query.Get("limit"))
		if err != nil || limit < 1 || limit > maxBatch {
			return 0, 0, fmt.Errorf("limit must be from 1 to %d", maxBatch)
		}
	}
	if query.Has("after") {
		after, err = DecodeCursor(query.Get("after"))
	}
	return limit, after, err
}

func (j *job) listing() object {
	return object{
		"id":                j.UUID,
		"priority":          j.Spec.Priority,
		"agent_query_rules": append([]string{}, j.Spec.Tags...),
		"scheduled_at":      Timestamp(j.CreatedAt()),
		"runnable_at":       Timestamp(j.CreatedAt()),
		"pipeline":          object{"slug": j.Spec.Pipeline, "uuid": j.Spec.PipelineUUID},
		"build":             object{"uuid": j.build.uuid, "number": j.Spec.BuildNumber, "branch": j.Spec.Branch},
		"step":              object{"key": OrNull(j.Spec.StepKey)},
	}
}

// Timestamp has Buildkite's precision, milliseconds. The zero time is null.
func Timestamp(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Format("2006-01-02T15:04:05.000Z07:00"))
}

// A cursor is a position, so it outlives the job that it was taken from. It
// always ends in a character that a URL must escape.
const cursorFormat = "position:%010d"

// EncodeCursor makes an opaque cursor of a position in a list.
func EncodeCursor(position int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, cursorFormat, position))
}

// DecodeCursor reverses EncodeCursor.
func DecodeCursor(cursor string) (position int, err error) {
	raw, err := base64.StdEncoding.DecodeString(cursor)
	if err == nil {
		_, err = fmt.Sscanf(string(raw), cursorFormat, &position)
	}
	if err != nil {
		return 0, fmt.Errorf("%q is not a valid cursor", cursor)
	}
	return position, nil
}

package api

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

// heldReads records each read and holds it until released.
type heldReads struct {
	release chan struct{}
	batches [][]string
}

func (h *heldReads) read(ctx context.Context, uuids []string) (map[string]JobState, error) {
	h.batches = append(h.batches, slices.Sorted(slices.Values(uuids)))
	select {
	case <-h.release:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	states := map[string]JobState{}
	for _, uuid := range uuids {
		states[uuid] = JobRunning
	}
	return states, nil
}

func TestStatesShareTheNextRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := &heldReads{release: make(chan struct{})}
		batcher := newBatcher(reads.read)
		var callers sync.WaitGroup
		for _, uuid := range []string{"a", "a", "b", "c"} {
			callers.Go(func() {
				got, err := batcher.read(t.Context(), []string{uuid})
				if diff := cmp.Diff(map[string]JobState{uuid: JobRunning}, got); err != nil || diff != "" {
					t.Errorf("read(%s): %v %s", uuid, err, diff)
				}
			})
			synctest.Wait()
		}
		close(reads.release)
		callers.Wait()

		// The second question about a came after the first read began.
		if diff := cmp.Diff([][]string{{"a"}, {"a", "b", "c"}}, reads.batches); diff != "" {
			t.Error(diff)
		}
	})
}

func TestStatesOutliveTheirReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := &heldReads{release: make(chan struct{})}
		batcher := newBatcher(reads.read)
		ask := func(ctx context.Context, uuid string, want error) {
			go func() {
				if _, err := batcher.read(ctx, []string{uuid}); !errors.Is(err, want) {
					t.Errorf("read(%s) = %v, want %v", uuid, err, want)
				}
			}()
			synctest.Wait()
		}
		impatient, cancel := context.WithCancel(t.Context())
		ask(t.Context(), "a", nil)
		ask(impatient, "b", context.Canceled)
		ask(t.Context(), "c", nil)

		reads.release <- struct{}{}
		synctest.Wait() // b's caller now reads for c's too
		cancel()
		synctest.Wait()
		close(reads.release)
		synctest.Wait()

		if diff := cmp.Diff([][]string{{"a"}, {"b", "c"}, {"c"}}, reads.batches); diff != "" {
			t.Error(diff)
		}
	})
}

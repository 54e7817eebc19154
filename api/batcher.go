package api

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// maxSharedQuestion is the most jobs that a caller may add to a shared batch.
// A larger question can wait long for the rate limit, and must not hold up others.
const maxSharedQuestion = 25

// batcher merges the questions about jobs that arrive during one read into the next.
// It has no goroutine: one of a batch's callers reads it for all.
type batcher[V any] struct {
	backend func(ctx context.Context, uuids []string) (map[string]V, error)
	// reading is held by the caller whose read is under way.
	reading chan struct{}

	mu   sync.Mutex
	next *batch[V]
}

type batch[V any] struct {
	uuids map[string]struct{}

	done    chan struct{}
	answers map[string]V
	err     error
	// abandoned is set if the reader's own context ended the read.
	abandoned bool
}

func newBatcher[V any](backend func(context.Context, []string) (map[string]V, error)) *batcher[V] {
	return &batcher[V]{backend: backend, reading: make(chan struct{}, 1)}
}

func (b *batcher[V]) read(ctx context.Context, uuids []string) (map[string]V, error) {
	if len(uuids) == 0 || len(uuids) > maxSharedQuestion {
		return b.backend(ctx, uuids)
	}
	for ctx.Err() == nil {
		batch := b.join(uuids)
		select {
		case b.reading <- struct{}{}:
			b.complete(ctx, batch)
			<-b.reading
		case <-batch.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if !batch.abandoned {
			return batch.answer(uuids)
		}
	}
	return nil, ctx.Err()
}

func (b *batcher[V]) join(uuids []string) *batch[V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = &batch[V]{uuids: map[string]struct{}{}, done: make(chan struct{})}
	}
	for _, uuid := range uuids {
		b.next.uuids[uuid] = struct{}{}
	}
	return b.next
}

// complete reads the batch unless another of its callers already has.
func (b *batcher[V]) complete(ctx context.Context, batch *batch[V]) {
	if !b.seal(batch) {
		return
	}
	batch.answers, batch.err = b.backend(ctx, slices.Collect(maps.Keys(batch.uuids)))
	batch.abandoned = batch.err != nil && ctx.Err() != nil
	close(batch.done)
}

// seal closes a batch to newcomers, for whom its answer might be stale.
func (b *batcher[V]) seal(batch *batch[V]) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != batch {
		return false
	}
	b.next = nil
	return true
}

func (b *batch[V]) answer(uuids []string) (map[string]V, error) {
	if b.err != nil {
		return nil, b.err
	}
	answers := make(map[string]V, len(uuids))
	for _, uuid := range uuids {
		if answer, ok := b.answers[uuid]; ok {
			answers[uuid] = answer
		}
	}
	return answers, nil
}

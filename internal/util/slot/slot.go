// Package slot lets a function that blocks release the concurrency slot that its caller holds.
package slot

import "context"

// Slot is one goroutine's share of a concurrency limit. Both methods are idempotent.
type Slot interface {
	Release()
	// Acquire blocks until the slot is held.
	Acquire()
}

type contextKey struct{}

// NewContext returns a context that carries s.
func NewContext(ctx context.Context, s Slot) context.Context {
	return context.WithValue(ctx, contextKey{}, s)
}

// Release releases the slot of ctx, if it has one.
func Release(ctx context.Context) {
	if s, ok := ctx.Value(contextKey{}).(Slot); ok {
		s.Release()
	}
}

// Acquire acquires the slot of ctx, if it has one.
func Acquire(ctx context.Context) {
	if s, ok := ctx.Value(contextKey{}).(Slot); ok {
		s.Acquire()
	}
}

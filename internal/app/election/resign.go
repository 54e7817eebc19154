package election

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// Resign frees the Lease if this replica holds it. If no other then takes it,
// this was the last replica: it runs closeUp, while holding the Lease again so
// that a newcomer does not start before that is done.
func (c *Candidate) Resign(ctx context.Context, closeUp func(context.Context)) {
	if c.lock.elected.Err() == nil || c.lock.lost.Err() != nil {
		return
	}
	switch err := c.resign(ctx, closeUp); {
	case isDenied(err):
		// The release is being uninstalled, so no other replica can lead either.
		c.lock.trustUntil(time.Now().Add(c.timing.trust()))
		closeUp(ctx)
	case err != nil && !errors.Is(err, ErrLost) && !apierrors.IsConflict(err):
		c.log.Warn("Cannot free the Lease; it will expire", zap.Error(err))
	}
}

func (c *Candidate) resign(ctx context.Context, closeUp func(context.Context)) error {
	if err := c.drain(); err != nil {
		return err
	}
	last, err := c.release(ctx)
	if err != nil {
		return err
	}
	if c.awaitSuccessor(ctx, last) {
		return nil
	}
	// This is a conflict if anyone has written the Lease since it was last read.
	last.RenewTime = metav1.Now()
	if err := c.lock.Update(ctx, last); err != nil {
		return err
	}
	closeUp(ctx)
	_, err = c.release(ctx)
	return err
}

func (c *Candidate) awaitSuccessor(ctx context.Context, last record) (came bool) {
	err := wait.PollUntilContextTimeout(ctx, c.timing.retry(), c.timing.handover(), false, func(ctx context.Context) (bool, error) {
		current, _, err := c.lock.Interface.Get(ctx)
		return err == nil && current.LeaderTransitions != last.LeaderTransitions, nil
	})
	return err == nil
}

// drain waits for the writes under way, which the next leader must get to see.
func (c *Candidate) drain() error {
	if c.writes.TryLock() {
		return nil
	}
	c.log.Info("Waiting for writes to land before freeing the Lease")
	drained := make(chan struct{})
	go func() {
		c.writes.Lock() // for good
		close(drained)
	}()
	select {
	case <-drained:
		return nil
	case <-time.After(c.timing.trust()):
		return errors.New("a write to Kubernetes is still under way")
	}
}

// release frees the Lease and returns what it said. The elector's ReleaseOnCancel
// would do so before the writes have landed, and even if another replica holds it.
func (c *Candidate) release(ctx context.Context) (last record, err error) {
	c.lock.trustUntil(time.Time{})
	// A renewal that was cancelled may yet land, and make the first try a conflict.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, _, err := c.lock.Get(ctx)
		if err != nil {
			return err
		}
		last = *current
		if last.HolderIdentity != c.lock.Identity() {
			return ErrLost
		}
		current.HolderIdentity = ""
		return c.lock.Interface.Update(ctx, *current)
	})
	return last, err
}

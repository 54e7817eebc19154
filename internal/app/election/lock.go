package election

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errNotRenewed = errors.New("this replica does not hold the Lease, or has not renewed it in time")

type record = resourcelock.LeaderElectionRecord

// lock records the elector's reads and writes of the Lease, for fencing. The elector's own view is not safe for that:
// after the process was frozen, it believes that it leads until a renewal times out.
type lock struct {
	resourcelock.Interface
	log    *zap.Logger
	timing timing

	// Each context is done once that has happened.
	elected, lost         context.Context
	markElected, markLost context.CancelFunc

	mu           sync.Mutex
	trustedUntil time.Time
	other        string // the last other replica that was seen to lead
	failing      bool
}

func newLock(logger *zap.Logger, t timing, lease resourcelock.Interface) *lock {
	l := &lock{Interface: lease, log: logger.With(zap.String("lease", lease.Describe())), timing: t}
	l.elected, l.markElected = context.WithCancel(context.Background())
	l.lost, l.markLost = context.WithCancel(context.Background())
	return l
}

func (l *lock) Get(ctx context.Context) (*record, []byte, error) {
	current, raw, err := l.Interface.Get(ctx)
	if err != nil {
		l.noteFailure(err)
		return nil, nil, err
	}
	if current.HolderIdentity != l.Identity() {
		l.noteHolder(current.HolderIdentity)
	}
	// The elector times the lease from the last change in raw, which has only
	// whole seconds. A standby would count from up to a second too early.
	return current, fmt.Append(raw, current.RenewTime.UnixMicro()), nil
}

func (l *lock) Create(ctx context.Context, r record) error {
	return l.claim(ctx, r, l.Interface.Create)
}
func (l *lock) Update(ctx context.Context, r record) error {
	return l.claim(ctx, r, l.Interface.Update)
}

func (l *lock) claim(ctx context.Context, r record, write func(context.Context, record) error) error {
	if l.lost.Err() != nil {
		return ErrLost
	}
	began := time.Now() // a standby may start counting before the reply is here
	if err := write(ctx, r); err != nil {
		l.noteFailure(err)
		return err
	}
	l.trustUntil(began.Add(l.timing.trust()))
	l.markElected()
	return nil
}

func (l *lock) trustUntil(t time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trustedUntil, l.failing = t, false
}

// check returns nil while no other replica can have taken over.
func (l *lock) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock stands still while a machine is suspended, so the wall clock must agree.
	if now := time.Now(); now.Before(l.trustedUntil) && now.Round(0).Before(l.trustedUntil) {
		return nil
	}
	return errNotRenewed
}

// noteHolder takes in that the Lease is another replica's, or nobody's.
func (l *lock) noteHolder(holder string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trustedUntil, l.failing = time.Time{}, false
	if l.elected.Err() != nil {
		l.markLost()
	} else if holder != "" && holder != l.other {
		l.other = holder
		l.log.Info("Standing by", zap.String("leader", holder))
	}
}

func (l *lock) lastOther() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.other
}

// noteFailure logs the first of a run of failures. Losing a race is not one.
func (l *lock) noteFailure(err error) {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, context.Canceled) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.failing {
		l.log.Warn("Cannot reach the Lease; will try again", zap.Error(err))
	}
	l.failing = true
}

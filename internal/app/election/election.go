// Package election chooses one replica to act, and keeps the others from writing.
package election

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// ErrLost means that another replica has held the Lease since this one did.
var ErrLost = errors.New("another replica has taken the Lease")

// Candidate is this replica's part in an election. It leads at most once.
type Candidate struct {
	log    *zap.Logger
	timing timing
	lock   *lock
	// writes is read-locked by each write to Kubernetes that is under way.
	writes sync.RWMutex
}

// timing is how long the Lease lasts. All other periods follow from it.
type timing struct{ lease time.Duration }

// trust is how long a renewal allows writes. The rest of the lease is for them to land.
func (t timing) trust() time.Duration { return t.lease * 2 / 3 }

// retry is the time between renewals.
func (t timing) retry() time.Duration { return min(t.lease/10, 500*time.Millisecond) }

// handover is how long a leader that stops waits for a successor.
func (t timing) handover() time.Duration { return 10 * t.retry() }

// Options describe a candidate.
type Options struct {
	Lease    metav1.ObjectMeta
	Duration time.Duration
	// Address, if set, is what the Lease tells the others while this candidate leads.
	Address string
	// ServiceAccount, if set, is an account in the Lease's namespace to impersonate.
	ServiceAccount string
}

// New returns a candidate for a Lease. It makes a client of its own, so that no
// burst of other calls can hold up a renewal.
func New(logger *zap.Logger, cluster *rest.Config, opts Options) (*Candidate, error) {
	t := timing{opts.Duration.Truncate(time.Second)} // as a Lease stores it
	cluster = rest.CopyConfig(cluster)
	if opts.ServiceAccount != "" {
		cluster.Wrap(actAs(logger, opts.Lease.Namespace, opts.ServiceAccount))
	}
	cluster.Timeout = t.trust() / 2 // one call that hangs leaves time for another
	client, err := coordination.NewForConfig(cluster)
	if err != nil {
		return nil, fmt.Errorf("making the Lease's client: %w", err)
	}
	host, _ := os.Hostname() // only for people to read
	identity := strings.TrimSuffix(host+"_"+rand.String(8)+"@"+opts.Address, "@")
	return &Candidate{log: logger, timing: t, lock: newLock(logger, t, &resourcelock.LeaseLock{
		LeaseMeta:  opts.Lease,
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	})}, nil
}

// CheckAccess turns a missing permission into an error. Campaign would only retry.
func (c *Candidate) CheckAccess(ctx context.Context) error {
	if _, _, err := c.lock.Interface.Get(ctx); isDenied(err) {
		return fmt.Errorf("leader-election needs get, create and update on Leases: %w", err)
	}
	return nil
}

// Leading reports whether this replica holds the Lease and renewed it in time.
func (c *Candidate) Leading() bool { return c.lock.check() == nil }

// LeaderAddress is that of the last other replica that was seen to lead. It is empty if that one has none.
func (c *Candidate) LeaderAddress() string {
	_, address, _ := strings.Cut(c.lock.lastOther(), "@")
	return address
}

// StoodBy reports whether this replica has seen another lead.
func (c *Candidate) StoodBy() bool { return c.lock.lastOther() != "" }

// Campaign waits to be elected, and then runs lead while renewing the Lease. It
// returns lead's error, or ErrLost. Call Resign afterwards.
//
// Renewals that fail only hold up writes. The term ends once another replica is
// seen to have taken over, so a leader outlasts an outage of the API server.
func (c *Candidate) Campaign(ctx context.Context, lead func(context.Context) error) error {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          c.lock,
		LeaseDuration: c.timing.lease,
		RenewDeadline: c.timing.trust(),
		RetryPeriod:   c.timing.retry(),
		Callbacks:     leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	var electing sync.WaitGroup
	defer electing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.lock.lost, cancel)()
	electing.Go(func() {
		for ctx.Err() == nil {
			elector.Run(logr.NewContext(ctx, logr.Discard())) // the lock logs what matters
		}
	})

	select {
	case <-ctx.Done():
	case <-c.lock.elected.Done():
		err = lead(ctx)
	}
	if c.lock.lost.Err() != nil {
		return ErrLost
	}
	return err
}

func isDenied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

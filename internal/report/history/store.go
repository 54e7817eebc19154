package history

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

const (
	// Label is on each of a history's Leases.
	Label = kubejob.Prefix + "usage-history"

	// saveInterval is the time between batches, and between tries to load.
	saveInterval = 10 * time.Second
	// bytesPerSecond and bytesAtOnce bound what etcd is given. A full history in which every step is busy is saved every 10 minutes or so.
	bytesPerSecond, bytesAtOnce = 32 << 10, 1 << 20
	// mostMissing is how many Leases in a row may have been lost before those that follow are not looked for.
	mostMissing = 3

	callTimeout = 20 * time.Second
	// flushTimeout is within the time for which a leader that stops may still write.
	flushTimeout = 3 * time.Second
)

// Store keeps a history in Leases. No pod can mount one, and the controller may already get, create and update them.
// Only the leader writes, so what it has in memory always wins.
type Store struct {
	Log     *zap.Logger
	Leases  coordination.LeaseInterface
	Clock   clock.WithTicker
	History *History
	// Prefix and a number make each Lease's name.
	Prefix string

	// saving is held while Leases are written.
	saving sync.Mutex
	// versions are the resource versions of the Leases that are known to exist, by their numbers.
	versions    map[int]string
	lastFailure string
}

// Run loads the history, and then saves what changes until ctx ends.
func (s *Store) Run(ctx context.Context) {
	budget := rate.NewLimiter(bytesPerSecond, bytesAtOnce)
	tick := s.Clock.NewTicker(saveInterval)
	defer tick.Stop()
	for {
		if s.History.IsLoaded() {
			s.complain(ctx, "Cannot save the history of usage; will try again", s.save(ctx, budget))
		} else {
			s.complain(ctx, "Cannot load the history of usage; will try again", s.load(ctx))
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
		}
	}
}

// Flush saves what is left, as the leader stops. The next leader records whatever this has no time for.
func (s *Store) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if err := s.save(ctx, rate.NewLimiter(rate.Inf, 0)); err != nil {
		s.Log.Info("Leaving the last of the history of usage to the next leader", zap.Error(err))
	}
}

// complain logs each failure once.
func (s *Store) complain(ctx context.Context, headline string, err error) {
	failure := ""
	if err != nil {
		failure = err.Error()
	}
	if failure != "" && failure != s.lastFailure && ctx.Err() == nil {
		s.Log.Warn(headline, zap.Error(err))
	}
	s.lastFailure = failure
}

func (s *Store) name(number int) string { return s.Prefix + strconv.Itoa(number) }

func (s *Store) get(ctx context.Context, number int) (*coordinationv1.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.Leases.Get(ctx, s.name(number), metav1.GetOptions{})
}

// load asks for each Lease by name, which takes no permission to list.
func (s *Store) load(ctx context.Context) error {
	var stored []document
	versions := map[int]string{}
	for number := 0; number-len(stored) < mostMissing; number++ {
		lease, err := s.get(ctx, number)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		doc, err := decode(lease.Annotations)
		if err != nil {
			s.Log.Warn("Going without part of the history of usage", zap.String("lease", lease.Name), zap.Error(err))
		}
		stored = append(stored, make([]document, number-len(stored))...)
		stored, versions[number] = append(stored, doc), lease.ResourceVersion
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	s.versions = versions
	s.History.load(stored, s.Clock.Now())
	return nil
}

func (s *Store) save(ctx context.Context, budget *rate.Limiter) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	for _, shard := range s.History.dirtyShards() {
		now := s.Clock.Now()
		if budget.TokensAt(now) < 0 {
			return nil
		}
		annotations := s.History.snapshot(shard, now)
		budget.ReserveN(now, len(annotations[dataAnnotation]))
		if err := s.write(ctx, shard.number, annotations); err != nil {
			s.History.failedToSave(shard)
			return fmt.Errorf("writing Lease %s: %w", s.name(shard.number), err)
		}
	}
	return nil
}

func (s *Store) write(ctx context.Context, number int, annotations map[string]string) error {
	err := s.put(ctx, number, annotations)
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
		return err
	}
	// Someone has changed or deleted it, or the answer to the last write was lost.
	current, err := s.get(ctx, number)
	switch {
	case apierrors.IsNotFound(err):
		delete(s.versions, number)
	case err != nil:
		return err
	default:
		s.versions[number] = current.ResourceVersion
	}
	return s.put(ctx, number, annotations)
}

func (s *Store) put(ctx context.Context, number int, annotations map[string]string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	version, exists := s.versions[number]
	lease := &coordinationv1.Lease{
		Name: s.name(number), ResourceVersion: version, Labels: map[string]string{Label: "true"}, Annotations: annotations}
	if exists {
		lease, err = s.Leases.Update(ctx, lease, metav1.UpdateOptions{})
	} else {
		lease, err = s.Leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	if err == nil {
		s.versions[number] = lease.ResourceVersion
	}
	return err
}

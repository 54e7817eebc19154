// Package auth lets Kubernetes decide who may read a controller's status.
//
// The leader asks for a short-lived random key, which it publishes in a Lease. Whoever may
// get that Lease can read the status, and the controller never sees their credentials.
// A Secret or a ConfigMap would not do, since any pod in the namespace can mount one.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/internal/status"
)

const (
	// keyHeader carries the key in a request.
	keyHeader = "Slipway-Status-Key"
	// leaseHeader names the Lease, as namespace/name, in the reply to a request that has no valid key.
	leaseHeader = "Slipway-Status-Lease"
	// keyAnnotation holds the key in the Lease.
	keyAnnotation = "slipway.ci/status-key"

	// keyLifetime is how long a key is accepted, and so how long access can outlast the permission.
	keyLifetime = 2 * time.Minute
	// rotationPeriod is the age from which a key is replaced, so that a reader never gets one that is about to expire.
	rotationPeriod = keyLifetime / 2
	// retryPeriod keeps requests from causing a flood of writes while the Lease cannot be written.
	retryPeriod  = 2 * time.Second
	writeTimeout = 10 * time.Second
)

// Guard refuses requests that have no valid key. It writes the Lease only when it refuses one,
// so a controller that nobody asks makes no calls.
type Guard struct {
	log   *zap.Logger
	k8s   kubernetes.Interface
	lease types.NamespacedName

	mu                sync.Mutex
	current, previous key
	failure           error // of the last write
	failedAt          time.Time
}

type key struct {
	text     string
	issuedAt time.Time
}

func (k key) matches(text string) bool {
	return time.Since(k.issuedAt) < keyLifetime && subtle.ConstantTimeCompare([]byte(k.text), []byte(text)) == 1
}

// NewGuard returns a guard that publishes its keys in this Lease.
func NewGuard(logger *zap.Logger, k8s kubernetes.Interface, lease types.NamespacedName) *Guard {
	return &Guard{log: logger, k8s: k8s, lease: lease}
}

// Protect returns a handler that passes on only the requests with a valid key.
func (g *Guard) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.accepts(r.Header.Get(keyHeader)) {
			next.ServeHTTP(w, r)
			return
		}
		// Other requests wait for this write, so this one's caller must not be able to cancel it.
		if err := g.rotateIfDue(context.WithoutCancel(r.Context())); err != nil {
			status.Refuse(w, http.StatusServiceUnavailable,
				fmt.Sprintf("The controller cannot write the key to its status in Lease %s. Its log says why.", g.lease))
			return
		}
		w.Header().Set(leaseHeader, g.lease.String())
		// A 401 would make the user's Kubernetes client throw away its credentials and log in again.
		status.Refuse(w, http.StatusForbidden,
			fmt.Sprintf("The status is for those who may get Lease %s. Read it with this version's slipway status.", g.lease))
	})
}

func (g *Guard) accepts(text string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.current.matches(text) || g.previous.matches(text)
}

func (g *Guard) rotateIfDue(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.current.issuedAt) < rotationPeriod {
		return nil
	}
	if time.Since(g.failedAt) < retryPeriod {
		return g.failure
	}
	next := key{text: rand.Text(), issuedAt: time.Now()}
	if err := g.publish(ctx, next.text); err != nil {
		g.log.Warn("Cannot publish the key to the status", zap.Stringer("lease", g.lease), zap.Error(err))
		g.failure, g.failedAt = err, time.Now()
		return err
	}
	g.previous, g.current = g.current, next
	return nil
}

func (g *Guard) publish(ctx context.Context, text string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	leases := g.k8s.CoordinationV1().Leases(g.lease.Namespace)
	lease, err := leases.Get(ctx, g.lease.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{Name: g.lease.Name, Annotations: map[string]string{keyAnnotation: text}}
		_, err = leases.Create(ctx, lease, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, keyAnnotation, text)
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

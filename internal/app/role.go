package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/app/election"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// role says when this process may act. See [election.Candidate] for the methods.
type role interface {
	CheckAccess(ctx context.Context) error
	Campaign(ctx context.Context, lead func(context.Context) error) error
	Resign(ctx context.Context, closeUp func(context.Context))
	Leading() bool
	LeaderAddress() string
	StoodBy() bool
	Fence(next http.RoundTripper) http.RoundTripper
	// catchUp returns once the caches show all that earlier leaders did.
	catchUp(ctx context.Context, state *cluster.State) error
}

// alone is the role of a controller that has no election: it always leads.
type alone struct{}

func (alone) CheckAccess(context.Context) error                                    { return nil }
func (alone) Campaign(ctx context.Context, lead func(context.Context) error) error { return lead(ctx) }
func (alone) Resign(ctx context.Context, closeUp func(context.Context))            { closeUp(ctx) }
func (alone) Leading() bool                                                        { return true }
func (alone) LeaderAddress() string                                                { return "" }
func (alone) StoodBy() bool                                                        { return false }
func (alone) Fence(next http.RoundTripper) http.RoundTripper                       { return next }
func (alone) catchUp(context.Context, *cluster.State) error                        { return nil }

// replica is the role of one among several.
type replica struct {
	*election.Candidate
	log       *zap.Logger
	metadata  metadata.Interface
	namespace string
	selector  string
}

func newReplica(logger *zap.Logger, kubeconfig *rest.Config, cfg api.Config) (r *replica, err error) {
	r = &replica{log: logger, namespace: cfg.Namespace, selector: kubejob.Selector(cfg.ID, cfg.QueueNames())}
	r.metadata, err = metadata.NewForConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	r.Candidate, err = election.New(logger.Named("election"), kubeconfig, election.Options{
		Lease:          metav1.ObjectMeta{Namespace: cfg.Namespace, Name: leaseName(cfg.ID, r.selector)},
		Duration:       cfg.LeaderElectionLeaseDuration,
		Address:        statusAddress(cfg),
		ServiceAccount: cfg.LeaderElectionServiceAccount,
	})
	return r, err
}

// leaseName is the same for controllers that mind the same Jobs.
func leaseName(id, selector string) string {
	readable := strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(cmp.Or(id, "slipway")))
	hash := sha256.Sum256([]byte(selector))
	return fmt.Sprintf("%s-%x", readable, hash[:4])
}

// leasePrefix begins the names of a controller's other Leases. It is plain where it can be, since users put those in Roles.
func leasePrefix(cfg api.Config) string {
	if len(validation.IsDNS1123Subdomain(cfg.ID)) > 0 {
		return leaseName(cfg.ID, kubejob.Selector(cfg.ID, cfg.QueueNames()))
	}
	return cfg.ID
}

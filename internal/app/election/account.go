package election

import (
	"net/http"
	"sync"

	"go.uber.org/zap"
	"k8s.io/client-go/transport"
)

// actAs makes calls in the name of a service account. API Priority and Fairness queues calls by their user, and
// takes the users in turn. So a renewal in another name does not wait behind the controller's other calls.
func actAs(logger *zap.Logger, namespace, account string) transport.WrapperFunc {
	user := "system:serviceaccount:" + namespace + ":" + account
	return func(next http.RoundTripper) http.RoundTripper {
		return &impersonator{
			log:       logger.With(zap.String("account", account)),
			asAccount: transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user}, next),
			asSelf:    next,
		}
	}
}

type impersonator struct {
	log               *zap.Logger
	asAccount, asSelf http.RoundTripper
	warning           sync.Once
}

// RoundTrip repeats a forbidden call in the controller's own name. A rollback takes the
// permission away from pods that still run, and they have to hand over the Lease as usual.
func (i *impersonator) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := i.asAccount.RoundTrip(req)
	if err != nil || response.StatusCode != http.StatusForbidden {
		return response, err
	}
	_ = response.Body.Close()
	i.warning.Do(func() {
		i.log.Warn("Cannot use the Lease as leader-election-service-account, so renewals queue with other calls. " +
			"The controller needs impersonate on that account, and the account needs get, create and update on Leases")
	})
	again := req.Clone(req.Context())
	if req.GetBody != nil {
		again.Body, err = req.GetBody()
		if err != nil {
			return nil, err
		}
	}
	return i.asSelf.RoundTrip(again)
}

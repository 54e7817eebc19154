package rest

import (
	"errors"
	"net/http"
)

var errRedirect = errors.New("redirected to another host, which is not followed")

// StayOnHost wraps the transport of a Kubernetes client. That client follows
// redirects, and adds its token to each request afresh, whatever the host.
func StayOnHost(next http.RoundTripper) http.RoundTripper { return sameHost{next} }

type sameHost struct{ next http.RoundTripper }

func (s sameHost) RoundTrip(req *http.Request) (*http.Response, error) {
	if redirect := req.Response; redirect != nil {
		if from := redirect.Request.URL; from.Host != req.URL.Host || from.Scheme != req.URL.Scheme {
			if req.Body != nil {
				_ = req.Body.Close() // as a RoundTripper must
			}
			return nil, errRedirect
		}
	}
	return s.next.RoundTrip(req)
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (s sameHost) WrappedRoundTripper() http.RoundTripper { return s.next }

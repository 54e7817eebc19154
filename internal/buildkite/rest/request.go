package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// maxServerDelay is the longest of Buildkite's rate limit windows. A header
// that asks for more is not believed.
const maxServerDelay = 5 * time.Minute

// Request describes one call.
type Request struct {
	Method string
	URL    string
	Header http.Header
	// Scheme and Token make up the Authorization header.
	Scheme, Token string
	// JSON is encoded as the body. If it is nil, Body is sent as it is.
	JSON any
	Body []byte
	// Gate, if set, paces every attempt.
	Gate Gate
	// Once leaves it to the caller to try again, for a call that is safe only after another look.
	Once bool
	// Verify, if set, judges the result once it is decoded. Its error is the call's, which is not made again.
	Verify func() error
}

// A Gate keeps calls within a rate limit.
type Gate interface {
	// Enter blocks until an attempt may be made.
	Enter(ctx context.Context) error
	// Leave follows each successful Enter. The reply is zero if none came.
	Leave(Reply)
}

// Reply is what one attempt brought back.
type Reply struct {
	Status int
	Header http.Header
	body   []byte
}

// Seconds reads a header that holds a delay in seconds; absent means zero.
func (r Reply) Seconds(header string) time.Duration {
	seconds, err := strconv.ParseUint(r.Header.Get(header), 10, 32)
	if err != nil {
		return 0
	}
	return min(time.Duration(seconds)*time.Second, maxServerDelay)
}

// build returns the HTTP request and its body.
func (r Request) build(ctx context.Context, userAgent string) (*http.Request, []byte, error) {
	if strings.ContainsFunc(r.Token, unicode.IsControl) {
		return nil, nil, errMalformedToken
	}
	header := http.Header{"Authorization": {r.Scheme + " " + r.Token}, "User-Agent": {userAgent}}
	body := r.Body
	if r.JSON != nil {
		var err error
		body, err = json.Marshal(r.JSON)
		if err != nil {
			return nil, nil, fmt.Errorf("encoding the request: %w", err)
		}
		header.Set("Content-Type", "application/json")
	}
	maps.Copy(header, r.Header)

	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(body))
	if err != nil || req.URL.Host == "" || (req.URL.Scheme != "https" && req.URL.Scheme != "http") {
		// The parser's error would quote the address, password and all.
		return nil, nil, errMalformedURL
	}
	req.Header = header
	return req, body, nil
}

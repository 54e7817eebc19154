package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const maxMessageRunes = 300

var (
	// ErrReplyTooLarge reports a reply beyond MaxReplyBytes.
	ErrReplyTooLarge = fmt.Errorf("the reply is larger than %d MiB", MaxReplyBytes>>20)

	errMalformedToken = errors.New("the token contains a control character")
	errMalformedURL   = errors.New("the endpoint is not an http or https URL")
)

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Transient marks err as one that may pass. It leaves nil alone.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transientError{err}
}

// IsTransient reports whether the same call may succeed later.
func IsTransient(err error) bool {
	_, ok := errors.AsType[transientError](err)
	return ok
}

// HasStatus reports whether err is a reply with one of the HTTP statuses.
func HasStatus(err error, statuses ...int) bool {
	reply, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(statuses, reply.status)
}

// A Refusal is an error for which [IsRefused] holds, whatever the HTTP status was.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// IsRefused reports whether a token is unknown or lacks a permission. Both can be mended while Slipway runs.
func IsRefused(err error) bool {
	_, refused := errors.AsType[Refusal](err)
	return refused || IsUnauthorized(err) || HasStatus(err, http.StatusForbidden)
}

// IsUnauthorized reports whether a token is unknown, expired or malformed.
func IsUnauthorized(err error) bool {
	return HasStatus(err, http.StatusUnauthorized) || errors.Is(err, errMalformedToken)
}

type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("HTTP %d %s", e.status, http.StatusText(e.status))
	if e.message == "" {
		return text
	}
	return text + ": " + e.message
}

func newStatusError(reply Reply, token string) error {
	var body struct {
		Message string
		Errors  []struct{ Message string } // GraphQL's form
	}
	_ = json.Unmarshal(reply.body, &body) // the status says enough without a message
	if len(body.Errors) > 0 {
		body.Message = body.Errors[0].Message
	}
	err := &statusError{status: reply.Status, message: Quote(body.Message, token)}
	if err.status >= 500 || HasStatus(err, http.StatusRequestTimeout, http.StatusLocked, http.StatusTooManyRequests) {
		return Transient(err)
	}
	return err
}

// Quote makes a server's message fit for an error: one short line, without the token.
func Quote(message, token string) string {
	return fmt.Sprintf("%.*s", maxMessageRunes, strings.Join(strings.Fields(scrub(message, token)), " "))
}

package rest

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/slipway-ci/slipway/internal/util/redact"
)

const maxExcerptRunes = 500

// ReplyError is the error of a call that got a reply. It keeps the reply out of its text, and so out of logs.
type ReplyError struct {
	error
	Reply
	token string
}

func withReply(err error, reply Reply, token string) error {
	if err == nil || reply.Status == 0 {
		return err
	}
	return &ReplyError{err, reply, token}
}

func (e *ReplyError) Unwrap() error { return e.error }

// Excerpt is the reply's status and the start of its body, on one line and without secrets.
func (e *ReplyError) Excerpt() string {
	secrets := []string{e.token}
	var body string
	if json.Valid(e.body) {
		body = redact.Refusal(redactBody(e.body), secrets)
	} else {
		body = redact.Text(string(e.body), secrets)
	}
	words := strings.Fields(fmt.Sprintf("HTTP %d %s", e.Status, body))
	return fmt.Sprintf("%.*s", maxExcerptRunes, strings.Join(words, " "))
}

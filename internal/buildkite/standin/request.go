package standin

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
)

// handler answers a call. It does no I/O, so it may hold the Server's lock.
type handler func(*request) reply

// request is a call whose body has been read.
type request struct {
	*http.Request
	body []byte
}

func (r *request) authorized(scheme, token string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(scheme+" "+token)) == 1
}

func (r *request) decode(into any) error {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return errors.New("the Content-Type must be application/json")
	}
	if err := json.Unmarshal(r.body, into); err != nil {
		return fmt.Errorf("decoding the body: %w", err)
	}
	return nil
}

// reply is an answer yet to be sent. Its body is encoded after the lock is
// released, so it must share nothing that changes.
type reply struct {
	status int
	header map[string]string
	body   any // nil for none
}

// object is a JSON object in a reply.
type object = map[string]any

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

func refuse(status int, format string, args ...any) reply {
	return reply{status: status, body: object{"message": fmt.Sprintf(format, args...)}}
}

func malformed(err error) reply { return refuse(http.StatusBadRequest, "%v", err) }

func invalid(format string, args ...any) reply {
	return refuse(http.StatusUnprocessableEntity, format, args...)
}

func unauthorized() reply { return refuse(http.StatusUnauthorized, "Invalid or expired token") }

func noSuch(kind, name string) reply {
	return refuse(http.StatusNotFound, "No %s %q was found", kind, name)
}

// OrNull turns a zero value into JSON's null.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

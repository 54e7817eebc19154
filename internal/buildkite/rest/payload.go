package rest

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/util/redact"
)

const redacted = "[redacted]"

func (c *Client) logPayloads(req Request, body []byte, reply Reply) {
	if !c.LogPayloads {
		return
	}
	entry := c.Logger.Check(zap.DebugLevel, "Called Buildkite")
	address, err := url.Parse(req.URL)
	if entry == nil || err != nil {
		return
	}
	entry.Write(
		zap.String("method", req.Method),
		zap.String("url", address.Redacted()),
		zap.String("request", scrub(redactBody(body), req.Token)),
		zap.Int("status", reply.Status),
		zap.String("reply", scrub(redactBody(reply.body), req.Token)),
	)
}

// redactBody shows only the size of what is not JSON, since there is no
// telling which part of it is secret.
func redactBody(body []byte) string {
	var value any
	if json.Unmarshal(body, &value) == nil {
		if text, err := json.Marshal(redactField("", value)); err == nil {
			return string(text)
		}
	}
	return fmt.Sprintf("[%d bytes]", len(body))
}

// redactField hides what is secret in the JSON value of the named field.
func redactField(field string, value any) any {
	if field == "env" {
		return redactEnv(value)
	}
	// A command repeats BUILDKITE_COMMAND, with variables already interpolated. A detail
	// is for those who may see the build, and can hold a container's log.
	if field == "command" || field == "detail" || strings.HasSuffix(field, "token") {
		return redacted
	}
	switch value := value.(type) {
	case string:
		if redact.IsSensitive(field) {
			return redacted
		}
	case map[string]any:
		for name, child := range value {
			value[name] = redactField(name, child)
		}
	case []any:
		for i, child := range value {
			value[i] = redactField(field, child)
		}
	}
	return value
}

// redactEnv keeps the names, whether env is an object or a list of NAME=value.
func redactEnv(env any) any {
	switch env := env.(type) {
	case map[string]any:
		for name := range env {
			env[name] = redacted
		}
		return env
	case []any:
		for i, entry := range env {
			env[i] = redacted
			text, _ := entry.(string)
			if name, _, ok := strings.Cut(text, "="); ok {
				env[i] = name + "=" + redacted
			}
		}
		return env
	}
	return redacted
}

func scrub(text, token string) string {
	if token == "" {
		return text
	}
	return strings.ReplaceAll(text, token, redacted)
}

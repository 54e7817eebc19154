package logging

import (
	"fmt"
	"io"

	"github.com/slipway-ci/slipway/internal/util/redact"
)

// escaping writes as \uXXXX the controls above ASCII's first 32, which zap's encoders let through.
type escaping struct{ io.Writer }

func (e escaping) Write(line []byte) (int, error) {
	escaped := make([]byte, 0, len(line))
	for _, r := range string(line) {
		if r > ' ' && redact.IsControl(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	_, err := e.Writer.Write(escaped)
	return len(line), err
}

package gate

import (
	"fmt"
	"time"
)

const (
	// TokenVar, in the env of the agent's container, has its gate wait for TokenFile.
	TokenVar  = "SLIPWAY_AWAITS_TOKEN"
	TokenFile = "token"
)

// Token is the content of TokenFile. The gate opens on it for some time after the kubelet has brought it, by the
// node's own clock. The time at the start of the file is for the gates of pods from format version 1.
func Token(value string, now time.Time, life time.Duration) []byte {
	return fmt.Appendf(nil, "%d %s\n%d\n", now.Add(life).Unix(), value, life/time.Second)
}

// Taken is a TokenFile that ends a gate which still waits, as a refused acquire would.
func Taken() []byte { return Token("taken", time.Unix(0, 0), 0) }

package standintest

import (
	"sync"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// Call is a request that is about to be answered.
type Call struct {
	Endpoint standin.Endpoint
	Number   int    // 1 for the first call to this endpoint
	Stack    string // the stack key in its path, if any
	Job      string // the job UUID in its path, if any
	Body     []byte
}

// SetFault has hook decide what goes wrong with each call from now on; nil ends
// all faults. It also breaks off the calls that the previous hook left hanging.
// The hook is called concurrently, and may call the Server.
func (s *Server) SetFault(hook func(Call) Fault) {
	t := &s.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.replaced != nil {
		close(t.replaced)
	}
	t.hook, t.replaced = hook, make(chan struct{})
}

// Calls returns how many requests an endpoint has received.
func (s *Server) Calls(endpoint standin.Endpoint) int { return s.traffic.read(endpoint).calls }

// Throttled returns how many of them broke a rate limit or a complexity budget.
// A 429 from a Fault is not counted: the client did not earn it.
func (s *Server) Throttled(endpoint standin.Endpoint) int { return s.traffic.read(endpoint).throttled }

// traffic counts calls and holds the fault hook.
type traffic struct {
	mu       sync.Mutex
	counts   map[standin.Endpoint]counts
	hook     func(Call) Fault
	replaced chan struct{} // closed when hook is
}

type counts struct{ calls, throttled int }

// admit counts a call and returns its fault.
func (t *traffic) admit(call Call) (fault Fault, hookReplaced <-chan struct{}) {
	t.mu.Lock()
	if t.counts == nil {
		t.counts = map[standin.Endpoint]counts{}
	}
	c := t.counts[call.Endpoint]
	c.calls++
	t.counts[call.Endpoint] = c
	hook, replaced := t.hook, t.replaced
	t.mu.Unlock()

	if hook == nil {
		return Fault{}, nil
	}
	call.Number = c.calls
	return hook(call), replaced
}

func (t *traffic) countThrottled(endpoint standin.Endpoint) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.counts[endpoint]
	c.throttled++
	t.counts[endpoint] = c
}

func (t *traffic) read(endpoint standin.Endpoint) counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[endpoint]
}

package completion

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/controller/launcher"
	"github.com/slipway-ci/slipway/internal/lifecycle"
)

// memory is what the executor remembers about one Job.
type memory struct {
	lifecycle.Memory
	remote lifecycle.RemoteState
	// lastLines are the end of a log that went with the pod when the Job was stopped.
	lastLines string
	// unwrittenToken has been issued, and has yet to reach its Secret.
	unwrittenToken launcher.Token
	// explainAt is when to try again an explanation that was put off.
	explainAt time.Time
}

// retryMasking forgets a quote of which nothing could be shown, as when a Secret could not be read.
func (m *memory) retryMasking() {
	if m.MaskedQuote == "" {
		m.Quote = ""
	}
}

type memories struct {
	mu    sync.Mutex
	byJob map[types.UID]memory
}

func (m *memories) get(job types.UID) memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byJob[job]
}

func (m *memories) update(job types.UID, change func(*memory)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byJob == nil {
		m.byJob = map[types.UID]memory{}
	}
	remembered := m.byJob[job]
	change(&remembered)
	m.byJob[job] = remembered
}

func (p *pass) remember(change func(*memory)) { p.memories.update(p.Job.UID, change) }

func (e *Executor) forgetGoneJobs(context.Context) error {
	e.memories.mu.Lock()
	defer e.memories.mu.Unlock()
	maps.DeleteFunc(e.memories.byJob, func(job types.UID, _ memory) bool { return e.State.UUIDOf(job) == "" })
	return nil
}

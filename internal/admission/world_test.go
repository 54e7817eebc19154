package admission

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/render"
)

const gpu corev1.ResourceName = "example.com/gpu"

// world plays the limiter and the cluster around Decide.
type world struct {
	cfg     *api.Config
	policy  *Policy
	backlog *Backlog
	now     time.Time
	past    Past
	batch   int
	// nodeCPU, if it is set, is that of the cluster's one node.
	nodeCPU int64
	// quietFor and started are those of every gang.
	quietFor time.Duration
	started  sets.Set[int]
	// autoscales lets any job wait for a node.
	autoscales bool

	steps    map[string]*step
	patience map[string]Patience
	admitted []*AdmittedJob
}

// step is a job. Its name starts with its pipeline's, as in "a/1".
type step struct {
	name               string
	cpu, gpus          int64
	priority           int
	lasts, age         time.Duration
	stage              Stage
	preemptible        bool
	unplanned, stalled bool
	refusal, check     *cause.Cause
	gang               *render.Gang
	afterFlavor        string
}

func newWorld(configure func(*api.Config)) *world {
	cfg := api.DefaultConfig()
	cfg.MaxInFlight = 0
	configure(&cfg)
	policy := NewPolicy(&cfg)
	return &world{
		cfg: &cfg, policy: policy, backlog: NewBacklog(policy), now: time.Unix(1e9, 0), past: Past{}, batch: 1000,
		steps: map[string]*step{}, patience: map[string]Patience{},
	}
}

func cpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *demand.Quantity(corev1.ResourceCPU, n*1000)}
}

func tenant(name string, quota corev1.ResourceList, cohort string) api.Tenant {
	return api.Tenant{Name: name, Match: []api.JobPattern{{Pipeline: name}}, Quota: quota, Cohort: cohort}
}

func (w *world) job(s *step) *api.Job {
	w.steps[s.name] = s
	pipeline, _, _ := strings.Cut(s.name, "/")
	return &api.Job{UUID: s.name, Pipeline: pipeline, Priority: s.priority, ScheduledAt: w.now.Add(-s.age)}
}

func (s *step) demand() *demand.Demand {
	requests := demand.Resources{corev1.ResourceCPU: s.cpu * 1000, gpu: s.gpus, corev1.ResourcePods: 1}
	return demand.New(demand.Pods{Count: 1, Requests: requests})
}

func (w *world) queue(steps ...step) {
	for _, s := range steps {
		w.backlog.Add(w.job(&s), w.now)
	}
}

// running puts jobs in flight that were admitted a minute, plus their age, ago.
func (w *world) running(steps ...step) {
	for _, s := range steps {
		w.admit(w.job(&s), Option{Demand: s.demand()}).Since = w.now.Add(-time.Minute - s.age)
	}
}

func (w *world) admit(job *api.Job, o Option) *AdmittedJob {
	s := w.steps[job.UUID]
	h := &AdmittedJob{
		UUID: job.UUID, Tenant: w.policy.TenantOf(job), Priority: job.Priority, Flavor: o.FlavorName(), Demand: o.Demand,
		Job: &batchv1.Job{}, Since: w.now, Stage: cmp.Or(s.stage, Started), Preemptible: s.preemptible,
	}
	w.admitted = append(w.admitted, h)
	return h
}

func (w *world) snapshot() Snapshot {
	s := Snapshot{
		Now:         w.now,
		Policy:      w.policy,
		InFlight:    len(w.admitted),
		MaxInFlight: w.cfg.MaxInFlight,
		Admitted:    w.admitted,
		Past:        w.past,
		Batch:       w.batch,
	}
	if w.nodeCPU > 0 {
		s.Cluster = func() Cluster {
			n := newNode(w.nodeCPU, w.admitted)
			n.autoscales = w.autoscales
			return n
		}
	}
	gangs := map[string][]*Candidate{}
	passed := func(e *Entry) bool { return !w.patience[e.Job.UUID].BlockedSince.IsZero() }
	for _, entry := range w.backlog.Heads(25, func(TenantQueue) bool { return true }, passed) {
		step := w.steps[entry.Job.UUID]
		c := &Candidate{Entry: entry, Stalled: step.stalled, Check: step.check, Patience: w.patience[step.name]}
		c.History.AfterFlavor = step.afterFlavor
		if !step.unplanned && !step.stalled {
			c.Plan = &Plan{Job: entry.Job, Refusal: step.refusal, Options: OptionsFor(step.demand(), w.cfg.Flavors)}
		}
		if step.gang == nil {
			s.Candidates = append(s.Candidates, c)
		} else {
			c.Plan.Group.Gang, gangs[step.gang.Name] = step.gang, append(gangs[step.gang.Name], c)
		}
	}
	for _, members := range gangs {
		s.Candidates = append(s.Candidates, Gathering{Members: members, Started: w.started, QuietFor: w.quietFor}.Candidate(w.cfg.GangTimeout))
	}
	return s
}

// cycle makes one decision and carries it out.
func (w *world) cycle() Decision {
	d := Decide(w.snapshot())
	for _, a := range d.Attempts {
		w.backlog.Remove(a.Listed.UUID)
		if a.Plan.Refusal == nil {
			w.admit(a.Listed, a.Option)
		}
	}
	for _, wait := range d.Waits {
		w.patience[wait.Job.UUID] = wait.Patience
	}
	for _, v := range d.Victims {
		v.Leaving = true
	}
	return d
}

// pass lets time go by. Victims leave, and jobs end if they have a length.
func (w *world) pass(d time.Duration) {
	w.past.Add(UsageOf(w.admitted), d, w.cfg.FairShareHalfLife)
	w.now = w.now.Add(d)
	w.admitted = slices.DeleteFunc(w.admitted, func(h *AdmittedJob) bool {
		lasts := w.steps[h.UUID].lasts
		return h.Leaving || (lasts > 0 && w.now.Sub(h.Since) >= lasts)
	})
}

func (w *world) finish(names ...string) {
	w.admitted = slices.DeleteFunc(w.admitted, func(h *AdmittedJob) bool { return slices.Contains(names, h.UUID) })
}

// node is a cluster that has only CPU.
type node struct {
	size, free         int64
	closed, autoscales bool
}

var noNode = cause.Newf(cause.Unschedulable, "Waiting for a node.")

func newNode(cpu int64, admitted []*AdmittedJob) *node {
	n := &node{size: cpu * 1000, free: cpu * 1000}
	for _, h := range admitted {
		n.Restore(h)
	}
	return n
}

func (n *node) Size() demand.Resources             { return demand.Resources{corev1.ResourceCPU: n.size} }
func (n *node) Never(*demand.Demand) *cause.Cause  { return nil }
func (n *node) CouldEverFit(d *demand.Demand) bool { return d.Total[corev1.ResourceCPU] <= n.size }
func (n *node) Take(d *demand.Demand)              { n.use(d, 1) }
func (n *node) Release(h *AdmittedJob)             { n.use(h.Demand, -1) }
func (n *node) Restore(h *AdmittedJob)             { n.use(h.Demand, 1) }

func (n *node) use(d *demand.Demand, times int64) {
	if n.CouldEverFit(d) {
		n.free -= times * d.Total[corev1.ResourceCPU]
	}
}

func (n *node) WouldPend(d *demand.Demand) bool { return d.Total[corev1.ResourceCPU] > max(n.free, 0) }

func (n *node) Lacks(d *demand.Demand) *cause.Cause {
	if n.closed || (n.WouldPend(d) && !n.autoscales) {
		return noNode
	}
	return nil
}

func (n *node) Reserve(d *demand.Demand) bool {
	n.closed = n.closed || n.CouldEverFit(d)
	return n.CouldEverFit(d)
}

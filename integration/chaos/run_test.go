package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const (
	// patience bounds every wait. It only decides how soon a broken run fails.
	patience     = 3 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// run is a Buildkite, a pool of simulated nodes and the stacks between them.
type run struct {
	*testing.T
	ctx        context.Context
	background sync.WaitGroup
	random     *rand.Rand // for the test's own goroutine

	cluster   *sandbox.Cluster
	k8s       kubernetes.Interface
	pool      *simnode.Pool
	buildkite *standintest.Server
	url       string
	stacks    []*stack
	// reservations has the stack of each reserve call, for whoever waits for one.
	reservations chan string

	mu      sync.Mutex
	record  *record
	scripts map[string]*script // by job
}

func newRun(t *testing.T) *run {
	if testing.Short() {
		t.Skip("this test needs a cluster")
	}
	r := &run{
		T: t, ctx: t.Context(), random: rand.New(rand.NewPCG(*seed, 0)),
		buildkite:    standintest.New(standin.Options{Clock: standintest.SkewedClock{Ahead: clockSkew()}}),
		reservations: make(chan string), record: newRecord(), scripts: map[string]*script{},
	}
	var err error
	r.cluster, err = sandbox.Current()
	r.must(err)
	r.cluster.Config.ContentType = runtime.ContentTypeProtobuf
	r.k8s, err = kubernetes.NewForConfig(r.cluster.Config)
	r.must(err)

	server := httptest.NewServer(r.buildkite)
	r.url = server.URL
	t.Cleanup(server.Close)
	t.Cleanup(r.background.Wait)

	r.pool, err = simnode.Start(r.ctx, r.k8s, simnode.Options{Pool: "chaos-" + utilrand.String(5), Nodes: 4, Prepare: r.prepare, Hold: r.work})
	r.must(err)
	t.Cleanup(func() { r.must(r.pool.Stop(context.WithoutCancel(r.ctx))) })

	jobs := r.newHistory(func(c change) { r.note(func(rec *record) { rec.changes = append(rec.changes, c) }) })
	jobs.emitHold = func(h hold) { r.note(func(rec *record) { rec.holds = append(rec.holds, h) }) }
	r.background.Go(func() { jobs.follow(r.ctx) })
	r.background.Go(func() { r.provision(r.ctx) })
	return r
}

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// note gives f the record to itself.
func (r *run) note(f func(*record)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(r.record)
}

// await reports whether a condition came true in time.
func (r *run) await(condition func() bool) bool {
	holds := func(context.Context) (bool, error) { return condition(), nil }
	return wait.PollUntilContextTimeout(r.ctx, pollInterval, patience, true, holds) == nil
}

func (r *run) eventually(what string, condition func() bool) {
	r.Helper()
	if !r.await(condition) {
		r.Fatalf("waiting until %s: timed out", what)
	}
}

// pause stands for the time that a simulated thing takes.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (r *run) countJobs(match func(standin.Job) bool) (n int) {
	for _, job := range r.buildkite.Jobs() {
		if match(job) {
			n++
		}
	}
	return n
}

func isWaiting(job standin.Job) bool { return job.State == standin.Scheduled }

func isUnfinished(job standin.Job) bool { return !job.Over() }

// conclude waits for the run to come to rest, and completes its record. What
// does not come to rest is for the rules to report.
func (r *run) conclude() *record {
	r.await(func() bool { return r.countJobs(isUnfinished) == 0 })
	var leftovers, owned, claims []string
	r.await(func() bool {
		leftovers, owned, claims = r.leftovers()
		return len(leftovers)+len(owned)+len(claims) == 0
	})
	r.await(r.historyIsComplete)
	for _, s := range r.stacks {
		s.stop()
	}
	r.buildkite.SetFault(nil)

	r.mu.Lock()
	defer r.mu.Unlock()
	final := r.record
	r.record = newRecord() // for whatever is still in the background
	final.jobs = withoutSkew(r.buildkite.Jobs())
	final.leftovers, final.ownedLeftovers, final.leftoverClaims = leftovers, owned, claims
	return final
}

// historyIsComplete reports whether the end of every Job on record is too.
func (r *run) historyIsComplete() (complete bool) {
	r.note(func(rec *record) { complete = 2*rec.createdJobs("") == len(rec.changes) })
	return complete
}

// createdJobs counts one process's Jobs or, given none, everyone's.
func (r *record) createdJobs(writer string) (n int) {
	for _, c := range r.changes {
		if !c.ended && (writer == "" || c.writer == writer) {
			n++
		}
	}
	return n
}

func (r *record) claims() (n int) {
	for _, c := range r.changes {
		if !c.ended && c.warm {
			n++
		}
	}
	return n
}

func (r *record) learnedClaims() (n int) {
	for _, c := range r.changes {
		if !c.ended && c.learned {
			n++
		}
	}
	return n
}

// mayBeLeft are the kinds of object that a controller could leave behind.
var mayBeLeft = []schema.GroupVersionResource{
	{Group: "batch", Version: "v1", Resource: "jobs"},
	{Version: "v1", Resource: "pods"},
	{Version: "v1", Resource: "secrets"},
	{Version: "v1", Resource: "configmaps"},
	{Version: "v1", Resource: "services"},
	{Version: "v1", Resource: "persistentvolumeclaims"},
	{Group: "apps", Version: "v1", Resource: "deployments"},
	{Group: "apps", Version: "v1", Resource: "replicasets"},
}

func (r *run) leftovers() (others, owned, claims []string) {
	client, err := metadata.NewForConfig(r.cluster.Config)
	r.must(err)
	for _, s := range r.stacks {
		for _, kind := range mayBeLeft {
			list, err := client.Resource(kind).Namespace(s.namespace).List(r.ctx, metav1.ListOptions{})
			r.must(err)
			for _, object := range list.Items {
				name := fmt.Sprintf("%s/%s (created %v, deleted %v, finalizers %q)",
					kind.Resource, object.Name, object.CreationTimestamp, object.DeletionTimestamp, object.Finalizers)
				switch {
				case kubejob.CachePoolOf(object.Name) != "":
					claims = append(claims, name)
				case isOwned(object.Labels):
					owned = append(owned, name)
				case object.Name != tokenSecret && object.Name != "kube-root-ca.crt":
					others = append(others, name)
				}
			}
		}
	}
	return others, owned, claims
}

func isOwned(set labels.Set) bool {
	return !set.Has(kubejob.UUIDLabel) && (set.Has(kubejob.OwnedByLabel) || set.Has(kubejob.GangLabel))
}

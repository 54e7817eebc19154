package chaos

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

const (
	tokenSecret = "buildkite-agent-token"
	// writerAnnotation names the process that created a Job.
	writerAnnotation = "chaos.example.com/writer"
	// reservation is how long a stack reserves a job for.
	reservation = 8 * time.Second
)

// config is the value of a config file.
type config map[string]any

// stack is one installation of Slipway, with a namespace of its own.
type stack struct {
	run       *run
	name      string
	namespace string
	limits    limits

	ctx         context.Context
	cancel      context.CancelFunc
	replicas    sync.WaitGroup
	hasNoBudget atomic.Bool

	mu        sync.Mutex
	processes []*process // every one that was started
}

// addStack installs a stack with no replicas. Its name must have no hyphen.
func (r *run) addStack(name string, l limits) *stack {
	meta := metav1.ObjectMeta{GenerateName: name + "-"}
	namespace, err := r.k8s.CoreV1().Namespaces().Create(r.ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	r.must(err)
	_, err = r.k8s.CoreV1().Secrets(namespace.Name).Create(r.ctx, &corev1.Secret{
		Name:       tokenSecret,
		StringData: map[string]string{"BUILDKITE_AGENT_TOKEN": standin.DefaultAgentToken},
	}, metav1.CreateOptions{})
	r.must(err)
	r.eventually("the namespace has its service account", func() bool {
		_, err := r.k8s.CoreV1().ServiceAccounts(namespace.Name).Get(r.ctx, "default", metav1.GetOptions{})
		return err == nil
	})

	s := &stack{run: r, name: name, namespace: namespace.Name, limits: l}
	s.ctx, s.cancel = context.WithCancel(r.ctx)
	r.Cleanup(s.stop)
	r.stacks = append(r.stacks, s)
	r.note(func(rec *record) { rec.limits[name] = l })
	return s
}

func (s *stack) stop() {
	s.cancel()
	s.replicas.Wait()
}

// config shortens the timers, so that leases and reservations lapse during faults.
func (s *stack) config(writer string) config {
	var placement corev1.PodSpec
	s.run.pool.Place(&placement)
	return config{
		"id":               s.name,
		"namespace":        s.namespace,
		"job-prefix":       s.name + "-",
		"agent-config":     config{"endpoint": s.run.url + "/v3"},
		"graphql-endpoint": s.run.url + "/graphql",
		"default-metadata": config{"annotations": config{writerAnnotation: writer}},
		"pod-spec-patch":   config{"nodeSelector": placement.NodeSelector, "tolerations": placement.Tolerations},

		"max-in-flight":            s.limits.maxInFlight,
		"max-attempts":             s.limits.maxAttempts,
		"job-creation-concurrency": s.limits.creationConcurrency,

		"tenants":                     s.limits.tenants.config(),
		"resource-classes":            resourceClasses(),
		"default-resource-class-name": className(1), // which warm pods have

		"caches":   cachesConfig,
		"max-hold": "1m",

		"gangs":             true,
		"gang-timeout":      "90s", // longer than a killed leader's half-made group keeps some members from the rest
		"allowed-resources": []string{"ConfigMap", "Service", "Deployment"},

		"leader-election-lease-duration":   "5s",
		"reservation-expiry-seconds":       int(reservation.Seconds()),
		"http-timeout":                     (reservation * 3 / 2).String(),
		"job-cancel-checker-poll-interval": "1s",
		"job-ttl":                          "2s",

		// The Job of a member that queued again stays for these two together.
		"shared-queue-give-back-after": "2s",
		"shared-queue-fail-after":      "8s",
	}
}

// leader waits until one process leads, and any that it replaced has exited.
func (s *stack) leader() *process {
	var elected []*process
	s.run.eventually("stack "+s.name+" has one leader", func() bool { elected = s.elected(); return len(elected) == 1 })
	return elected[0]
}

// elected lists the running processes that have begun to lead. Each does so at most once.
func (s *stack) elected() (found []*process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.processes {
		if p.isRunning() && bytes.Contains(p.log(), []byte("msg=Started")) {
			found = append(found, p)
		}
	}
	return found
}

func (s *stack) newProcess() *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := newProcess(fmt.Sprint(s.namespace, "-", len(s.processes)), s.run.cluster.LogDir)
	s.processes = append(s.processes, p)
	return p
}

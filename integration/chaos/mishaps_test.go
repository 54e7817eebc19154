package chaos

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"
	"uuid"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/uuidv5"
)

// stage is how far a job has come.
type stage int

const (
	queued   stage = iota
	onTheWay       // its pod has a node
	working        // its agent has it
)

// A mishap befalls one job. It is aimed at a stage, and can land just after it.
type mishap struct {
	percent int
	stage   stage
	// times is how many of the job's pods it befalls.
	times  int32
	strike func(r *run, job string, pod *corev1.Pod)
}

var mishaps = []mishap{
	{3, queued, 1, cancel},
	{2, onTheWay, 1, cancel},
	{2, working, 1, cancel},
	{6, onTheWay, 1, deletePod},
	{3, onTheWay, 10, deletePod},
	{2, working, 1, deletePod},
}

func cancel(r *run, job string, _ *corev1.Pod) {
	r.note(func(rec *record) { rec.cancelled.Insert(job) })
	r.buildkite.Cancel(job)
}

func deletePod(r *run, job string, pod *corev1.Pod) {
	r.note(func(rec *record) { rec.deletedPods[pod.Name] = job })
	r.await(func() bool {
		err := r.k8s.CoreV1().Pods(pod.Namespace).Delete(r.ctx, pod.Name, metav1.DeleteOptions{})
		return err == nil || apierrors.IsNotFound(err)
	})
}

// script is what the seed has in store for one job.
type script struct {
	pipeline   string
	cores      int // 0 for the default class
	lengths    map[stage]time.Duration
	mishap     mishap
	exitStatus int
	// aim is when the mishap strikes, as a share of its stage.
	aim     float64
	strikes atomic.Int32
}

func (r *run) newScript() *script {
	upTo := func(d time.Duration) time.Duration { return d/4 + time.Duration(r.random.Int64N(int64(d-d/4))) }
	s := &script{
		pipeline: pipelines[r.random.IntN(len(pipelines))],
		cores:    jobCores[r.random.IntN(len(jobCores))],
		lengths:  map[stage]time.Duration{queued: upTo(10 * time.Second), onTheWay: upTo(time.Second), working: upTo(time.Second)},
		aim:      1.1 * r.random.Float64(),
	}
	roll := r.random.IntN(100)
	for _, m := range mishaps {
		roll -= m.percent
		if roll < 0 {
			s.mishap = m
			break
		}
	}
	return s
}

// queueJob adds a job with a script, and returns its UUID.
func (r *run) queueJob(s *script, spec standin.JobSpec) string {
	spec.Command, spec.Pipeline = "true", s.pipeline
	if s.cores > 0 {
		spec.Tags = []string{"resource_class=" + className(s.cores)}
	}
	r.note(func(*record) {
		spec.UUID = uuidv5.New(uuid.Nil(), fmt.Sprint(*seed, len(r.scripts))).String()
		r.scripts[spec.UUID] = s
		if spec.ParallelCount == 0 { // a gang has to share its build
			spec.BuildNumber = len(r.scripts)
		}
	})
	r.enter(queued, r.buildkite.AddJob(spec), nil)
	return spec.UUID
}

// enter sets off the mishap of a stage, if there is one, and returns how long the stage lasts.
func (r *run) enter(stage stage, job string, pod *corev1.Pod) time.Duration {
	r.mu.Lock()
	s := r.scripts[job]
	r.mu.Unlock()
	if s.mishap.stage == stage && s.strikes.Add(1) <= s.mishap.times {
		r.background.Go(func() {
			pause(r.ctx, time.Duration(s.aim*float64(s.lengths[stage])))
			s.mishap.strike(r, job, pod)
		})
	}
	return s.lengths[stage]
}

// deletedWarmPercent of warm pods are deleted soon after they start: parked, or just claimed.
const deletedWarmPercent = 15

func (r *run) prepare(ctx context.Context, pod *corev1.Pod) {
	owner := metav1.GetControllerOf(pod)
	if owner.Kind != "Job" {
		return // it is a step's Deployment's
	}
	r.note(func(rec *record) { rec.owners[pod.Name] = owner.UID })
	if kubejob.UUID(pod) == "" {
		if roll := crc32.ChecksumIEEE([]byte(pod.Name)); roll%100 < deletedWarmPercent {
			r.background.Go(func() {
				pause(r.ctx, time.Duration(roll/100%1000)*time.Millisecond)
				deletePod(r, "", pod)
			})
		}
		return
	}
	r.noteMount(pod)
	defer r.noteMount(pod)
	pause(ctx, r.enter(onTheWay, kubejob.UUID(pod), pod))
	r.note(func(rec *record) {
		if _, ran := rec.ranAt[owner.UID]; !ran && ctx.Err() == nil {
			rec.ranAt[owner.UID] = time.Now()
		}
	})
}

func (r *run) work(ctx context.Context, pod *corev1.Pod) (exitStatus int) {
	defer r.noteMount(pod)
	pause(ctx, r.enter(working, kubejob.UUID(pod), pod))
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.scripts[kubejob.UUID(pod)].exitStatus
}

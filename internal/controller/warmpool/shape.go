package warmpool

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

// refillBackoff spaces out the pods of a shape whose last ones failed.
var refillBackoff = rest.Backoff(time.Second, time.Minute)

// parked is one warm pod that has no job.
type parked struct {
	kubejob.Observed
	readiness lifecycle.Readiness
	obstacle  *cause.Cause
}

// startup is how long a ready pod took to get so. Kubernetes gives whole seconds, so it is at least half of one.
func (w parked) startup() time.Duration {
	took := time.Second / 2
	for _, c := range w.Pod.Status.ContainerStatuses {
		if running := c.State.Running; running != nil {
			took = max(took, running.StartedAt.Sub(w.Job.CreationTimestamp.Time))
		}
	}
	return took
}

// hasRestartedSidecar reports whether a sidecar exited after the pod had started. It may have left state that a new pod would not have.
func (w parked) hasRestartedSidecar() bool {
	return slices.ContainsFunc(w.Pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
		exit := s.LastTerminationState.Terminated
		return exit != nil && !exit.FinishedAt.Time.Before(w.Job.CreationTimestamp.Add(w.startup()))
	})
}

// Why a parked pod is removed unused.
const (
	outdated   = "outdated" // the config no longer has its shape
	aged       = "aged"
	idle       = "idle"
	surplus    = "surplus"
	failed     = "failed"
	gaveWay    = "gave-way"
	spoiled    = "spoiled"    // a claim was begun on it and not made
	stale      = "stale"      // a new pod would get another image, object or volume
	unverified = "unverified" // the API server or a registry did not say whether it is stale
)

const (
	// A shape gets new pods once it has had no job for quietTime, since making them would slow those that are starting.
	// One that is never quiet gets them when it has been short for mostPatience.
	quietTime, mostPatience = 4 * time.Second, 10 * time.Second
)

// shapePool is an entry of warm-pods, or a learned shape. Its pool's lock guards what changes.
type shapePool struct {
	api.WarmPods
	// example is nil for a learned shape, and cache for one whose pods have no volume.
	example *api.Job
	cache   *cachevolume.Wish

	// images and learnedFrom are those of a learned shape's last job.
	images      []render.TaggedImage
	learnedFrom kubejob.LearnedFrom
	// podInputs are the objects that its latest pod refers to, including those that admission added.
	podInputs []objectKey

	// shape is zero until the example has been rendered.
	shape   render.Shape
	lastJob time.Time
	// quietAt is when its last job has had time to start.
	quietAt time.Time
	// shortSince is zero while it has all its pods.
	shortSince time.Time
	// has counts its pods, with those that the cache has yet to show.
	has int
	// requests are those of its latest pod, with all that Kubernetes has added, or nil.
	requests demand.Resources
	// startup is how long its latest pod took to get ready, or 0.
	startup time.Duration
	// gaveWayTo is the Job, if any, for whose sake no pod is made.
	gaveWayTo types.UID

	backoff   wait.Backoff
	refillAt  time.Time
	complaint string // the last that was logged
}

func newShapePool(entry api.WarmPods, example *api.Job, now time.Time) *shapePool {
	entry.Name, entry.MaxAge = nameOf(entry), cmp.Or(entry.MaxAge, time.Hour)
	return &shapePool{WarmPods: entry, example: example, lastJob: now}
}

func (s *shapePool) isLearned() bool { return s.example == nil }

// key tells it from every other.
func (s *shapePool) key() string {
	if s.isLearned() {
		return s.shape.Digest
	}
	return s.Name
}

func (s *shapePool) owns(w parked) bool {
	return w.Pool == s.Name && (!s.isLearned() || w.Shape == s.shape.Digest)
}

func (s *shapePool) serves(c Claimant) bool {
	return c.Obstacle == "" && s.shape.Digest == c.Shape.Digest && s.servesQueue(c.queue())
}

func (s *shapePool) servesQueue(queue string) bool {
	return s.isLearned() || s.example.Queue == "" || s.example.Queue == queue
}

// noteJob leaves time to make pods before the shape is idle again.
func (s *shapePool) noteJob(now time.Time) {
	s.lastJob, s.quietAt = now, now.Add(min(quietTime, cmp.Or(s.IdleAfter/4, quietTime)))
}

func (s *shapePool) isIdle(now time.Time) bool {
	return s.IdleAfter > 0 && now.Sub(s.lastJob) >= s.IdleAfter
}

// lifeOf is up to a tenth short of the maximum age, so that pods made together do not all go together.
func (s *shapePool) lifeOf(w parked) time.Duration {
	return s.MaxAge - s.MaxAge/1000*time.Duration(crc32.ChecksumIEEE([]byte(w.Job.UID))%100)
}

// flaw is why one of the shape's pods must not be handed out even when ready, or "".
func (s *shapePool) flaw(w parked, now time.Time) string {
	switch {
	case s.shape.Digest != "" && w.Shape != s.shape.Digest:
		return outdated
	case now.Sub(w.Job.CreationTimestamp.Time) >= s.lifeOf(w):
		return aged
	case w.readiness == lifecycle.Never:
		return failed
	}
	return ""
}

// removal is a parked pod that has to go.
type removal struct {
	parked
	reason string
}

func (r removal) wasNeverUsable() bool {
	return r.reason == failed || (r.reason == aged && r.readiness != lifecycle.Ready)
}

// sift splits the shape's pods, best first, into those to keep and those to remove.
func (s *shapePool) sift(pods []parked, now time.Time) (kept []parked, removals []removal) {
	for _, w := range pods {
		switch flaw := s.flaw(w, now); {
		case flaw != "":
			removals = append(removals, removal{w, flaw})
		case s.isIdle(now):
			removals = append(removals, removal{w, idle})
		case len(kept) >= s.Count:
			removals = append(removals, removal{w, surplus})
		default:
			kept = append(kept, w)
		}
	}
	return kept, removals
}

// lacking is how many pods to make now, beside those that it has.
func (s *shapePool) lacking(has int, now time.Time) int {
	if has >= s.Count || !s.shape.CanPark() || s.isIdle(now) || s.gaveWayTo != "" || now.Before(s.refillAt) {
		s.shortSince = time.Time{}
		return 0
	}
	s.shortSince = cmp.Or(s.shortSince, now)
	if now.Before(s.quietAt) && now.Sub(s.shortSince) < mostPatience {
		return 0
	}
	return s.Count - has
}

func (s *shapePool) backOff(now time.Time) {
	if now.Sub(s.refillAt) > refillBackoff.Cap { // the last failure is long past
		s.backoff = refillBackoff
	}
	s.refillAt = now.Add(s.backoff.Step())
}

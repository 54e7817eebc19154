// Package forecast predicts which shapes of pod jobs will want in the next minute or so. It does no I/O.
//
// It replays the past. A job that comes late in its build is foreseen by the jobs before it, from what followed those in the
// pipeline's earlier builds. Any other job is expected as often as it came in the last 50 minutes. The share of the
// replays in which a shape has 3 jobs or more is the chance that its third pod will be used.
package forecast

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// replays is how many versions of the near future are made. Each starts from another of the last minutes.
	replays = 50
	// memory is under an hour, so that an hourly build keeps no pod parked through the night.
	memory = replays * time.Minute
	// recalledFor is how long an earlier leader's pods are trusted to be wanted.
	recalledFor = 10 * time.Minute
	// mostPods bounds those of one shape.
	mostPods = 1000
	// overdueGaps is exceeded by 5% of the gaps of a shape that comes at random.
	overdueGaps = 3
	// gapWeight is the weight of the latest gap in a sighting's meanGap.
	gapWeight = 0.25
)

// Arrival is a job that has come.
type Arrival struct {
	At              time.Time
	Shape           string
	Pipeline, Build string
}

// Forecast is not safe for concurrent use.
type Forecast struct {
	// Lead is how long it takes to get a pod ready.
	Lead time.Duration

	// unforeseen counts, by minute and shape, the jobs that came too early in their builds to be foreseen.
	unforeseen map[int64]map[string]int
	sightings  map[string]sighting
	builds     builds
	// sightingCount counts the arrivals that were the first of their shape in a build. Unlike time, it stops while the cluster is idle.
	sightingCount int
	// predicted has the shapes that open builds were expected to need at the last call of Chances.
	predicted []string
}

// sighting is when a shape last came, and when it last did in another build than that.
type sighting struct {
	build      string
	at, before time.Time
	// index is the sightingCount at its last build. meanGap is the moving average of that count's increase between its builds, or 0.
	index   int
	meanGap float64
}

// New returns a forecast that expects nothing.
func New(lead time.Duration) *Forecast {
	return &Forecast{Lead: lead, unforeseen: map[int64]map[string]int{}, sightings: map[string]sighting{}, builds: newBuilds()}
}

// Add learns from a job.
func (f *Forecast) Add(a Arrival) {
	last, isKnown := f.sightings[a.Shape]
	if last.build != a.Build {
		f.sightingCount++
		if gap := float64(f.sightingCount - last.index); isKnown {
			last.meanGap = gapWeight*gap + (1-gapWeight)*cmp.Or(last.meanGap, gap)
		}
		last.before, last.index = last.at, f.sightingCount
	}
	last.build, last.at = a.Build, a.At
	f.sightings[a.Shape] = last

	if offset := f.builds.add(a); offset < f.Lead || !f.builds.knows(a.Pipeline) {
		f.countUnforeseen(a.Shape, 1, a.At)
	}
}

// IsOverdue reports whether other shapes have kept coming for overdueGaps of this one's usual gaps, and no open build predicts it.
// Call Chances first.
func (f *Forecast) IsOverdue(shape string) bool {
	last := f.sightings[shape]
	usualGap := cmp.Or(last.meanGap, float64(len(f.sightings)))
	gapIfNext := float64(f.sightingCount + 1 - last.index)
	return gapIfNext >= overdueGaps*usualGap && !slices.Contains(f.predicted, shape)
}

// Recall expects a batch for pods that an earlier leader has parked, whose reasons are lost.
func (f *Forecast) Recall(shape string, pods int, now time.Time) {
	at := now.Add(recalledFor - memory)
	f.sightings[shape] = sighting{at: at, before: at, index: f.sightingCount}
	f.countUnforeseen(shape, pods, at)
}

func minuteOf(t time.Time) int64 { return t.Unix() / int64(time.Minute/time.Second) }

func (f *Forecast) countUnforeseen(shape string, jobs int, at time.Time) {
	minute := minuteOf(at)
	if f.unforeseen[minute] == nil {
		f.unforeseen[minute] = map[string]int{}
	}
	f.unforeseen[minute][shape] += jobs
}

// demand has the jobs of each shape in each replay.
type demand map[string]*[replays]int

func (d demand) add(shape string, replay, jobs int) {
	if d[shape] == nil {
		d[shape] = new([replays]int)
	}
	d[shape][replay] += jobs
}

// Chances returns, for each shape that is expected, the chance that its first pod will be used soon, that its second will, and so on.
func (f *Forecast) Chances(now time.Time) map[string][]float64 {
	f.forget(now)
	// A pod has to be ordered a lead before its job. The rest is room for a build to be faster than those before it.
	horizon := f.Lead + slack
	expected := demand{}
	f.builds.replay(expected, now, horizon)
	f.predicted = slices.Collect(maps.Keys(expected))
	f.replayMinutes(expected, now, horizon)

	chances := map[string][]float64{}
	for shape, jobs := range expected {
		chances[shape] = make([]float64, min(slices.Max(jobs[:]), mostPods))
		for _, n := range jobs {
			for pod := range min(n, mostPods) {
				chances[shape][pod] += 1.0 / replays
			}
		}
	}
	return chances
}

func (f *Forecast) replayMinutes(expected demand, now time.Time, horizon time.Duration) {
	span := max(int(horizon.Round(time.Minute)/time.Minute), 1)
	for replay := range replays {
		for minute := range span {
			for shape, jobs := range f.unforeseen[minuteOf(now)-int64(replay+minute)] {
				if isRegular := now.Sub(f.sightings[shape].before) < memory; isRegular {
					expected.add(shape, replay, jobs)
				}
			}
		}
	}
}

func (f *Forecast) forget(now time.Time) {
	maps.DeleteFunc(f.unforeseen, func(minute int64, _ map[string]int) bool { return minute <= minuteOf(now)-replays })
	maps.DeleteFunc(f.sightings, func(_ string, s sighting) bool { return now.Sub(s.at) >= memory })
	f.builds.closeQuiet(now)
}

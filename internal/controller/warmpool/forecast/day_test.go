package forecast

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// The synthetic day's terms.
const (
	shapeCount, pipelineCount = 200, 150
	coldStart                 = 30 * time.Second
	// tick is how often the pool is planned, and also stands for its pause before a refill.
	tick = 5 * time.Second
)

// synthJob is a job of a synthetic build. The jobs of a stage come together, when the last of the stage before has ended.
type synthJob struct {
	shape int
	runs  time.Duration
}

type synthBuild struct {
	name, pipeline string
	due            time.Time
	stages         [][]synthJob
}

type day struct {
	cores  []float64 // by shape
	builds []synthBuild
	end    time.Time
}

// zipf picks from n with a chance of 1/rank.
func zipf(r *rand.Rand, n int) int { return int(math.Pow(float64(n+1), r.Float64())) - 1 }

func varied(r *rand.Rand, median time.Duration, sigma float64) time.Duration {
	return time.Duration(float64(median) * math.Exp(r.NormFloat64()*sigma))
}

// newPipeline has an upload, and then 2 to 4 stages of 1 or 2 steps. A third of those have 2 to 10 parallel jobs.
func newPipeline(r *rand.Rand) (stages [][]synthJob) {
	stages = [][]synthJob{{{shape: 0, runs: 10 * time.Second}}}
	for range 2 + r.IntN(3) {
		var stage []synthJob
		for range 1 + r.IntN(2) {
			step, jobs := synthJob{zipf(r, shapeCount), varied(r, 4*time.Minute, 0.7)}, 1
			if r.IntN(3) == 0 {
				jobs = 2 + r.IntN(9)
			}
			stage = append(stage, slices.Repeat([]synthJob{step}, jobs)...)
		}
		stages = append(stages, stage)
	}
	return stages
}

// newDay has its builds around 13:00, and none at night. A job's time varies by 15%, and one stage in 20 fails its build.
func newDay(seed uint64, builds int) day {
	r, midnight := rand.New(rand.NewPCG(seed, 0)), start.Truncate(24*time.Hour)
	d := day{end: midnight.Add(24 * time.Hour)}
	for range shapeCount {
		d.cores = append(d.cores, float64(int(1)<<r.IntN(3)))
	}
	var pipelines [][][]synthJob
	for range pipelineCount {
		pipelines = append(pipelines, newPipeline(r))
	}
	for i := range builds {
		pipeline, hour := zipf(r, pipelineCount), 6+7*(r.Float64()+r.Float64())
		b := synthBuild{name: fmt.Sprint(i), pipeline: fmt.Sprint(pipeline), due: midnight.Add(time.Duration(hour * float64(time.Hour)))}
		for _, stage := range pipelines[pipeline] {
			stage = slices.Clone(stage)
			for j := range stage {
				stage[j].runs = varied(r, stage[j].runs, 0.15)
			}
			b.stages = append(b.stages, stage)
			if r.IntN(20) == 0 {
				break
			}
		}
		d.builds = append(d.builds, b)
	}
	return d
}

// policy says how many pods each shape should have.
type policy interface {
	add(Arrival)
	counts(now time.Time, parked map[string][]time.Time) map[string]int
}

type outcome struct {
	jobs, warm       int
	coreSeconds      float64
	parkedAtMidnight int
	arrivalsOfAShape map[string][]time.Time
}

func (o outcome) warmShare() float64 { return float64(o.warm) / float64(o.jobs) }

func (d day) sizeOf(shape string) Size {
	var index int
	_, _ = fmt.Sscan(shape, &index) // the names are numbers
	return Size{Pods: 1, Cores: d.cores[index]}
}

// live runs the day. Every pod is paid for from when it is ordered, whether or not it is ever used.
func (d day) live(p policy) outcome {
	o := outcome{arrivalsOfAShape: map[string][]time.Time{}}
	builds, parked := slices.Clone(d.builds), map[string][]time.Time{} // when each pod was ordered
	for now := d.end.Add(-24 * time.Hour); now.Before(d.end); now = now.Add(tick) {
		wanted := p.counts(now, parked)
		for shape, pods := range parked {
			for _, orderedAt := range pods[min(wanted[shape], len(pods)):] {
				o.coreSeconds += now.Sub(orderedAt).Seconds() * d.sizeOf(shape).Cores
			}
			parked[shape] = pods[:min(wanted[shape], len(pods))]
		}
		for shape, count := range wanted {
			parked[shape] = append(parked[shape], slices.Repeat([]time.Time{now}, count-len(parked[shape]))...)
		}
		for i := range builds {
			if b := &builds[i]; len(b.stages) > 0 && !b.due.After(now) {
				d.startStage(b, now, p, parked, &o)
			}
		}
	}
	for _, pods := range parked {
		o.parkedAtMidnight += len(pods)
	}
	return o
}

func (d day) startStage(b *synthBuild, now time.Time, p policy, parked map[string][]time.Time, o *outcome) {
	for _, job := range b.stages[0] {
		shape, orderedAt, ends := fmt.Sprint(job.shape), now, now.Add(coldStart+job.runs)
		if pods := parked[shape]; len(pods) > 0 && now.Sub(pods[0]) >= coldStart {
			orderedAt, ends, parked[shape] = pods[0], now.Add(job.runs), pods[1:]
			o.warm++
		}
		o.jobs++
		o.coreSeconds += ends.Sub(orderedAt).Seconds() * d.cores[job.shape]
		o.arrivalsOfAShape[shape] = append(o.arrivalsOfAShape[shape], now)
		p.add(Arrival{At: now, Shape: shape, Pipeline: b.pipeline, Build: b.name})
		b.due = slices.MaxFunc([]time.Time{b.due, ends}, time.Time.Compare)
	}
	b.stages = b.stages[1:]
}

type learned struct {
	*Forecast
	day    day
	budget Size
}

func (d day) learning(cores float64) learned {
	budget := Unlimited
	budget.Cores = cores
	return learned{New(coldStart + tick), d, budget}
}

func (l learned) add(a Arrival) { l.Add(a) }

func (l learned) counts(now time.Time, parked map[string][]time.Time) map[string]int {
	var candidates []Candidate
	for shape, chances := range l.Chances(now) {
		candidates = append(candidates, Candidate{shape, chances, coldStart, l.day.sizeOf(shape), len(parked[shape]), l.IsOverdue(shape)})
	}
	return Choose(candidates, l.budget)
}

// listed is a fixed list, each of whose entries has an idle-after.
type listed struct {
	pods    map[string]int
	lastJob map[string]time.Time
}

// bestList knows the whole day beforehand: how many jobs each pod of each shape would get.
func (d day) bestList(cold outcome, cores float64) listed {
	var candidates []Candidate
	for shape, arrivals := range cold.arrivalsOfAShape {
		var readyAt []time.Time
		var jobs []float64
		for _, at := range arrivals {
			pod := slices.IndexFunc(readyAt, func(ready time.Time) bool { return !ready.After(at) })
			if pod < 0 {
				pod, readyAt, jobs = len(jobs), append(readyAt, at), append(jobs, 0)
			}
			readyAt[pod] = at.Add(coldStart + tick)
			jobs[pod]++
		}
		candidates = append(candidates, Candidate{Shape: shape, Chances: jobs, Saves: coldStart, Size: d.sizeOf(shape)})
	}
	return listed{fill(candidates, d.learning(cores).budget, 0), map[string]time.Time{}}
}

func (l listed) add(a Arrival) {
	if l.pods[a.Shape] > 0 {
		l.lastJob[a.Shape] = a.At
	}
}

func (l listed) counts(now time.Time, _ map[string][]time.Time) map[string]int {
	counts := map[string]int{}
	for shape, at := range l.lastJob {
		if now.Sub(at) < memory {
			counts[shape] = l.pods[shape]
		}
	}
	return counts
}

func TestLearningStartsMoreJobsWarmThanTheBestListAndIsEmptyAtNight(t *testing.T) {
	const cores = 32
	d := newDay(1, 500)
	fixed, learnt := d.live(d.bestList(d.live(listed{}), cores)), d.live(d.learning(cores))
	if learnt.warmShare() <= fixed.warmShare() || learnt.parkedAtMidnight > 0 {
		t.Errorf("%.2f of jobs start warm, and %.2f with a list; %d pods are left",
			learnt.warmShare(), fixed.warmShare(), learnt.parkedAtMidnight)
	}
}

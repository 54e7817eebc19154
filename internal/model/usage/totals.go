package usage

import (
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// Totals add up runs. They are stored, so their keys never change.
type Totals struct {
	Jobs    int     `json:"jobs,omitempty"`
	Seconds Rounded `json:"seconds,omitempty"`
	// Warm of the jobs had a warm pod, which spared them SavedSeconds.
	Warm         int     `json:"warm,omitempty"`
	SavedSeconds Rounded `json:"savedSeconds,omitempty"`
	// CPU is in core-seconds, and Memory in byte-seconds.
	CPU    Amount `json:"cpu,omitzero"`
	Memory Amount `json:"memory,omitzero"`
	// Others are the requests of every other resource, times seconds.
	Others map[corev1.ResourceName]Rounded `json:"others,omitempty"`
}

// Amount is one resource over time.
type Amount struct {
	Requested Rounded `json:"requested,omitempty"`
	// Measured is the part of Requested whose use is known, and so is what Used compares with.
	Measured Rounded `json:"measured,omitempty"`
	Used     Rounded `json:"used,omitempty"`
	// Excess is the part of Used that was beyond a run's requests.
	Excess Rounded `json:"excess,omitempty"`
}

// Rounded is written with few digits, which halves the size of the history.
type Rounded float64

// Float has just those digits.
func (r Rounded) Float() float64 { return significant(float64(r)) }

// MarshalJSON implements [json.Marshaler].
func (r Rounded) MarshalJSON() ([]byte, error) { return json.Marshal(r.Float()) }

func significant(value float64) float64 {
	const digits = 4
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64) // it was just formatted
	return rounded
}

// Totals are those of the one run.
func (r Run) Totals() Totals {
	t := Totals{Seconds: Rounded(r.Seconds)}
	if r.IsJob {
		t.Jobs = 1
	}
	if r.IsJob && r.Saved > 0 {
		t.Warm, t.SavedSeconds = 1, Rounded(r.Saved.Seconds())
	}
	for name, amount := range r.Requests {
		overTime := Rounded(demand.Quantity(name, amount).AsFloat64Slow() * r.Seconds)
		switch name {
		case corev1.ResourceCPU:
			t.CPU.Requested = overTime
		case corev1.ResourceMemory:
			t.Memory.Requested = overTime
		default:
			t.addOther(name, overTime)
		}
	}
	for _, c := range r.Containers {
		if c.CPUSeconds != nil {
			t.CPU.add(Amount{Measured: Rounded(c.Requests.CPU * r.Seconds), Used: Rounded(*c.CPUSeconds)})
		}
		if c.MeanMemory != nil {
			t.Memory.add(Amount{Measured: Rounded(c.Requests.Memory * r.Seconds), Used: Rounded(*c.MeanMemory * c.Seconds)})
		}
	}
	t.CPU.settle(r.IsFork)
	t.Memory.settle(r.IsFork)
	return t
}

// settle works out one run's excess. A fork's word cannot raise a tenant's bill.
func (a *Amount) settle(isFork bool) {
	if isFork {
		a.Used = min(a.Used, a.Requested)
	}
	a.Excess = max(a.Used-a.Requested, 0)
}

// Add adds other's.
func (t *Totals) Add(other Totals) {
	t.Jobs += other.Jobs
	t.Warm += other.Warm
	t.SavedSeconds += other.SavedSeconds
	t.Seconds += other.Seconds
	t.CPU.add(other.CPU)
	t.Memory.add(other.Memory)
	for name, amount := range other.Others {
		t.addOther(name, amount)
	}
}

func (t *Totals) addOther(name corev1.ResourceName, amount Rounded) {
	// A step can request any number of resources that do not exist, but its pod then gets no node.
	if amount == 0 {
		return
	}
	if t.Others == nil {
		t.Others = map[corev1.ResourceName]Rounded{}
	}
	t.Others[name] += amount
}

func (a *Amount) add(other Amount) {
	a.Requested += other.Requested
	a.Measured += other.Measured
	a.Used += other.Used
	a.Excess += other.Excess
}

// SecondsPerHour converts totals to the unit of prices.
const SecondsPerHour = 3600

// Cost charges each run for what it requested or what it used, whichever is more.
func (t Totals) Cost(prices corev1.ResourceList) (cost float64) {
	for name, price := range prices {
		amount := t.Others[name]
		switch name {
		case corev1.ResourceCPU:
			amount = t.CPU.Requested + t.CPU.Excess
		case corev1.ResourceMemory:
			amount = t.Memory.Requested + t.Memory.Excess
		}
		if demand.IsInBytes(name) {
			amount /= GiB
		}
		cost += float64(amount) / SecondsPerHour * price.AsApproximateFloat64()
	}
	return cost
}

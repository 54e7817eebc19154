package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

// Groupings are what a report can have a row for.
var Groupings = []string{"tenant", "pipeline", "step"}

// mostWastes is how many a report lists.
const mostWastes = 10

// usualPrices rank rows where the config has no prices. On the large clouds, a core costs about as much as 8 GiB.
var usualPrices = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("1")}

// Query says what to report.
type Query struct {
	// By is one of the [Groupings].
	By    string
	Since time.Duration
	// Filter is text that a tenant, a pipeline or a step must hold, in any case.
	Filter string
}

// Report is part of version 1 of the status API.
type Report struct {
	By string `json:"by"`
	// Since is the start of a day in UTC, since totals are kept by the day.
	Since time.Time `json:"since"`
	Total Row       `json:"total"`
	// Rows and Wastes have the costliest first.
	Rows   []Row   `json:"rows"`
	Wastes []Waste `json:"wastes"`
	// WarmStarts is nil if no pod was parked or claimed.
	WarmStarts *usage.WarmStarts `json:"warmStarts,omitempty"`
}

// Name says whose a row is. It has only the fields of its grouping.
type Name struct {
	Tenant   string `json:"tenant,omitempty"`
	Pipeline string `json:"pipeline,omitempty"`
	Step     string `json:"step,omitempty"`
}

// Row is the sum of some runs.
type Row struct {
	Name
	Jobs int `json:"jobs"`
	// Cost is nil unless the config has prices.
	Cost      *float64 `json:"cost"`
	CoreHours Use      `json:"coreHours"`
	GiBHours  Use      `json:"gibHours"`
}

// Use compares what was used with what was requested. Nil means unknown.
type Use struct {
	Requested float64  `json:"requested"`
	Used      *float64 `json:"used"`
	// Share is Used over the requests of just the containers that were measured.
	Share *float64 `json:"share"`
}

// Waste is what a step would have saved with smaller requests.
type Waste struct {
	usage.Step
	Cost      *float64 `json:"cost"`
	CoreHours float64  `json:"coreHours"`
	GiBHours  float64  `json:"gibHours"`
	// YAML is what to add to the step.
	YAML string `json:"yaml"`

	weight float64
}

// bill adds up days, each at the prices of its flavor.
type bill struct {
	usage.Totals
	// weight is the cost, or what stands for it where there are no prices.
	weight float64
}

// pricing has the prices of each flavor that has been met.
type pricing struct {
	config   *api.Config
	byFlavor map[string]corev1.ResourceList
}

func (p pricing) add(to *bill, totals usage.Totals, flavor string) {
	if p.byFlavor[flavor] == nil {
		p.byFlavor[flavor] = usualPrices
		if p.config.HasPrices() {
			p.byFlavor[flavor] = p.config.PricesOn(flavor)
		}
	}
	to.Add(totals)
	to.weight += totals.Cost(p.byFlavor[flavor])
}

func (p pricing) costOf(b *bill) *float64 {
	if !p.config.HasPrices() {
		return nil
	}
	return new(b.weight)
}

// Report prices the past as the config does now.
func (h *History) Report(cfg *api.Config, q Query, now time.Time) Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	report := Report{By: q.By, Since: now.Add(-q.Since).UTC().Truncate(day), Rows: []Row{}, Wastes: []Waste{}}
	prices, filter := pricing{cfg, map[string]corev1.ResourceList{}}, strings.ToLower(q.Filter)
	bills, total := map[Name]*bill{}, &bill{}
	var warm usage.WarmStarts
	for _, e := range h.steps {
		days := e.daysSince(report.Since, filter)
		for _, d := range days {
			name := e.nameBy(q.By, d.Tenant)
			bills[name] = cmp.Or(bills[name], &bill{})
			prices.add(bills[name], d.Totals, d.Flavor)
			prices.add(total, d.Totals, d.Flavor)
			if e.Pipeline == usage.WarmPods {
				warm.AddIdle(d.Totals, cfg.PricesOn(d.Flavor))
			}
		}
		if waste := e.waste(days, prices); waste.CoreHours+waste.GiBHours > 0 {
			report.Wastes = append(report.Wastes, waste)
		}
	}

	if total.Warm > 0 || warm != (usage.WarmStarts{}) {
		warm.Jobs, warm.Warm, warm.SavedSeconds = total.Jobs, total.Warm, float64(total.SavedSeconds)
		report.WarmStarts = &warm
	}
	report.Total = rowOf(Name{}, total, prices)
	for name, b := range bills {
		report.Rows = append(report.Rows, rowOf(name, b, prices))
	}
	slices.SortFunc(report.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(bills[b.Name].weight, bills[a.Name].weight),
			cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Pipeline, b.Pipeline), cmp.Compare(a.Step, b.Step))
	})
	slices.SortFunc(report.Wastes, func(a, b Waste) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.String(), b.String()))
	})
	report.Wastes = report.Wastes[:min(len(report.Wastes), mostWastes)]
	return report
}

func (e *entry) daysSince(since time.Time, filter string) (days []dayTotals) {
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), filter) }
	isKept := holds(e.Pipeline) || holds(e.Name)
	for _, d := range e.Days {
		if !d.Day.Before(since) && (isKept || holds(d.Tenant)) {
			days = append(days, d)
		}
	}
	return days
}

func (e *entry) nameBy(grouping, tenant string) Name {
	switch grouping {
	case "tenant":
		return Name{Tenant: tenant}
	case "pipeline":
		return Name{Pipeline: e.Pipeline}
	}
	return Name{Pipeline: e.Pipeline, Step: e.Name}
}

func rowOf(name Name, b *bill, prices pricing) Row {
	return Row{Name: name, Jobs: b.Jobs, Cost: prices.costOf(b), CoreHours: useOf(b.CPU, 1), GiBHours: useOf(b.Memory, usage.GiB)}
}

func useOf(amount usage.Amount, unit float64) Use {
	inHours := func(value usage.Rounded) float64 { return float64(value) / unit / usage.SecondsPerHour }
	use := Use{Requested: inHours(amount.Requested)}
	if amount.Used > 0 {
		use.Used = new(inHours(amount.Used))
	}
	if amount.Used > 0 && amount.Measured > 0 {
		use.Share = new(float64(amount.Used / amount.Measured))
	}
	return use
}

const patchHead = `plugins:
  - kubernetes:
      podSpecPatch:
        containers:
`

// waste is what smaller requests would have saved on these days. A day on which the step asked for less than it does now saves less.
func (e *entry) waste(days []dayTotals, prices pricing) Waste {
	var spare, needed usage.Size
	patch := []string{patchHead}
	for _, past := range e.Pasts {
		smaller, asked := past.Smaller(), past.Last().Requests
		needed.CPU += cmp.Or(smaller.CPU, asked.CPU)
		needed.Memory += cmp.Or(smaller.Memory, asked.Memory)
		if smaller == (usage.Size{}) {
			continue
		}
		spare.CPU += asked.CPU - cmp.Or(smaller.CPU, asked.CPU)
		spare.Memory += asked.Memory - cmp.Or(smaller.Memory, asked.Memory)
		patch = append(patch, fmt.Sprintf("          - name: %q\n            resources: {requests: %s}\n", past.Container, smaller))
	}
	saved := &bill{}
	for _, d := range days {
		cpu := min(usage.Rounded(spare.CPU)*d.Seconds, max(d.CPU.Requested-usage.Rounded(needed.CPU)*d.Seconds, 0))
		memory := min(usage.Rounded(spare.Memory)*d.Seconds, max(d.Memory.Requested-usage.Rounded(needed.Memory)*d.Seconds, 0))
		prices.add(saved, usage.Totals{CPU: usage.Amount{Requested: cpu}, Memory: usage.Amount{Requested: memory}}, d.Flavor)
	}
	row := rowOf(Name{}, saved, prices)
	return Waste{
		Step: e.Step, Cost: row.Cost, CoreHours: row.CoreHours.Requested, GiBHours: row.GiBHours.Requested,
		YAML: strings.Join(patch, ""), weight: saved.weight,
	}
}

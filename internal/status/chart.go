package status

import (
	"fmt"
	"time"

	"github.com/slipway-ci/slipway/internal/model/usage"
)

// chart draws one resource of a container's recent runs. Its lengths are in hundredths of its own width and height.
type chart struct {
	Container, Resource string
	// Latest words the last run's request and limit.
	Latest  string
	Columns []column
}

// column is one run. Each Y is from the top, and is negative for what the run lacks.
type column struct {
	Title                   string
	X, Width                float64
	PeakY, RequestY, LimitY float64
	Failed                  bool
}

// Right is where the column ends.
func (c column) Right() float64 { return c.X + c.Width }

// Height is that of its bar.
func (c column) Height() float64 { return 100 - c.PeakY }

func chartsOf(pasts []usage.Past, now time.Time) (charts []chart) {
	for _, past := range pasts {
		charts = append(charts,
			chartOf(past, "Memory", func(s usage.Size) float64 { return s.Memory }, usage.Bytes, now),
			chartOf(past, "CPU", func(s usage.Size) float64 { return s.CPU }, usage.Cores, now))
	}
	return charts
}

func chartOf(past usage.Past, resource string, of func(usage.Size) float64, words func(float64) string, now time.Time) chart {
	var top float64
	for _, point := range past.Points {
		top = max(top, of(point.Peak), of(point.Requests), of(point.Limits))
	}
	y := func(size usage.Size) float64 {
		const margin = 4 // so that a line at the top is drawn whole
		if of(size) == 0 {
			return -1
		}
		return 100 - (100-margin)*of(size)/top
	}
	say := func(size usage.Size, ifZero string) string {
		if of(size) == 0 {
			return ifZero
		}
		return words(of(size))
	}
	settings := func(p usage.Point) string {
		return fmt.Sprintf("request %s, limit %s", say(p.Requests, "none"), say(p.Limits, "none"))
	}

	c := chart{Container: past.Container, Resource: resource}
	c.Latest = "peak " + say(past.Last().Peak, usage.Unknown) + ", " + settings(past.Last())
	const leastColumns = 10 // so that a lone run is no slab
	width := 100 / float64(max(len(past.Points), leastColumns))
	for i, point := range past.Points {
		c.Columns = append(c.Columns, column{
			Title: fmt.Sprintf("%s ago: peak %s, %s", age(point.At, now), say(point.Peak, usage.Unknown), settings(point)),
			X:     width * float64(i), Width: width, Failed: !point.Passed,
			PeakY: y(point.Peak), RequestY: y(point.Requests), LimitY: y(point.Limits),
		})
	}
	return c
}

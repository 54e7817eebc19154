// Package metrics declares Slipway's Prometheus metrics, one set per component.
//
// Names that start with buildkite_ are those of agent-stack-k8s and keep their
// meaning; our own start with slipway_. A nil Registerer registers nothing.
package metrics

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

func newSecondsHistogram(r prometheus.Registerer, name, help string) prometheus.Histogram {
	return promauto.With(r).NewHistogram(seconds(name, help))
}

// seconds is native, as existing dashboards expect, and has classic
// buckets too for servers that do not scrape native histograms.
func seconds(name, help string) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{
		Name:                           name,
		Help:                           help,
		Buckets:                        []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600},
		NativeHistogramBucketFactor:    1.1,
		NativeHistogramMaxBucketNumber: 200,
	}
}

// WatchEvents counts what an informer delivers.
type WatchEvents struct {
	Add, Update, Delete prometheus.Counter
}

func newWatchEvents(r prometheus.Registerer, prefix, kind string) WatchEvents {
	return WatchEvents{
		Add:    newCounter(r, prefix+"_onadd_events_total", kind+" add events."),
		Update: newCounter(r, prefix+"_onupdate_events_total", kind+" update events."),
		Delete: newCounter(r, prefix+"_ondelete_events_total", kind+" delete events."),
	}
}

func newCounter(r prometheus.Registerer, name, help string) prometheus.Counter {
	return promauto.With(r).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
}

func newCounterVec(r prometheus.Registerer, name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func newGaugeVec(r prometheus.Registerer, name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.With(r).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

func newGaugeFunc(r prometheus.Registerer, name, help string, read func() int) {
	promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}

// sharedCounterVec is for a metric that several components count into.
func sharedCounterVec(r prometheus.Registerer, name, help string, labels ...string) *prometheus.CounterVec {
	counter := newCounterVec(nil, name, help, labels...)
	if r == nil {
		return counter
	}
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](r.Register(counter)); ok {
		counter, _ = taken.ExistingCollector.(*prometheus.CounterVec)
	}
	return counter
}

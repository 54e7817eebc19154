package status

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/report/journal"
)

// age formats a duration as kubectl's AGE column does.
func age(since, now time.Time) string {
	if since.IsZero() {
		return "?"
	}
	return duration.HumanDuration(max(now.Sub(since), 0))
}

// lasted formats a duration more precisely than age, for the phases of a start.
func lasted(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.2fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func amount(resource string, value float64) string {
	unit := ""
	if demand.IsInBytes(corev1.ResourceName(resource)) {
		value, unit = value/(1<<30), "Gi"
	}
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64) + unit
}

func (u Usage) String() string {
	if u.Quota == nil {
		return amount(u.Resource, u.Used)
	}
	return amount(u.Resource, u.Used) + " of " + amount(u.Resource, *u.Quota)
}

// IsFull reports whether no more fits.
func (u Usage) IsFull() bool { return u.Quota != nil && u.Used >= *u.Quota }

func ofCap(used, limit int) string {
	if limit == 0 {
		return strconv.Itoa(used)
	}
	return fmt.Sprintf("%d of %d", used, limit)
}

// Title names a job as its build page does.
func (j Job) Title() string {
	title := j.Pipeline
	if j.Build > 0 {
		title += " #" + strconv.Itoa(j.Build)
	}
	return strings.TrimSpace(title + " " + j.Step)
}

// Detail is why a job waits or failed, or else where it is.
func (j Job) Detail() string {
	if j.Phase == journal.Held {
		return fmt.Sprintf("%s, until %s", j.Node, j.HeldUntil.Local().Format("15:04 MST"))
	}
	return cmp.Or(j.Reason.String(), j.Node)
}

// span is one phase of a timeline.
type span struct {
	Event
	Lasted time.Duration
}

// spans gives each phase but the end its length, the last one's until now.
func (s *Story) spans(now time.Time) (spans []span) {
	if s.Phase == journal.Ended {
		now = s.Since
	}
	for _, e := range s.Timeline {
		if e.Phase == "" {
			continue
		}
		if last := len(spans) - 1; last >= 0 {
			spans[last].Lasted = e.Time.Sub(spans[last].Time)
		}
		spans = append(spans, span{e, max(now.Sub(e.Time), 0)})
	}
	return slices.DeleteFunc(spans, func(s span) bool { return s.Phase == journal.Ended })
}

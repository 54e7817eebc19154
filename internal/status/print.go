package status

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/slipway-ci/slipway/internal/report/journal"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// printer writes tables. Every cell goes through it, since most hold text from a pipeline.
type printer struct{ *tabwriter.Writer }

func newPrinter(w io.Writer) printer { return printer{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (p printer) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(redact.Line(cell), "\t", " ")
	}
	_, _ = fmt.Fprintln(p, strings.Join(cells, "\t")) // Flush reports it
}

func table[T any](p printer, page Page[T], header []string, cells func(T) []string) {
	if page.Total == 0 {
		return
	}
	p.row()
	p.row(header...)
	for _, item := range page.Items {
		p.row(cells(item)...)
	}
	if more := page.Total - len(page.Items); more > 0 {
		p.row(fmt.Sprintf("and %d more; see --limit and --filter", more))
	}
}

func (r *Reason) String() string {
	if r == nil {
		return ""
	}
	return string(r.Cause) + ": " + r.Message
}

// Print writes the report as tables.
func (r Report) Print(w io.Writer) error {
	p, o := newPrinter(w), r.Overview
	health := "connected"
	if !o.Buildkite.Healthy {
		health = "no answer: " + o.Buildkite.Error
	}
	p.row("Leader:", o.Leader+", at "+o.Version)
	p.row("Buildkite:", o.Buildkite.API+", "+health)
	p.row("Jobs:", fmt.Sprintf("%s in flight, %d waiting", ofCap(o.InFlight, o.MaxInFlight), o.Waiting))
	if o.Unmatched > 0 {
		p.row("Unmatched:", fmt.Sprintf("%d left in Buildkite, since no tag matches", o.Unmatched))
	}
	if o.WarmStarts != nil {
		p.row("Warm starts:", o.WarmStarts.String())
	}
	if o.Caches != nil {
		p.row("Caches:", o.Caches.String())
	}
	if o.Caches != nil && o.Caches.Trouble != "" {
		p.row("", "A new volume failed "+age(o.Caches.TroubleAt, o.Time)+" ago: "+o.Caches.Trouble)
	}
	table(p, Page[Fault]{Items: o.Faults, Total: len(o.Faults)}, []string{"FAULT", "AGE", "WHY"}, func(f Fault) []string {
		return []string{f.Part, age(f.Since, o.Time), f.Message}
	})
	table(p, Page[Queue]{Items: o.Queues, Total: len(o.Queues)}, []string{"QUEUE", "WAITING", "IN FLIGHT", "PAUSED"}, func(q Queue) []string {
		return []string{q.Name, strconv.Itoa(q.Waiting), ofCap(q.InFlight, q.MaxInFlight), strconv.FormatBool(q.Paused)}
	})
	table(p, r.Tenants, []string{"TENANT", "WAITING", "USAGE"}, func(t Tenant) []string {
		var usage []string
		for _, u := range t.Resources {
			usage = append(usage, u.String()+" "+u.Resource)
		}
		return []string{t.Name, strconv.Itoa(t.Waiting), strings.Join(usage, ", ")}
	})
	table(p, r.Waiting, []string{"WAITING", "JOB", "TENANT", "POSITION", "AGE", "WHY"}, func(j Job) []string {
		return []string{j.UUID, j.Title(), j.Tenant, strconv.Itoa(j.Position), age(j.Since, o.Time), j.Reason.String()}
	})
	table(p, r.InFlight, []string{"IN FLIGHT", "JOB", "PHASE", "AGE", "NODE OR WHY"}, func(j Job) []string {
		return []string{j.UUID, j.Title(), string(j.Phase), age(j.Since, o.Time), j.Detail()}
	})
	table(p, r.Unmatched, []string{"UNMATCHED", "JOB", "AGE", "WHY"}, func(j Job) []string {
		return []string{j.UUID, j.Title(), age(j.Since, o.Time), j.Reason.Message}
	})
	table(p, r.WarmPods, []string{"WARM POD", "SHAPE", "PIPELINE", "STEP", "READY", "AGE"}, func(pod WarmPod) []string {
		return []string{pod.Name, pod.Shape, pod.Pipeline, pod.Step, strconv.FormatBool(pod.Ready), age(pod.Since, o.Time)}
	})
	table(p, r.Failures, []string{"FAILED", "JOB", "AGE", "WHY"}, func(j Job) []string {
		return []string{j.UUID, j.Title(), age(j.Since, o.Time), j.Reason.String()}
	})
	return p.Flush()
}

// PrintBuild writes a line for each job of a build.
func PrintBuild(w io.Writer, jobs Page[Job], now time.Time) error {
	p := newPrinter(w)
	if len(jobs.Items) > 0 {
		first := jobs.Items[0]
		p.row("Build:", fmt.Sprintf("%s #%d, on branch %s", first.Pipeline, first.Build, first.Branch))
	}
	table(p, jobs, []string{"JOB", "STEP", "PHASE", "AGE", "NODE OR WHY"}, func(j Job) []string {
		return []string{j.UUID, j.Step, string(j.Phase), age(j.Since, now), j.Detail()}
	})
	return p.Flush()
}

// Print writes the job's timeline, and then what it waits for or why it failed.
func (s Story) Print(w io.Writer, now time.Time) error {
	p := newPrinter(w)
	p.row("Job:", cmp.Or(s.Title(), s.UUID)+", on branch "+s.Branch)
	details := [][2]string{{"Link:", s.URL}, {"Queue:", s.Queue}, {"Tenant:", s.Tenant}, {"Kubernetes Job:", s.Name}, {"Node:", s.Node}}
	for _, line := range details {
		if line[1] != "" {
			p.row(line[:]...)
		}
	}
	p.row()
	spans := s.spans(now)
	for _, e := range s.Timeline {
		text := cmp.Or(string(e.Phase), "  "+e.Reason.String())
		if e.Phase != "" && e.Phase != journal.Ended {
			text, spans = text+", for "+lasted(spans[0].Lasted), spans[1:]
		}
		p.row(e.Time.Local().Format(time.TimeOnly), text)
	}
	printContainers(p, s.Usage)
	p.row()
	p.row(s.verdict())
	if s.Reason != nil && s.Reason.Advice != "" {
		p.row("What to do: " + s.Reason.Advice)
	}
	return p.Flush()
}

func (s Story) verdict() string {
	switch {
	case s.OutOfSight:
		return fmt.Sprintf(
			"It was last seen in phase %s. It is on its way to a Job, or else it has been cancelled or taken by another agent.",
			s.Phase,
		)
	case s.Phase == journal.Waiting && s.Position > 0:
		return fmt.Sprintf("It is number %d in its tenant's line. %s", s.Position, s.Reason.Message)
	case s.Phase == journal.Ended && s.Reason != nil:
		return fmt.Sprintf("It failed (%s). %s", s.Reason.Cause, s.Reason.Message)
	case s.Phase == journal.Held:
		until := s.HeldUntil.Local().Format("15:04:05 MST")
		return fmt.Sprintf("It failed, and its pod is held until %s. To get in: slipway shell %s", until, s.UUID)
	case s.Phase == journal.Ended && s.HasSlot:
		return "Its agent has ended. It counts as in flight until the rest of its pod has stopped."
	case s.Phase == journal.Ended && s.Since.IsZero():
		return "It ended before this leader took over. Its build page has the result."
	case s.Phase == journal.Ended:
		return "It has ended, and Slipway did not fail it. Its build page has the result."
	case s.Reason != nil:
		return s.Reason.Message
	case s.Phase == journal.Running:
		return "It is running."
	case s.Phase == journal.Acquire:
		return "Its containers are running, and Buildkite has yet to say that its agent has the job."
	}
	return "It is starting, and nothing is in its way."
}

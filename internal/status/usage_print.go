package status

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/report/history"
)

// wastesShown is how many a table is followed by.
const wastesShown = 3

// PrintUsage writes up to limit rows of a report as a table, and then its largest waste.
func PrintUsage(w io.Writer, r history.Report, limit int) error {
	p := newPrinter(w)
	if len(r.Rows) == 0 {
		p.row("No job has ended since " + r.Since.Format(time.DateOnly) + ", or none matches.")
		return p.Flush()
	}
	p.row("Usage since " + r.Since.Format(time.DateOnly) + " 00:00 UTC")
	cells := func(name, jobs, cost string, uses ...string) []string {
		if r.Total.Cost == nil {
			return append([]string{name, jobs}, uses...)
		}
		return append([]string{name, jobs, cost}, uses...)
	}
	row := func(row history.Row) []string {
		return cells(cmp.Or(rowTitle(row), "Total"), strconv.Itoa(row.Jobs), usage.Known(row.Cost, money),
			usage.Number(row.CoreHours.Requested), used(row.CoreHours), usage.Number(row.GiBHours.Requested), used(row.GiBHours))
	}
	header := cells(strings.ToUpper(r.By), "JOBS", "COST", "CORE-HOURS REQUESTED", "USED", "GIB-HOURS REQUESTED", "USED")
	shown := append(slices.Clone(r.Rows[:min(len(r.Rows), limit)]), r.Total)
	table(p, Page[history.Row]{Items: shown, Total: len(r.Rows) + 1}, header, row)

	if r.WarmStarts != nil {
		p.row()
		p.row("Warm starts: " + r.WarmStarts.String() + ".")
	}
	for _, waste := range r.Wastes[:min(len(r.Wastes), wastesShown)] {
		p.row()
		p.row(fmt.Sprintf("%s would have saved %s with this in its step:", waste.Step, saving(waste)))
		for line := range strings.Lines(waste.YAML) {
			p.row("  " + strings.TrimSuffix(line, "\n"))
		}
	}
	return p.Flush()
}

func rowTitle(row history.Row) string {
	return strings.TrimSpace(row.Tenant + row.Pipeline + " " + row.Step)
}

func used(use history.Use) string {
	if use.Share == nil {
		return usage.Known(use.Used, usage.Number)
	}
	return fmt.Sprintf("%s (%s)", usage.Number(*use.Used), usage.Percent(*use.Share))
}

func money(cost float64) string {
	if cost < 1 {
		return usage.Number(cost)
	}
	return strconv.FormatFloat(cost, 'f', 2, 64)
}

func saving(waste history.Waste) string {
	var parts []string
	if waste.CoreHours > 0 {
		parts = append(parts, usage.Number(waste.CoreHours)+" core-hours")
	}
	if waste.GiBHours > 0 {
		parts = append(parts, usage.Number(waste.GiBHours)+" GiB-hours")
	}
	if waste.Cost == nil {
		return strings.Join(parts, " and ")
	}
	return fmt.Sprintf("%s (a cost of %s)", strings.Join(parts, " and "), money(*waste.Cost))
}

// WriteUsageCSV writes every row of a report. A figure that is unknown is an empty cell.
func WriteUsageCSV(w io.Writer, r history.Report) error {
	names := map[string][]string{"tenant": {"tenant"}, "pipeline": {"pipeline"}, "step": {"pipeline", "step"}}[r.By]
	records := [][]string{append(slices.Clone(names), "jobs", "cost",
		"core_hours_requested", "core_hours_used", "cpu_used_share", "gib_hours_requested", "gib_hours_used", "memory_used_share")}
	for _, row := range r.Rows {
		record := []string{asText(row.Tenant + row.Pipeline), asText(row.Step)}[:len(names)]
		record = append(record, strconv.Itoa(row.Jobs), cell(row.Cost))
		for _, use := range []history.Use{row.CoreHours, row.GiBHours} {
			record = append(record, cell(&use.Requested), cell(use.Used), cell(use.Share))
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// asText puts an apostrophe before a name that a spreadsheet would take for a formula, a number or a date.
func asText(name string) string {
	first, _ := utf8.DecodeRuneInString(name)
	if name == "" || first == ':' || unicode.IsLetter(first) { // labels often begin with an emoji, as in :go:
		return name
	}
	return "'" + name
}

func cell(figure *float64) string {
	if figure == nil {
		return ""
	}
	const decimals = 6
	return strconv.FormatFloat(*figure, 'f', decimals, 64)
}

var containerHeader = []string{"CONTAINER", "REQUESTS", "LIMITS", "PEAK MEMORY", "PEAK CORES", "CPU TIME", "THROTTLED"}

// containerRows leave out the containers of which there is nothing to say.
func containerRows(run *usage.Run) (rows [][]string) {
	if run == nil {
		return nil
	}
	size := func(s usage.Size) string { return cmp.Or(strings.Trim(s.String(), "{}"), "none") }
	seconds := func(seconds float64) string { return usage.Number(seconds) + "s" }
	for _, c := range run.Containers {
		if c.Role == usage.Other && c.Requests == (usage.Size{}) && !c.OutOfMemory {
			continue
		}
		memory := usage.Known(c.PeakMemory, usage.Bytes)
		if c.OutOfMemory {
			memory += ", ran out"
		}
		rows = append(rows, []string{
			c.Name, size(c.Requests), size(c.Limits), memory,
			usage.Known(c.PeakCores, usage.Number), usage.Known(c.CPUSeconds, seconds), usage.Known(c.Throttled, usage.Percent),
		})
	}
	return rows
}

func printContainers(p printer, run *usage.Run) {
	rows := containerRows(run)
	table(p, Page[[]string]{Items: rows, Total: len(rows)}, slices.Clone(containerHeader), slices.Clone)
}

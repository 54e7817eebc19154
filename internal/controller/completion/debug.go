package completion

import (
	"context"
	"maps"
	"time"

	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/report"
)

// tellOfSidecars writes to the Job before the page, so that an API server which refuses the write cannot have the page flooded.
func (p *pass) tellOfSidecars(ctx context.Context, news []lifecycle.SidecarNews) error {
	told := p.Sidecars
	told.Exits, told.IsFinal = map[string]int32{}, p.phase.IsOver()
	maps.Copy(told.Exits, p.Sidecars.Exits)

	readCtx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	sidecars := make([]report.Sidecar, len(news))
	for i, n := range news {
		sidecars[i] = report.Sidecar{Name: n.Name, Exit: n.Exit, IsNews: n.Exits > told.Exits[n.Name]}
		if n.WithPrevious {
			sidecars[i].Previous = p.tail(readCtx, n.Name, previousRun)
		}
		if n.WithCurrent {
			sidecars[i].Current = p.tail(readCtx, n.Name, currentRun)
		}
		told.Exits[n.Name] = n.Exits
	}

	room := min(report.NoticesOfSidecars-told.Notices, report.NoticesWithJob-p.History.Notices-p.Wait.Notices-told.Notices)
	if !told.IsFinal {
		room /= 3 // most is kept for a failure
	}
	lines := report.SidecarLines(sidecars, room)
	told.Notices += len(lines)
	if err := p.patch(ctx, cluster.JobPatch{Annotations: map[string]string{kubejob.SidecarsAnnotation: kubejob.Encode(told)}}); err != nil {
		return err
	}
	p.reporter.Sidecars(ctx, p.Record, sidecars, lines)
	return nil
}

// hold counts and writes under a lock, so that jobs which fail together cannot all take the last place.
func (p *pass) hold(ctx context.Context, until time.Time) error {
	p.holding.Lock()
	defer p.holding.Unlock()
	var held []*kubejob.Record
	for _, job := range p.State.Unfinished() {
		if job.IsHeld(p.now) {
			held = append(held, job.Record)
		}
	}
	hasRoom := lifecycle.HasRoomToHold(p.Config, p.Record, held)
	if !hasRoom {
		until = p.now
	}
	annotations := map[string]string{kubejob.HeldUntilAnnotation: kubejob.FormatTime(until)}
	if err := p.patch(ctx, cluster.JobPatch{Annotations: annotations}); err != nil {
		return err
	}
	if hasRoom {
		p.reporter.Held(p.Record, until)
	} else {
		p.reporter.NotHeld(p.Record)
	}
	return nil
}

package doctor

import (
	"context"
	"time"

	"github.com/slipway-ci/slipway/internal/cli/release"
)

// checkFaults asks the running controller, which alone sees what fails on a node or in issuing tokens.
func (e *exam) checkFaults(ctx context.Context) (findings []finding) {
	if e.pod == nil || !release.IsReady(*e.pod) || e.cfg.StatusPort == 0 {
		return nil
	}
	client, err := e.Status(ctx)
	if err != nil {
		return unchecked("reading the status", err)
	}
	overview, err := client.Overview(ctx)
	if err != nil {
		return unchecked("reading the status", err)
	}
	for _, f := range overview.Faults {
		const fix = "Mend it. The jobs that need it stay in Buildkite, and start by themselves."
		findings = append(findings, wrong(fix, "since %s: %s", f.Since.Local().Format(time.DateTime), f.Message)...)
	}
	return append(findings, cacheTrouble(overview.Caches)...)
}

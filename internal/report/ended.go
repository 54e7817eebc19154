package report

import (
	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/model/usage"
)

// Ended says what a job used, on its page and in the log. pasts are those of its step.
func (r *Reporter) Ended(uuid string, run usage.Run, pasts []usage.Past) {
	line := run.Line(pasts)
	r.Post(uuid, line)

	totals := run.Totals()
	fields := []zap.Field{
		zap.String("job", uuid), zap.String("pipeline", run.Pipeline), zap.String("step", run.Name), zap.String("tenant", run.Tenant),
		zap.Float64("seconds", totals.Seconds.Float()), zap.Float64("requested-core-seconds", totals.CPU.Requested.Float()),
	}
	if totals.CPU.Used > 0 {
		fields = append(fields, zap.Float64("used-core-seconds", totals.CPU.Used.Float()))
	}
	if r.Config.HasPrices() {
		fields = append(fields, zap.Float64("cost", usage.Rounded(totals.Cost(r.Config.PricesOn(run.Flavor))).Float()))
	}
	r.Log.Info("A job ended", append(fields, zap.String("usage", line))...)
}

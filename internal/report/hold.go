package report

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Held says how to get into a failed job's pod, and until when.
func (r *Reporter) Held(job *kubejob.Record, until time.Time) {
	r.Post(job.UUID, fmt.Sprintf("Its pod is held until %s. To get in: slipway shell %s -n %s (and slipway release ends the hold)",
		until.UTC().Format("15:04:05 MST on 2 Jan"), job.UUID, job.Job.Namespace))
	r.Log.Info("Holding a failed job's pod", zap.String("job", job.UUID), zap.Time("until", until))
}

// NotHeld says that there is no room for that.
func (r *Reporter) NotHeld(job *kubejob.Record) {
	r.Post(job.UUID, "Its pod is not held, since held pods may take only a quarter of the slots and of a quota. "+
		"slipway status lists them, and slipway release ends one.")
	r.Log.Info("There is no room to hold a failed job's pod", zap.String("job", job.UUID))
}

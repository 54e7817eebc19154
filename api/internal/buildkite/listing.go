package buildkite

import (
	"encoding/json"
	"uuid"

	"go.uber.org/zap"
)

// A Listing is a back end's wire form of a listed job.
type Listing interface {
	Job() Job
}

// DecodeJobs decodes each listed job by itself and skips the malformed, so
// that one of them cannot hold up its page for ever.
func DecodeJobs[L Listing](logger *zap.Logger, queue string, listings []json.RawMessage) []*Job {
	jobs := make([]*Job, 0, len(listings))
	names := interner{}
	var lastErr error
	for _, text := range listings {
		job, err := decodeJob[L](text)
		if err != nil {
			lastErr = err
			continue
		}
		job.Queue, job.Pipeline, job.Branch, job.StepKey = queue, names.of(job.Pipeline), names.of(job.Branch), names.of(job.StepKey)
		jobs = append(jobs, &job)
	}
	if lastErr != nil {
		logger.Warn("Skipping malformed jobs", zap.String("queue", queue), zap.Int("count", len(listings)-len(jobs)), zap.Error(lastErr))
	}
	return jobs
}

func decodeJob[L Listing](text json.RawMessage) (Job, error) {
	var listing L
	if err := json.Unmarshal(text, &listing); err != nil {
		return Job{}, err
	}
	job := listing.Job()
	// The UUID goes into names and labels, and into batches shared with other jobs.
	_, err := uuid.Parse(job.UUID)
	return job, err
}

// interner lets the jobs of a page, which may wait long, share their equal strings.
type interner map[string]string

func (in interner) of(s string) string {
	if _, ok := in[s]; !ok {
		in[s] = s
	}
	return in[s]
}

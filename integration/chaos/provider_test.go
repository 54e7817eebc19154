package chaos

import (
	"encoding/json"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

// providerErrorPercent of the controllers' calls to Buildkite go wrong.
const providerErrorPercent = 20

var providerErrors = []standintest.Fault{
	{Status: http.StatusInternalServerError},
	{Status: http.StatusServiceUnavailable},
	{Status: http.StatusBadGateway, NotJSON: true},
	{Status: http.StatusTooManyRequests, RetryAfter: time.Second},
	{NotJSON: true},
	{Delay: time.Second, Disconnect: true},
	{Truncate: true},
	{DropReply: true},
}

// stalls outlast a reservation. One call is never answered, and the other is applied late.
var stalls = []standintest.Fault{{Hang: true}, {Delay: reservation + 2*time.Second}}

// stallOdds is how many calls there are to one that stalls.
const stallOdds = 200

// clockSkew is how far Buildkite's clock is ahead of the cluster's.
func clockSkew() time.Duration {
	if *seed%2 == 0 {
		return -time.Minute
	}
	return time.Minute
}

// faultOf gives the nth call to an endpoint the same fault, however calls interleave.
func faultOf(call standintest.Call) standintest.Fault {
	random := rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(call.Endpoint)))<<32|uint64(call.Number)))
	switch {
	case call.Number == 2 || call.Number == 3: // so that even a rare kind of call meets both stalls
		return stalls[call.Number-2]
	case random.IntN(stallOdds) == 0:
		return stalls[random.IntN(len(stalls))]
	case random.IntN(100) < providerErrorPercent:
		return providerErrors[random.IntN(len(providerErrors))]
	}
	return standintest.Fault{}
}

// withoutSkew puts the times that the rules read on the clock of the rest of the record.
func withoutSkew(jobs []standin.Job) []standin.Job {
	for i := range jobs {
		job := &jobs[i]
		job.Transitions, job.Acquires = slices.Clone(job.Transitions), slices.Clone(job.Acquires)
		for j, transition := range job.Transitions {
			job.Transitions[j].At = transition.At.Add(-clockSkew())
		}
		for j, acquire := range job.Acquires {
			job.Acquires[j].At = acquire.At.Add(-clockSkew())
		}
	}
	return jobs
}

// meddle records a controller's call to Buildkite, and decides what goes wrong with it.
func (r *run) meddle(call standintest.Call) (fault standintest.Fault) {
	if call.Stack == "" {
		return fault // an agent's retries are not Slipway's to get right
	}
	fault = faultOf(call)
	applied := fault == standintest.Fault{Delay: fault.Delay} || fault.Truncate || fault.DropReply

	switch stack := stackOf(call.Stack); {
	case call.Endpoint == standin.StackFinish:
		r.note(func(rec *record) { rec.finishes = append(rec.finishes, finishCall{time.Now(), stack, call.Job}) })
	case call.Endpoint == standin.StackNotify && applied:
		r.countNotifications(call.Body)
	case call.Endpoint == standin.StackReserve && applied && fault.Delay == 0:
		select {
		case r.reservations <- stack:
		default:
		}
	}
	return fault
}

func (r *run) countNotifications(body []byte) {
	var request struct {
		Notifications []struct {
			Job string `json:"job_uuid"`
		} `json:"notifications"`
	}
	if err := json.Unmarshal(body, &request); err != nil {
		r.Errorf("reading notifications: %v", err)
	}
	r.note(func(rec *record) {
		for _, n := range request.Notifications {
			rec.notifications[n.Job]++
		}
	})
}

package usage

import (
	"strconv"
	"strings"
)

// sampleMark begins a termination message that holds a sample. The gate's usage.sh writes it.
const sampleMark = "slipway-usage/1 "

// These bound the figures of a container that has no limit. Few nodes have more.
const (
	mostCores  = 256
	mostMemory = 2048 * GiB
)

// Figures are what a container used. Nil means unknown.
type Figures struct {
	CPUSeconds *float64 `json:"cpuSeconds"`
	// PeakCores is the most over any one second.
	PeakCores *float64 `json:"peakCores"`
	MeanCores *float64 `json:"meanCores"`
	// Throttled is the share of its busy time in which it met its CPU limit, from 0 to 1.
	Throttled *float64 `json:"throttled"`
	// PeakMemory and MeanMemory are in bytes, and leave out the page cache.
	PeakMemory *float64 `json:"peakMemory"`
	MeanMemory *float64 `json:"meanMemory"`
	// Seconds is how long it was sampled.
	Seconds float64 `json:"seconds"`
}

// ParseSample reads a termination message. A job can write that itself, so no figure
// is more than a container with these limits could have used in this time.
func ParseSample(message string, limits Size, mostSeconds float64) (f Figures) {
	fields := sampleFields(message)
	f.Seconds = min(fields["ms"]/1000, mostSeconds)
	if f.Seconds <= 0 {
		return Figures{}
	}
	cores, memory := within(limits.CPU, mostCores), within(limits.Memory, mostMemory)

	// Nothing that runs uses none, so a zero is from a kernel that does not count.
	if micros := fields["cpu_us"]; micros > 0 {
		const period = 0.1 // in which a limit can be spent at once
		f.CPUSeconds = new(min(micros/1e6, cores*(f.Seconds+period)))
		f.MeanCores = new(min(*f.CPUSeconds/f.Seconds, cores))
		f.PeakCores = new(min(max(fields["peak_mcores"]/1000, *f.MeanCores), cores))
	}
	if periods, isKnown := fields["periods"]; isKnown && f.CPUSeconds != nil {
		f.Throttled = new(min(fields["throttled"]/max(periods, 1), 1))
	}
	if kibibytes := fields["peak_kib"]; kibibytes > 0 {
		f.PeakMemory = new(min(kibibytes*1024, memory))
		f.MeanMemory = new(min(fields["mean_kib"]*1024, *f.PeakMemory))
	}
	return f
}

// sampleFields leaves out what is not a whole number. A line with no end was cut by the kubelet, and has no fields.
func sampleFields(message string) map[string]float64 {
	line, _, isWhole := strings.Cut(message, "\n")
	line, isSample := strings.CutPrefix(line, sampleMark)
	if !isWhole || !isSample {
		return nil
	}
	fields := map[string]float64{}
	for field := range strings.FieldsSeq(line) {
		key, text, _ := strings.Cut(field, "=")
		if value, err := strconv.ParseUint(text, 10, 64); err == nil {
			fields[key] = float64(value)
		}
	}
	return fields
}

// within is a limit or, if there is none, the most that is believed.
func within(limit, most float64) float64 {
	if limit > 0 {
		return min(limit, most)
	}
	return most
}

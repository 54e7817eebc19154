package usage

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Unknown stands for a figure that could not be measured.
const Unknown = "unknown"

// Advice is given only from these on.
const (
	nearlyFull      = 0.9 // of a memory limit
	mostlyThrottled = 0.5
	worthSpeedingUp = 3 // seconds
	worthAMention   = 0.01
)

// Line is what the build page is told. pasts are those of the run's step, with the run in them.
func (r Run) Line(pasts []Past) string {
	commands := slices.DeleteFunc(slices.Clone(r.Containers), func(c Container) bool { return c.Role != Command })
	if len(commands) == 0 {
		return "Its usage is " + Unknown + "."
	}
	fullest := slices.MaxFunc(commands, func(a, b Container) int {
		return cmp.Or(cmp.Compare(a.fullness(), b.fullness()), cmp.Compare(ptr.Deref(a.PeakMemory, 0), ptr.Deref(b.PeakMemory, 0)))
	})
	busiest := slices.MaxFunc(commands, func(a, b Container) int {
		return cmp.Compare(ptr.Deref(a.CPUSeconds, 0), ptr.Deref(b.CPUSeconds, 0))
	})
	in := func(container string) string {
		if len(commands) == 1 {
			return ""
		}
		return " in " + container
	}

	line := "Peak memory " + fullest.memoryWords() + in(fullest.Name) + "; " + busiest.cpuWords() + in(busiest.Name)
	if share := ptr.Deref(busiest.Throttled, 0); share >= worthAMention {
		line += ", throttled " + Percent(share) + " of the time"
	}
	switch {
	case slices.ContainsFunc(r.Containers, func(c Container) bool { return c.OutOfMemory }):
		return line + "." // its cause has the advice
	case fullest.fullness() >= nearlyFull:
		return line + ". It nearly ran out, so raise its memory limit."
	case ptr.Deref(busiest.Throttled, 0) >= mostlyThrottled && busiest.Seconds >= worthSpeedingUp:
		return line + ". It would run faster with a higher CPU limit."
	}
	for _, past := range pasts {
		if smaller := past.Smaller(); smaller != (Size{}) {
			return line + fmt.Sprintf(". Its last %d runs would fit requests of %s%s.", past.Need().Runs, smaller, in(past.Container))
		}
	}
	return line + "."
}

// fullness is its peak's share of its memory limit, or zero.
func (c Container) fullness() float64 {
	if c.Limits.Memory == 0 {
		return 0
	}
	return ptr.Deref(c.PeakMemory, 0) / c.Limits.Memory
}

func (c Container) memoryWords() string {
	switch {
	case c.PeakMemory == nil:
		return Unknown
	case c.Limits.Memory > 0:
		return Bytes(*c.PeakMemory) + " of " + Bytes(c.Limits.Memory)
	case c.Requests.Memory > 0:
		return Bytes(*c.PeakMemory) + " of " + Bytes(c.Requests.Memory) + " requested"
	}
	return Bytes(*c.PeakMemory)
}

func (c Container) cpuWords() string {
	switch {
	case c.PeakCores == nil:
		return "CPU " + Unknown
	case c.Limits.CPU > 0:
		return Number(*c.PeakCores) + " of " + Cores(c.Limits.CPU)
	case c.Requests.CPU > 0:
		return Number(*c.PeakCores) + " of " + Cores(c.Requests.CPU) + " requested"
	}
	return Cores(*c.PeakCores)
}

// String is as in a manifest: {cpu: 500m, memory: 1Gi}.
func (s Size) String() string {
	var parts []string
	list := s.List()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if quantity, isSet := list[name]; isSet {
			parts = append(parts, fmt.Sprintf("%s: %s", name, &quantity))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// Bytes words an amount of memory, as in 640Mi or 1.4Gi.
func Bytes(bytes float64) string {
	if bytes >= 1000*MiB {
		return Number(bytes/GiB) + "Gi"
	}
	return strconv.Itoa(int(math.Ceil(bytes/MiB))) + "Mi"
}

// Cores words an amount of CPU, as in 1 core or 0.5 cores.
func Cores(cores float64) string {
	if Number(cores) == "1" {
		return "1 core"
	}
	return Number(cores) + " cores"
}

// Number has at most two decimals, and fewer as it grows. Only zero is written as 0.
func Number(value float64) string {
	scale := 100.0
	switch {
	case value > 0 && value < 0.005:
		return "<0.01"
	case value >= 100:
		scale = 1
	case value >= 10:
		scale = 10
	}
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}

// Percent words a share.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// Known words a figure, or says that it is unknown.
func Known(figure *float64, words func(float64) string) string {
	if figure == nil {
		return Unknown
	}
	return words(*figure)
}

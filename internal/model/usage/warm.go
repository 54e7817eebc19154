package usage

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// WarmPods is the tenant and the pipeline of parked pods, which no job pays for.
const WarmPods = "warm pods"

// WarmStarts is what warm pods have been worth. It is part of version 1 of the status API.
type WarmStarts struct {
	Jobs int `json:"jobs"`
	// Warm of those jobs got a warm pod, and were spared the SavedSeconds that their pods took to get ready.
	Warm          int     `json:"warm"`
	SavedSeconds  float64 `json:"savedSeconds"`
	IdleCoreHours float64 `json:"idleCoreHours"`
	IdleGiBHours  float64 `json:"idleGibHours"`
	// IdleCost is 0 unless the config has prices.
	IdleCost float64 `json:"idleCost"`
}

// AddIdle adds time that pods have spent parked.
func (w *WarmStarts) AddIdle(idle Totals, prices corev1.ResourceList) {
	w.IdleCoreHours += float64(idle.CPU.Requested) / SecondsPerHour
	w.IdleGiBHours += float64(idle.Memory.Requested) / GiB / SecondsPerHour
	w.IdleCost += idle.Cost(prices)
}

func (w WarmStarts) String() string {
	saved := time.Duration(w.SavedSeconds * float64(time.Second)).Round(time.Second)
	text := fmt.Sprintf("%d of %d jobs (%s), which saved %v of waiting. Parked pods held %s core-hours and %s GiB-hours",
		w.Warm, w.Jobs, Percent(float64(w.Warm)/float64(max(w.Jobs, 1))), saved, Number(w.IdleCoreHours), Number(w.IdleGiBHours))
	if w.IdleCost > 0 {
		text += ", which cost " + Number(w.IdleCost)
	}
	return text
}

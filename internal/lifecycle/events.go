package lifecycle

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// latestEvent returns the last Event with a reason, of one container if one is named.
func (f facts) latestEvent(reason, container string) (latest *corev1.Event) {
	for _, e := range f.Events {
		if e.Reason == reason && (container == "" || containerOf(e) == container) && (latest == nil || follows(e, latest)) {
			latest = e
		}
	}
	return latest
}

// follows orders Events. Their times are whole seconds, and their names end in a finer one.
func follows(a, b *corev1.Event) bool {
	if at, bt := lastSeen(a), lastSeen(b); !at.Equal(bt) {
		return at.After(bt)
	}
	return a.Name > b.Name
}

func lastSeen(e *corev1.Event) time.Time {
	if e.LastTimestamp.IsZero() {
		return e.EventTime.Time
	}
	return e.LastTimestamp.Time
}

// containerOf reads a field path such as spec.containers{agent}.
func containerOf(e *corev1.Event) string {
	_, name, _ := strings.Cut(e.InvolvedObject.FieldPath, "{")
	return strings.TrimSuffix(name, "}")
}

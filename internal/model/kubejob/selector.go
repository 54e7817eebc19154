package kubejob

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Selector selects one controller's Jobs and pods: by its id, or else those with
// no id and, if all of its queues' jobs carry the queue as a label, only theirs.
func Selector(id string, queues []string) string {
	if id != "" {
		return UUIDLabel + "," + ControllerIDLabel + "=" + id
	}
	selector := UUIDLabel + ",!" + ControllerIDLabel
	// The default queue is one, under each of its aliases.
	unlabelled := func(queue string) bool { return queue == "" || len(content.IsLabelValue(queue)) > 0 }
	if len(queues) == 0 || slices.ContainsFunc(queues, unlabelled) {
		return selector
	}
	return selector + "," + TagLabelPrefix + "queue in (" + strings.Join(slices.Sorted(slices.Values(queues)), ",") + ")"
}

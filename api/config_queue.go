package api

import (
	"cmp"
	"slices"
	"strings"
)

// QueueConfig is one of several queues that a controller serves.
type QueueConfig struct {
	Name                     string   `json:"name" shorthand:"true" doc:"The queue's key."`
	Tags                     []string `json:"tags" doc:"Tags that this queue's jobs are matched against, beside the controller's. They win over those."`
	MaxInFlight              int      `json:"max-in-flight" min:"0" doc:"Most unfinished Jobs from this queue, within the overall cap. 0 means no cap of its own."`
	DefaultResourceClassName string   `json:"default-resource-class-name" doc:"Class of this queue's jobs without a resource_class tag."`
}

var defaultQueueAliases = []string{"_default", "__default__", "~", "-"}

// QueueNames lists the queues to serve: those under Queues, and the one that
// Queue or a queue tag names. An empty name is the cluster's default queue.
func (c *Config) QueueNames() []string {
	var names []string
	for _, queue := range c.Queues {
		names = append(names, queue.Name)
	}
	var tagged string
	for _, tag := range c.Tags {
		if value, ok := strings.CutPrefix(tag, "queue="); ok {
			tagged = value
		}
	}
	switch single := cmp.Or(c.Queue, tagged); {
	case slices.Contains(defaultQueueAliases, single), single == "" && len(names) == 0:
		return append(names, "")
	case single != "" && !slices.Contains(names, single):
		return append(names, single)
	}
	return names
}

// QueueNamed returns a queue's own settings, which are empty if it has none.
func (c *Config) QueueNamed(key string) QueueConfig {
	if i := slices.IndexFunc(c.Queues, func(q QueueConfig) bool { return q.Name == key }); i >= 0 {
		return c.Queues[i]
	}
	return QueueConfig{Name: key}
}

package config

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func checkBatch(problems *decode.Problems, cfg *api.Config) {
	checkBatchQueues(problems, "kueue.queues", cfg.Kueue.Queues, cfg)
	checkBatchQueues(problems, "volcano.queues", cfg.Volcano.Queues, cfg)
	checkPriorityClasses(problems, "kueue.priority-classes", cfg.Kueue.PriorityClasses)
	if len(cfg.Kueue.PriorityClasses) > 0 && len(cfg.Kueue.Queues) == 0 {
		problems.Addf("kueue.queues", "no job goes through Kueue; list a LocalQueue, or remove kueue")
	}
}

func checkBatchQueues(problems *decode.Problems, key string, queues []api.BatchQueue, cfg *api.Config) {
	for i, queue := range queues {
		path := fmt.Sprintf("%s[%d]", key, i)
		if len(validation.IsDNS1123Subdomain(queue.Name))+len(content.IsLabelValue(queue.Name)) > 0 {
			problems.Addf(path+".name", "%.80q cannot be a queue's name; use 1 to 63 lower-case letters, digits, dots and hyphens", queue.Name)
		}
		if !strings.Contains(queue.ResourceClass, "*") {
			checkClass(problems, path+".resource-class", queue.ResourceClass, cfg)
		}
	}
}

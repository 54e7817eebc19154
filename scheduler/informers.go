package scheduler

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// NewInformerFactory returns informers that see one controller's Jobs and pods,
// less their pod templates, commands and mounts.
//
// Given a controller id, they select by it. Otherwise they see those with no id
// and, if tags name queues, only those queues': a Job carries its job's tags, and
// the queue is the only one that every job of a controller has.
func NewInformerFactory(k8s kubernetes.Interface, tags []string, opts ...Option) (informers.SharedInformerFactory, error) {
	o := newOptions(api.DefaultConfig(), opts)
	var queues []string
	for _, tag := range tags {
		if queue, ok := strings.CutPrefix(tag, "queue="); ok {
			queues = append(queues, queue)
		}
	}
	selector := kubejob.Selector(o.config.ID, queues)
	if _, err := labels.Parse(selector); err != nil {
		return nil, fmt.Errorf("selecting the Jobs of controller %q: %w", o.config.ID, err)
	}
	return informers.NewSharedInformerFactoryWithOptions(k8s, 0,
		informers.WithNamespace(o.config.Namespace),
		informers.WithTweakListOptions(func(list *metav1.ListOptions) { list.LabelSelector = selector }),
		informers.WithTransform(cluster.Trim),
	), nil
}

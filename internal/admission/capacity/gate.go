package capacity

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// gate is the config's capacity-gate. Its forecast counts every job as a pod of one fixed size, and allows no pending pods.
type gate struct {
	requests     demand.Resources
	nodeSelector map[string]string
	waitCause    *cause.Cause
}

func newGate(cfg api.CapacityGate) *gate {
	g := &gate{requests: demand.Amounts(cfg.Requests()), nodeSelector: cfg.NodeSelector}
	g.requests[corev1.ResourcePods] = 1
	nodes := "a node"
	if len(g.nodeSelector) > 0 {
		nodes += " labelled " + labels.Set(g.nodeSelector).String()
	}
	g.waitCause = cause.Newf(cause.Unschedulable, "Waiting for %s with free capacity for %s, as capacity-gate requires.",
		nodes, describe(g.requests)).
		Advise("Only nodes that are not cordoned, and whose taints the job's pod tolerates, count. Add a node, or change capacity-gate.")
	return g
}

// substitutePods returns the gate's pod in place of the own pod of each job in d. It keeps only that pod's count and tolerations.
func (g *gate) substitutePods(d *demand.Demand) []demand.Pods {
	pods := demand.Pods{Count: 1, Requests: g.requests, NodeSelector: g.nodeSelector}
	if len(d.Pods) > 0 {
		pods.Count, pods.Tolerations = d.Pods[0].Count, d.Pods[0].Tolerations
	}
	return demand.New(pods).Pods
}

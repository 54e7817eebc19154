// Package demand says what a job takes from a cluster: how much, and on which nodes. It does no I/O.
package demand

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Demand is all that one job takes. It is not changed once made, and jobs share it.
type Demand struct {
	// Pods has the job's own pod first.
	Pods []Pods
	// Total is what they request together.
	Total Resources
	// Charge is what counts against the quotas of tenants and flavors: Total, raised by any default charges.
	Charge Resources
}

// Pods are some pods that are alike. They are stored on Jobs as JSON.
type Pods struct {
	Count int `json:"count"`
	Shape
	// DefaultCharge is the least that each is charged, for the resources that its step does not request.
	DefaultCharge Resources `json:"defaultCharge,omitempty"`
	// ShapeKey is the same for equal shapes, and PlacementKey for equal placements. [New] sets them.
	ShapeKey     string `json:"-"`
	PlacementKey string `json:"-"`
}

// Shape is what one pod takes, and all else that a scheduler or a ResourceQuota minds about it.
type Shape struct {
	// Requests include 1 of the resource "pods".
	Requests Resources `json:"requests"`
	Limits   Resources `json:"limits,omitempty"`
	Placement
	PriorityClass string `json:"priorityClass,omitempty"`
	// Terminating is set if the pod has a deadline of its own.
	Terminating bool `json:"terminating,omitempty"`
}

// Placement is what narrows down a pod's nodes.
type Placement struct {
	NodeName     string               `json:"nodeName,omitempty"`
	NodeSelector map[string]string    `json:"nodeSelector,omitempty"`
	NodeAffinity *corev1.NodeSelector `json:"nodeAffinity,omitempty"` // the required part
	Tolerations  []corev1.Toleration  `json:"tolerations,omitempty"`
	// Claims are the names of its PersistentVolumeClaims.
	Claims []string `json:"claims,omitempty"`
}

// Times is the demand of n such jobs.
func (d *Demand) Times(n int) *Demand {
	many := &Demand{Pods: slices.Clone(d.Pods), Total: Resources{}, Charge: Resources{}}
	for i := range many.Pods {
		many.Pods[i].Count *= n
	}
	many.Total.Add(d.Total, int64(n))
	many.Charge.Add(d.Charge, int64(n))
	return many
}

// New returns the demand of these pods.
func New(pods ...Pods) *Demand {
	d := &Demand{Pods: slices.Clone(pods), Total: Resources{}, Charge: Resources{}}
	for i := range d.Pods {
		p := &d.Pods[i]
		shape, _ := json.Marshal(p.Shape) // these always encode
		placement, _ := json.Marshal(p.Placement)
		p.ShapeKey, p.PlacementKey = string(shape), string(placement)
		d.Total.Add(p.Requests, int64(p.Count))
		d.Charge.Add(p.charge(), int64(p.Count))
	}
	return shared(d)
}

// charge is what one of the pods is charged.
func (p *Pods) charge() Resources {
	charge := Resources{}
	charge.Add(p.Requests, 1)
	for name, least := range p.DefaultCharge {
		charge[name] = max(charge[name], least)
	}
	return charge
}

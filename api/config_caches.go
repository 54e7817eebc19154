package api

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// Caches says where and how much is kept between jobs.
type Caches struct {
	StorageClass    string             `json:"storage-class" doc:"StorageClass of the volumes. Unset means the cluster's default."`
	Size            *resource.Quantity `json:"size" doc:"Size of a volume whose step names none. Unset means 20Gi."`
	MaxSize         *resource.Quantity `json:"max-size" doc:"Largest volume that a step gets. Unset means 100Gi, or size if that is more."`
	MaxTotal        *resource.Quantity `json:"max-total" doc:"Most that all volumes may request together. Unset means 500Gi."`
	MaxVolumes      int                `json:"max-volumes" min:"0" doc:"Most volumes in one pool, and so the most jobs that have one cache at once. Unset means 10."`
	MaxIdle         time.Duration      `json:"max-idle" min:"0" doc:"Delete a volume that no job has used for this long. Unset means 7d."`
	Wait            time.Duration      `json:"wait" min:"0" doc:"How long a pod waits for its volume to be provided, and then to be attached, before its job runs without. Unset means 30s."`
	TrustedBranches []string           `json:"trusted-branches" doc:"Patterns of the branches that share volumes with the default branch."`
	Git             bool               `json:"git" doc:"Give every checkout a mirror of its repository."`

	// Scope names those who share the volumes, if that is not just the controller with this config's id.
	Scope string `json:"-"`
}

// WithDefaults returns the settings with a value for each that is unset. c may be nil.
func (c *Caches) WithDefaults() Caches {
	const gibibyte = 1 << 30
	all := ptr.Deref(c, Caches{})
	all.Size = cmp.Or(all.Size, resource.NewQuantity(20*gibibyte, resource.BinarySI))
	all.MaxSize = cmp.Or(all.MaxSize, resource.NewQuantity(max(100*gibibyte, all.Size.Value()), resource.BinarySI))
	all.MaxTotal = cmp.Or(all.MaxTotal, resource.NewQuantity(500*gibibyte, resource.BinarySI))
	all.MaxVolumes = cmp.Or(all.MaxVolumes, 10)
	all.MaxIdle = cmp.Or(all.MaxIdle, 7*24*time.Hour)
	all.Wait = cmp.Or(all.Wait, 30*time.Second)
	return all
}

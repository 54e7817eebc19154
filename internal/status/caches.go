package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Caches sums up the cache volumes.
type Caches struct {
	Volumes  int   `json:"volumes"`
	InUse    int   `json:"inUse"`
	Bytes    int64 `json:"bytes"`
	MaxBytes int64 `json:"maxBytes"`
	// Trouble is how a new volume last failed, if none of its pool has worked since.
	Trouble   string    `json:"trouble,omitempty"`
	TroubleAt time.Time `json:"troubleAt,omitzero"`
}

func (c *Caches) String() string {
	return fmt.Sprintf("%s of %s, %d of %d volumes in use", storage(c.Bytes), storage(c.MaxBytes), c.InUse, c.Volumes)
}

// CacheState is what a cache volume is doing.
type CacheState string

// The states of a cache volume.
const (
	CacheFree     CacheState = "free"
	CacheInUse    CacheState = "in-use"
	CacheDeleting CacheState = "deleting"
)

// CacheVolume is one PersistentVolumeClaim of a cache.
type CacheVolume struct {
	Claim      string `json:"claim"`
	Controller string `json:"controller"`
	Pipeline   string `json:"pipeline"`
	Trust      string `json:"trust"`
	// Name is empty for a volume that has only a git mirror.
	Name  string     `json:"name"`
	Bytes int64      `json:"bytes"`
	State CacheState `json:"state"`
	// Job is the UUID of the job that has it.
	Job      string    `json:"job,omitempty"`
	Created  time.Time `json:"created"`
	LastUsed time.Time `json:"lastUsed,omitzero"`
}

// Title names the volume's cache.
func (v CacheVolume) Title() string { return cmp.Or(v.Name, "(git mirror)") }

// Size is as in a manifest.
func (v CacheVolume) Size() string { return storage(v.Bytes) }

// LastUse says how long before now a job last ended with the volume.
func (v CacheVolume) LastUse(now time.Time) string {
	if v.LastUsed.IsZero() {
		return "never"
	}
	return age(v.LastUsed, now) + " ago"
}

func storage(bytes int64) string { return resource.NewQuantity(bytes, resource.BinarySI).String() }

// SortCacheVolumes puts the volumes of one cache together, the most recently used first.
func SortCacheVolumes(volumes []CacheVolume) {
	slices.SortFunc(volumes, func(a, b CacheVolume) int {
		return cmp.Or(cmp.Compare(a.Pipeline, b.Pipeline), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Trust, b.Trust),
			b.LastUsed.Compare(a.LastUsed), cmp.Compare(a.Claim, b.Claim))
	})
}

// PrintCacheVolumes writes them as a table.
func PrintCacheVolumes(w io.Writer, volumes []CacheVolume, now time.Time) error {
	p := newPrinter(w)
	p.row("PIPELINE", "CACHE", "TRUST", "SIZE", "STATE", "LAST USED", "AGE", "CLAIM")
	for _, v := range volumes {
		p.row(v.Pipeline, fmt.Sprintf("%.60s", v.Title()), v.Trust, v.Size(), string(v.State), v.LastUse(now), age(v.Created, now), v.Claim)
	}
	return p.Flush()
}

package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// CacheRequest is the volume that a job would like, for its step's cache, its git mirror or both.
type CacheRequest struct {
	// Name is what people call it. It is empty for a mirror alone.
	Name  string
	Trust match.Trust
	Size  resource.Quantity
	// Writers names all that decides whether two jobs of one pipeline and level of trust can use each other's files.
	Writers []string
	// Sidecars are those that keep directories on it.
	Sidecars []string

	hasMirror bool
}

// cacheRequest is nil if the job has no use for a volume.
func (d *draft) cacheRequest() *CacheRequest {
	caches := d.Config.Caches.WithDefaults()
	checkout := d.checkout()
	wantsMirror := caches.Git && checkout != nil && d.mirrorsPath() == "" && !d.hasOwnMirrorsPath() && !d.hasCacheClash()
	if d.plugin.Cache == nil && !wantsMirror {
		return nil
	}
	request := &CacheRequest{Trust: match.TrustOf(d.Config, d.Job), Size: *caches.Size, hasMirror: wantsMirror}
	if d.plugin.Cache == nil && request.Trust == match.Untrusted {
		return nil // its step has not asked for anything
	}
	if checkout != nil && d.identity(checkout).uid != 0 {
		request.Writers = append(request.Writers, "checkout as "+d.userOf(checkout))
	}
	if d.isSameContainer() { // whose command can write to the mirror, and whose image decides who does
		request.Writers = append(request.Writers, "checkout beside the command, as "+d.userOf(checkout))
	}
	if d.plugin.Cache != nil {
		d.requestStepsCache(request)
	}
	return request
}

func (d *draft) requestStepsCache(request *CacheRequest) {
	cache, caches := d.plugin.Cache, d.Config.Caches.WithDefaults()
	paths := outermost(cache.Paths)
	users := map[string]bool{}
	for c := range d.commandContainers() {
		users["commands as "+d.userOf(c)] = true
	}
	for _, name := range slices.Sorted(maps.Keys(cache.Sidecars)) {
		if sidecar := d.container(name); sidecar != nil {
			request.Sidecars = append(request.Sidecars, name)
			paths = append(paths, outermost(cache.Sidecars[name])...)
			users["sidecar "+name+" as "+d.userOf(sidecar)] = true
		}
	}
	request.Name = cmp.Or(strings.TrimSpace(cache.Name), strings.Join(paths, ", "), "checkout")
	request.Writers = append(request.Writers, slices.Sorted(maps.Keys(users))...)

	request.Size = *cmp.Or(cache.Size, caches.Size)
	for _, limit := range []*resource.Quantity{caches.MaxSize, caches.MaxTotal} {
		if d.hasCache() && request.Size.Cmp(*limit) > 0 {
			request.Size = *limit
		}
	}
	if cache.Size != nil && !request.Size.Equal(*cache.Size) {
		d.notices.Addf("kubernetes.cache.size", "this cluster's volumes have at most %s, so the step gets that; ask for no more", &request.Size)
	}
}

// userOf is a container's uid or, where its image decides that, the image without its tag.
func (d *draft) userOf(c *corev1.Container) string {
	if id := d.identity(c); id.uid != 0 {
		return fmt.Sprintf("%d:%d", id.uid, id.gid)
	}
	if named, err := reference.ParseNormalizedNamed(c.Image); err == nil {
		return named.Name()
	}
	return c.Image
}

// hasOwnMirrorsPath finds mirrors that a patch has set up.
func (d *draft) hasOwnMirrorsPath() bool {
	return slices.ContainsFunc(d.container(kubejob.AgentContainer).Env, isNamed(mirrorsPathVar)) ||
		slices.ContainsFunc(d.checkout().VolumeMounts, isMountedAt(defaultMirrorsPath))
}

func (d *draft) hasCacheClash() bool {
	return slices.ContainsFunc(cacheVolumes, func(name string) bool { return d.volume(name) != nil })
}

package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

const (
	// mostCachePaths bounds the mounts of a cache, each of which slows the start of its container.
	mostCachePaths   = 50
	longestCachePath = 200
	longestCacheName = 100
	// smallestVolume is far below what any storage provides, so anything smaller has lost its unit.
	smallestVolume = 1 << 20
	largestVolume  = 1 << 60
)

// CheckVolumeSize reports a size that cannot be meant.
func CheckVolumeSize(problems *decode.Problems, field string, size *resource.Quantity) {
	if size != nil && (size.CmpInt64(smallestVolume) < 0 || size.CmpInt64(largestVolume) > 0) {
		problems.Addf(field, "expected a size with its unit, such as 10Gi, found %s", size)
	}
}

// hasCache reports whether the step asks for a cache, on a cluster that keeps them.
func (d *draft) hasCache() bool { return d.plugin.Cache != nil && d.Config.Caches != nil }

func (d *draft) checkCache(problems *decode.Problems) {
	if !d.hasCache() {
		return
	}
	cache := d.plugin.Cache
	CheckVolumeSize(problems, "kubernetes.cache.size", cache.Size)
	if len(cache.Name) > longestCacheName {
		problems.Addf("kubernetes.cache.name", "it is %d bytes long, and the limit is %d; shorten it", len(cache.Name), longestCacheName)
	}
	count := len(cache.Paths)
	for i, written := range cache.Paths {
		if fault := cachePathFault(written); fault != "" {
			problems.Addf(fmt.Sprintf("kubernetes.cache.paths[%d]", i), "%.80q %s", written, fault)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cache.Sidecars)) {
		count += len(cache.Sidecars[name])
		d.checkSidecarCache(problems, name, cache.Sidecars[name])
	}
	if count > mostCachePaths {
		problems.Addf("kubernetes.cache", "it has %d paths, and the limit is %d; name their parents instead", count, mostCachePaths)
	}
}

func (d *draft) checkSidecarCache(problems *decode.Problems, name string, paths []string) {
	field, sidecar := "kubernetes.cache.sidecars."+name, d.container(name)
	if sidecar == nil || sidecar.RestartPolicy == nil || !slices.ContainsFunc(d.pod.InitContainers, hasName(name)) {
		problems.Addf(field, "the pod has no sidecar %.80q; give the name of one under sidecars", name)
		return
	}
	for i, written := range paths {
		dir, at := cleanCachePath(written), fmt.Sprintf("%s[%d]", field, i)
		switch fault := cachePathFault(written); {
		case fault != "":
			problems.Addf(at, "%.80q %s", written, fault)
		case !path.IsAbs(dir):
			problems.Addf(at, "%.80q is not absolute, as a sidecar's paths must be", written)
		case !d.isStepsSidecar(name) && !d.hasScratchAt(sidecar, dir):
			problems.Addf(at, "sidecar %s is the cluster's, so it can cache only a path at which it has an emptyDir to itself; "+
				"ask the cluster's operator to mount one at %s", name, dir)
		}
	}
}

// isStepsSidecar reports whether the step brought a sidecar. A patch can name one that it did not.
func (d *draft) isStepsSidecar(name string) bool {
	for field, c := range d.written() {
		if c.Name == name && !strings.HasPrefix(field, "kubernetes.podSpecPatch") {
			return true
		}
	}
	return false
}

// hasScratchAt reports whether a container has, at a path, an emptyDir that no other mounts. A cache can take its place unnoticed.
func (d *draft) hasScratchAt(c *corev1.Container, dir string) bool {
	i := slices.IndexFunc(c.VolumeMounts, isMountedAt(dir))
	if i < 0 {
		return false
	}
	name := c.VolumeMounts[i].Name
	for other := range d.all() {
		if other != c && slices.ContainsFunc(other.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == name }) {
			return false
		}
	}
	volume := d.volume(name)
	return volume != nil && volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumDefault
}

func isMountedAt(dir string) func(corev1.VolumeMount) bool {
	return func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == dir }
}

// cleanCachePath gives one spelling to each directory.
func cleanCachePath(written string) string {
	written = strings.TrimSpace(written)
	for _, home := range []string{"$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(written, home); ok {
			written = "~/" + rest
		}
	}
	if rest, inHome := strings.CutPrefix(written, "~/"); inHome {
		return "~/" + path.Clean(strings.TrimLeft(rest, "/"))
	}
	return path.Clean(written)
}

// systemDirectories are those without which no container runs.
var systemDirectories = []string{"/", "/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/usr/bin", "/usr/lib"}

// cachePathFault says why a path cannot be cached, and what to write. For any other it is empty.
func cachePathFault(written string) string {
	dir := cleanCachePath(written)
	within := func(parents ...string) bool {
		return slices.ContainsFunc(parents, func(parent string) bool { return isWithin(dir, parent) })
	}
	switch {
	case len(dir) > longestCachePath:
		return fmt.Sprintf("is longer than %d bytes; name a parent of it", longestCachePath)
	case dir == "true" || dir == "false":
		return "is no path; list the directories to keep, or remove cache"
	case strings.ContainsAny(dir, `*?[$,\`) || strings.ContainsFunc(dir, unicode.IsControl):
		return "has a pattern, a variable or a comma in it; write each directory out, with ~ for the home directory"
	case dir == "." || within(".git"):
		return "is the checkout, which a step with a cache keeps anyway; name a directory in it"
	case dir == "~" || dir == "~/.":
		return "is the whole home directory, which would keep its credentials too; name a directory in it, such as ~/.cache"
	case within("..", "~/.."):
		return "leads out of its directory; write it as an absolute path"
	case strings.HasPrefix(dir, "~") && !within("~"):
		return "names another user's home; write ~/ for the job's own, or an absolute path"
	case within(kubejob.WorkspacePath):
		return "is in the workspace; write it relative to the checkout"
	case slices.Contains(systemDirectories, dir) || within("/dev", "/proc", "/sys", gatePath, ownHooksPath) ||
		within(gate.CachePath, gate.CacheRootPath):
		return "is needed to run the container; name the directory in which the tool keeps its cache"
	}
	return ""
}

func isWithin(dir, parent string) bool { return strings.HasPrefix(dir+"/", parent+"/") }

// outermost cleans paths and sorts them, and drops each that is within another.
func outermost(written []string) (dirs []string) {
	for _, dir := range written {
		dirs = append(dirs, cleanCachePath(dir))
	}
	slices.Sort(dirs)
	all := slices.Compact(dirs)
	return slices.DeleteFunc(slices.Clone(all), func(dir string) bool {
		return slices.ContainsFunc(all, func(other string) bool { return other != dir && isWithin(dir, other) })
	})
}

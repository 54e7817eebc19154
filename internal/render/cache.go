package render

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

var cacheVolumes = []string{kubejob.CacheVolume, ownHooksVolume, tempVolume}

// addCache renders a cache on an emptyDir, so that a job runs the same with a volume or without. [WithCacheVolume] then replaces that
// with a claim. It comes after the policy and the checks, so that no step can mount these volumes for itself.
func (d *draft) addCache() {
	if !d.hasCache() {
		return
	}
	d.addCacheVolume()
	var linked []string
	for _, dir := range outermost(d.plugin.Cache.Paths) {
		if !path.IsAbs(dir) {
			linked = append(linked, dir)
			continue
		}
		for c := range d.commandContainers() {
			d.mountCachedPath(c, dir, "")
		}
	}
	for c := range d.commandContainers() {
		setEnv(c, envVar(gate.CachePathsVar, strings.Join(linked, ",")))
	}
	for _, name := range slices.Sorted(maps.Keys(d.plugin.Cache.Sidecars)) {
		for _, dir := range outermost(d.plugin.Cache.Sidecars[name]) {
			d.mountCachedPath(d.container(name), dir, name)
		}
	}
}

// addCacheVolume adds what every job with a cache or a mirror has.
func (d *draft) addCacheVolume() {
	d.share(emptyDir(kubejob.CacheVolume), corev1.VolumeMount{MountPath: gate.CachePath, SubPath: gate.LinksDirectory}, d.commandNames()...)
	d.addHook("pre-command", d.commonShell().PreCommandHook(), d.commandNames()...)

	// Only root can open the volume's directories to the workers. An fsGroup would also change the files of the pod's other claims.
	id := d.identity(d.container(kubejob.AgentContainer))
	hasOtherClaim := slices.ContainsFunc(d.pod.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	if id.uid != 0 && !hasOtherClaim && !d.Config.NamespaceAssignsUIDs {
		d.defaultFSGroup(id)
	}
	if security := d.pod.SecurityContext; d.Config.NamespaceAssignsUIDs || (security != nil && security.FSGroup != nil) {
		d.changeOwnersOnce()
	}
}

// mountCachedPath gives way to a mount that a user has put at the path, unless that is only scratch space.
func (d *draft) mountCachedPath(c *corev1.Container, dir, sidecar string) {
	if d.hasScratchAt(c, dir) {
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, isMountedAt(dir))
	}
	if slices.ContainsFunc(c.VolumeMounts, isMountedAt(dir)) {
		d.notices.Addf("kubernetes.cache", "container %s has another volume at %s, so that is not cached; remove one of the two", c.Name, dir)
		return
	}
	hash := sha256.Sum256([]byte(sidecar + ":" + dir))
	mount := corev1.VolumeMount{Name: kubejob.CacheVolume, MountPath: dir, SubPath: fmt.Sprintf("path-%x", hash[:8])}
	c.VolumeMounts = append(c.VolumeMounts, mount)
}

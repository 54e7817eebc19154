package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

const (
	workspacePath = kubejob.WorkspacePath
	// buildPath holds the checkout.
	buildPath    = workspacePath + "/build"
	buildPathVar = "BUILDKITE_BUILD_PATH"
)

func defaultWorkspace() corev1.Volume { return *emptyDir("workspace") }

func (d *draft) workspaceVolume() corev1.Volume {
	if d.Config.WorkspaceVolume == nil {
		return defaultWorkspace()
	}
	volume := *d.Config.WorkspaceVolume
	volume.Name = cmp.Or(volume.Name, defaultWorkspace().Name)
	return volume
}

func (d *draft) workspaceMount() corev1.VolumeMount {
	return corev1.VolumeMount{Name: d.workspaceVolume().Name, MountPath: workspacePath, SubPathExpr: d.Config.WorkspaceMountSubPathExpr}
}

// deriveWorkspace decides who fills the workspace. An init container costs the
// pod most of a second, so the agent's container does it wherever it can.
func (d *draft) deriveWorkspace() {
	copier := d.container(kubejob.CopyAgentContainer)
	switch {
	case copier == nil:
	case !d.needsCopyAgent():
		d.pod.InitContainers = nil
	case len(copier.Command) == 0:
		copier.Command = literals(d.shell(copier).FillWorkspace(workspacePath, d.makeWorkspaceWritable(copier)))
	}
}

// supplyPodName defines POD_NAME in each container that lacks it and has a mount whose subPathExpr refers to it.
func (d *draft) supplyPodName() {
	usesPodName := func(m corev1.VolumeMount) bool { return strings.Contains(m.SubPathExpr, "$(POD_NAME)") }
	for c := range d.all() {
		if slices.ContainsFunc(c.VolumeMounts, usesPodName) {
			defaultEnv(c, fieldVar("POD_NAME", "metadata.name"))
		}
	}
}

// fillWorkspace is how the agent's container does it. Copying the binary is a tenth of what a start costs.
func (d *draft) fillWorkspace(agent *corev1.Container) []string {
	mayHideIt := func(m corev1.VolumeMount) bool {
		return slices.ContainsFunc([]string{"/usr", "/bin", "/sbin"}, func(dir string) bool { return isWithin(path.Clean(m.MountPath), dir) })
	}
	for c := range d.all() {
		if c.Image != agent.Image || slices.ContainsFunc(c.VolumeMounts, mayHideIt) {
			return d.shell(agent).FillWorkspace(workspacePath, "")
		}
	}
	return d.shell(agent).LinkWorkspace(workspacePath)
}

// needsCopyAgent reports whether anything might use the workspace before the agent starts.
func (d *draft) needsCopyAgent() bool {
	hasHook := func(c corev1.Container) bool { return c.Lifecycle != nil }
	return d.Config.AlwaysCopyAgent ||
		d.patched[kubejob.CopyAgentContainer] ||
		len(d.pod.InitContainers) > 1 ||
		len(d.pod.Containers) > len(d.workers())+1 ||
		slices.ContainsFunc(d.pod.Containers, hasHook) ||
		!equality.Semantic.DeepEqual(d.volume(d.workspaceVolume().Name), new(defaultWorkspace()))
}

// makeWorkspaceWritable deals with a volume that may arrive owned by root, in a
// pod that is not root. It returns the owner to hand it to, if that is the way.
func (d *draft) makeWorkspaceWritable(copier *corev1.Container) (owner string) {
	volume := d.volume(d.workspaceVolume().Name)
	agent := d.identity(d.container(kubejob.AgentContainer))
	if volume == nil || volume.EmptyDir != nil || agent.uid == 0 {
		return ""
	}

	// fsGroup does nothing to a host path or NFS, and a claim can be either.
	needsRoot := volume.HostPath != nil || volume.NFS != nil || (volume.PersistentVolumeClaim != nil && !agent.nonRoot)
	if needsRoot {
		security := securityOf(copier)
		security.RunAsUser, security.RunAsGroup, security.RunAsNonRoot = new(int64(0)), new(int64(0)), new(false)
		return fmt.Sprintf("%d:%d", agent.uid, agent.gid)
	}
	d.defaultFSGroup(agent)
	return ""
}

// defaultFSGroup has the kubelet open the pod's volumes to a user's group, unless the pod has an fsGroup.
func (d *draft) defaultFSGroup(user identity) {
	if d.pod.SecurityContext == nil || d.pod.SecurityContext.FSGroup == nil {
		d.changeOwnersOnce()
		d.pod.SecurityContext.FSGroup = new(cmp.Or(user.gid, user.uid))
	}
}

// changeOwnersOnce keeps an fsGroup from having the kubelet walk over every file of a volume at each start.
func (d *draft) changeOwnersOnce() {
	d.pod.SecurityContext = cmp.Or(d.pod.SecurityContext, &corev1.PodSecurityContext{})
	pod := d.pod.SecurityContext
	pod.FSGroupChangePolicy = cmp.Or(pod.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
}

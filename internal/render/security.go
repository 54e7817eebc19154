package render

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// fallbackUID runs the agent's image, whose own user is root, in a pod that
// forbids root and names no user.
const fallbackUID = 65532

// AssignsUIDs reports whether the platform gives a namespace's pods their uid, and refuses any other. OpenShift does.
func AssignsUIDs(namespace *corev1.Namespace) bool {
	return namespace.Annotations["openshift.io/sa.scc.uid-range"] != ""
}

// identity is who a container runs as, as far as its pod's spec tells.
type identity struct {
	uid, gid int64 // 0 also when the image decides
	nonRoot  bool
	seccomp  *corev1.SeccompProfile
}

func (d *draft) identity(c *corev1.Container) identity {
	own := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
	pod := ptr.Deref(d.pod.SecurityContext, corev1.PodSecurityContext{})
	return identity{
		uid:     ptr.Deref(cmp.Or(own.RunAsUser, pod.RunAsUser), 0),
		gid:     ptr.Deref(cmp.Or(own.RunAsGroup, pod.RunAsGroup), 0),
		nonRoot: ptr.Deref(cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot), false),
		seccomp: cmp.Or(own.SeccompProfile, pod.SeccompProfile),
	}
}

func securityOf(c *corev1.Container) *corev1.SecurityContext {
	if c.SecurityContext == nil {
		c.SecurityContext = &corev1.SecurityContext{}
	}
	return c.SecurityContext
}

func (d *draft) deriveSecurity() {
	checkout := d.checkout()
	needsAccount := checkout != nil && d.needsAccount(checkout)
	d.matchRestrictions()
	if needsAccount {
		d.addPasswdEntry(checkout)
	}
	if checkout != nil {
		d.giveSSHRoom(checkout)
	}
}

// matchRestrictions makes the containers that Slipway adds meet the restricted Pod Security level, if the command containers do.
func (d *draft) matchRestrictions() {
	generated := slices.Clone(ownContainers)
	for _, cmd := range d.commands {
		c := d.container(cmd.container)
		if id := d.identity(c); !id.nonRoot || id.seccomp == nil || id.seccomp.Type == corev1.SeccompProfileTypeUnconfined {
			return
		}
		if cmd.generated {
			generated = append(generated, c.Name)
		} else if c.SecurityContext == nil || ptr.Deref(c.SecurityContext.AllowPrivilegeEscalation, true) {
			return
		}
	}

	model := d.identity(d.container(d.commands[0].container))
	uid := model.uid
	if uid == 0 && !d.Config.NamespaceAssignsUIDs {
		uid = fallbackUID
	}
	for c := range d.named(generated...) {
		id, security := d.identity(c), securityOf(c)
		if isPrivileged(security) || ptr.Equal(security.RunAsUser, new(int64(0))) {
			continue // a user wants this one otherwise
		}
		// Whoever set runAsNonRoot on this very container knows where its uid comes from.
		if id.uid == 0 && security.RunAsNonRoot == nil && uid != 0 {
			security.RunAsUser = new(uid)
		}
		if id.seccomp == nil {
			security.SeccompProfile = model.seccomp.DeepCopy()
		}
		security.RunAsNonRoot = cmp.Or(security.RunAsNonRoot, new(true))
		security.AllowPrivilegeEscalation = cmp.Or(security.AllowPrivilegeEscalation, new(false))
		security.Capabilities = cmp.Or(security.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
	}
}

// addPasswdEntry gives a checkout that is not root a home and a passwd
// entry, without which ssh refuses to run. Adding a user would take root, so
// the file is projected from an annotation.
func (d *draft) addPasswdEntry(c *corev1.Container) {
	id := d.identity(c)
	if id.uid == 0 {
		if id.nonRoot && d.Config.NamespaceAssignsUIDs {
			defaultEnv(c, envVar("HOME", workspacePath)) // OpenShift's runtime adds the entry, with this home
		}
		return
	}
	const annotation = kubejob.Prefix + "passwd"
	home := cmp.Or(envValue(c, "HOME"), workspacePath)
	d.annotations[annotation] = fmt.Sprintf("root:x:0:0::/root:/bin/sh\nbuildkite-agent:x:%d:%d::%s:/bin/sh\n", id.uid, id.gid, home)
	file := annotationFile("passwd", annotation)
	source := corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{file}}}
	d.share(&corev1.Volume{Name: "slipway-passwd", VolumeSource: source},
		corev1.VolumeMount{MountPath: "/etc/passwd", SubPath: file.Path, ReadOnly: true}, c.Name)
	defaultEnv(c, envVar("HOME", workspacePath))
}

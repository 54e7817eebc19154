package render

import (
	"cmp"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// checkout is the container that checks out, or nil if none does.
func (d *draft) checkout() *corev1.Container {
	return d.container(cmp.Or(d.annotations[kubejob.CheckoutInAnnotation], kubejob.CheckoutContainer))
}

func (d *draft) isSameContainer() bool { return d.annotations[kubejob.CheckoutInAnnotation] != "" }

// foldCheckout moves the checkout into the first command's container, if that is asked for. It comes after
// the layers, so that the env and the mounts which they give the checkout go with it. The command's own win.
func (d *draft) foldCheckout() {
	defaults := d.Config.DefaultCheckoutParams
	checkout := d.container(kubejob.CheckoutContainer)
	if checkout == nil || len(d.commands) == 0 || !ptr.Deref(cmp.Or(d.plugin.Checkout.SameContainer, defaults.SameContainer), false) {
		return
	}
	c := d.container(d.commands[0].container)
	defaultEnv(c, checkout.Env...)
	isShared := func(source corev1.EnvFromSource) bool {
		return slices.ContainsFunc(c.EnvFrom, func(own corev1.EnvFromSource) bool { return equality.Semantic.DeepEqual(own, source) })
	}
	c.EnvFrom = slices.Concat(slices.DeleteFunc(checkout.EnvFrom, isShared), c.EnvFrom)
	c.VolumeMounts = append(c.VolumeMounts, checkout.VolumeMounts...)
	dropShadowedMounts(c)

	// Every pipeline relies on the operator's mirrors, so only the operator can let a command write to them.
	mayUpdateMirrors := ptr.Deref(defaults.SameContainer, false) || d.plugin.Checkout.GitMirrors.Volume != nil
	if i := slices.IndexFunc(c.VolumeMounts, isMountedAt(d.mirrorsPath())); i >= 0 && d.mirrorsVolume() != nil && !mayUpdateMirrors {
		c.VolumeMounts[i].ReadOnly = true
	}

	d.annotations[kubejob.CheckoutInAnnotation] = c.Name
	d.pod.Containers = slices.DeleteFunc(d.pod.Containers, hasName(kubejob.CheckoutContainer))
}

// sshRemote matches ssh://host/path and user@host:path.
var sshRemote = regexp.MustCompile(`^(ssh://|[^/:]+:([^/]|/[^/]))`)

// needsAccount reports whether the checkout's user may be unknown to its image, and has to be known.
func (d *draft) needsAccount(checkout *corev1.Container) bool {
	// A uid given to a custom image in particular is one of its own accounts.
	hasOwnUser := checkout.SecurityContext != nil && checkout.SecurityContext.RunAsUser != nil && !isStockAgent(checkout.Image)
	// A command may rely on its image's accounts, so they are replaced only for the sake of ssh.
	return !hasOwnUser && (!d.isSameContainer() || sshRemote.MatchString(d.Job.Env["BUILDKITE_REPO"]))
}

// giveSSHRoom lets root keep its keys and known hosts in a container that cannot be written. Any other user has the workspace for a home.
func (d *draft) giveSSHRoom(checkout *corev1.Container) {
	const dir = "/root/.ssh"
	overlaps := func(m corev1.VolumeMount) bool { return isWithin(dir, m.MountPath) || isWithin(m.MountPath, dir) }
	isTaken := slices.ContainsFunc(checkout.VolumeMounts, overlaps)
	if d.isSameContainer() && hasReadOnlyRoot(checkout) && d.identity(checkout).uid == 0 && !isTaken {
		d.share(memoryVolume("slipway-ssh"), corev1.VolumeMount{MountPath: dir}, checkout.Name)
	}
}

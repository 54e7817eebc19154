package render

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

const (
	mirrorsPathVar          = "BUILDKITE_GIT_MIRRORS_PATH"
	defaultMirrorsPath      = "/buildkite/git-mirrors"
	credentialsSecretVolume = "git-credentials-ro"
	credentialsSecretPath   = "/buildkite/git-credentials-ro"
	credentialsStorePath    = "/buildkite/git-credentials"
)

func (d *draft) skipsCheckout() bool {
	// Buildkite sets this for a step's checkout.skip. The agent obeys it whatever the plugin says.
	if skip, _ := strconv.ParseBool(d.Job.Env["BUILDKITE_SKIP_CHECKOUT"]); skip {
		return true
	}
	if skip := d.plugin.Checkout.Skip; skip != nil {
		return *skip
	}
	skip := d.Config.DefaultCheckoutParams.Skip
	return skip != nil && *skip
}

func (d *draft) addCheckout() {
	if d.skipsCheckout() {
		return
	}
	defaults, own := d.Config.DefaultCheckoutParams, d.plugin.Checkout
	c := corev1.Container{
		Name:       kubejob.CheckoutContainer,
		Image:      d.Config.Image,
		Args:       []string{"kubernetes-bootstrap"},
		WorkingDir: workspacePath,
	}
	d.equip(&c, d.plugin.GitEnvFrom, defaults.ContainerParams, own.ContainerParams)
	d.pod.Containers = append(d.pod.Containers, c)

	d.share(d.mirrorsVolume(), corev1.VolumeMount{MountPath: d.mirrorsPath()}, c.Name)

	if secret := cmp.Or(own.GitCredentialsSecret, defaults.GitCredentialsSecret); secret != nil {
		d.share(&corev1.Volume{Name: credentialsSecretVolume, Secret: secret},
			corev1.VolumeMount{MountPath: credentialsSecretPath}, c.Name)
		d.share(memoryVolume("git-credentials"), corev1.VolumeMount{MountPath: credentialsStorePath}, c.Name)
	}
}

// mountMirrorsInCommands mounts the git mirrors in the command containers, since the checkout refers to objects in them. It runs after
// the layers, so that a user's own mount on that path wins.
func (d *draft) mountMirrorsInCommands() {
	mirrors := d.mirrorsVolume()
	if mirrors == nil || d.checkout() == nil || d.volume(mirrors.Name) == nil {
		return
	}
	for c := range d.commandContainers() {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: mirrors.Name, MountPath: d.mirrorsPath(), ReadOnly: true})
	}
}

func (d *draft) mirrorsVolume() *corev1.Volume {
	return cmp.Or(d.plugin.Checkout.GitMirrors.Volume, d.Config.DefaultCheckoutParams.GitMirrors.Volume)
}

// mirrorsPath is empty when there are no mirrors.
func (d *draft) mirrorsPath() string {
	dir := cmp.Or(d.plugin.Checkout.GitMirrors.Path, d.Config.DefaultCheckoutParams.GitMirrors.Path)
	if dir == "" && d.mirrorsVolume() != nil {
		return defaultMirrorsPath
	}
	return dir
}

// checkoutOptions go on the agent, which hands them to the checkout. The step's come first.
func (d *draft) checkoutOptions() []corev1.EnvVar {
	steps := slices.Concat(taggedEnv(d.plugin.Checkout), taggedEnv(d.plugin.Checkout.GitMirrors))
	if dir := d.mirrorsPath(); dir != "" && !d.skipsCheckout() {
		steps = append(steps, envVar(mirrorsPathVar, dir))
	}
	for i := range steps {
		steps[i].Value = literal(steps[i].Value) // or $(NAME) would hand the step what the agent's env holds
	}
	return slices.Concat(steps, taggedEnv(d.Config.DefaultCheckoutParams), taggedEnv(d.Config.DefaultCheckoutParams.GitMirrors))
}

// useCredentials points git at the checkout's credentials, if it has any, and
// returns the command that must run first: git rewrites its store, and a
// Secret is read-only.
func (d *draft) useCredentials(c *corev1.Container) []string {
	if d.volume(credentialsSecretVolume) == nil {
		return nil
	}
	secret, store := path.Join(credentialsSecretPath, ".git-credentials"), path.Join(credentialsStorePath, ".git-credentials")
	return d.shell(c).StoreCredentials(secret, store)
}

// checkMirrorsAtGate has the checkout's gate see whether its user can update the mirrors.
func (d *draft) checkMirrorsAtGate(c *corev1.Container) {
	if dir := d.mirrorsPath(); dir != "" {
		setEnv(c, envVar(gate.MirrorsVar, literal(dir)))
	}
}

func memoryVolume(name string) *corev1.Volume {
	inMemory := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	return &corev1.Volume{Name: name, EmptyDir: inMemory}
}

func emptyDir(name string) *corev1.Volume {
	return &corev1.Volume{Name: name, EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

package render

import (
	"fmt"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

// WithCacheVolume gives an attempt's Job the volume of a lease, if there is one, and a line for its log.
func WithCacheVolume(job *batchv1.Job, cfg *api.Config, request *CacheRequest, lease kubejob.CacheLease, news string) {
	template := &job.Spec.Template
	d := &draft{Config: cfg, plugin: &plugin.Kubernetes{}, pod: template.Spec, annotations: template.Annotations}
	for _, worker := range kubejob.Read(job).Workers {
		if worker != kubejob.CheckoutContainer {
			d.commands = append(d.commands, command{container: worker})
		}
	}
	if lease.Claim != "" {
		d.attachCache(request, lease.Claim)
		job.Annotations[kubejob.CacheLeaseAnnotation] = kubejob.Encode(lease)
		// A Job that is suspended and resumed would otherwise start its next pod while the last is still stopping.
		job.Spec.PodReplacementPolicy = new(batchv1.Failed)
	}
	if d.volume(kubejob.CacheVolume) != nil {
		d.createCachedDirectories(request.Sidecars, lease.Claim == "" || lease.IsNew)
		setEnv(d.container(d.commandNames()[0]), envVar(gate.CacheNewsVar, literal(news)))
	}
	template.Spec = d.pod
	pinCacheArchitecture(job, lease)
}

func (d *draft) attachCache(request *CacheRequest, claim string) {
	volume := gate.Volume{Root: gate.CacheRootPath, Claim: claim, Bytes: request.Size.Value()}
	// Other init containers and sidecars start before the agent, and would write to a volume that has not been checked.
	if copier := d.container(kubejob.CopyAgentContainer); copier != nil {
		d.mountCacheRoot(copier)
		d.runFirst(copier, d.shell(copier).CheckVolume(volume))
	}

	hasStepCache := d.volume(kubejob.CacheVolume) != nil
	if hasStepCache {
		volume.Roles = append(volume.Roles, gate.CommandRole)
	} else {
		d.addCacheVolume()
	}
	source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}
	d.volume(kubejob.CacheVolume).VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: source}
	d.addHook("pre-exit", d.commonShell().SavePathsHook(), d.commandNames()...)

	var commandDirectories []string
	for c := range d.commandContainers() {
		commandDirectories = append(commandDirectories, listCachedDirectories(c)...)
	}
	volume.Directories = append(
		[]string{gate.LinksDirectory, gate.BuildsDirectory, gate.KeptDirectory, gate.PreviousDirectory, gate.ObjectsDirectory},
		commandDirectories...)
	if checkout := d.checkout(); checkout != nil {
		volume.Roles = append(volume.Roles, gate.CheckoutRole)
		keepsCheckout := hasStepCache && d.canKeepCheckout()
		if keepsCheckout {
			d.mountBuilds()
		}
		if keepsCheckout || request.hasMirror {
			d.mountCacheRoot(checkout)
			d.runAfterGate(checkout, d.shell(checkout).CacheCheckout(commandDirectories))
			d.addHook("post-checkout", d.shell(checkout).PostCheckoutHook(), checkout.Name)
		}
	}

	agent := d.container(kubejob.AgentContainer)
	setEnv(agent, envVar(gate.UsersVar, "uids"))
	d.mountCacheRoot(agent)
	d.runAfterGate(agent, d.shell(agent).CheckVolume(volume))
}

func (d *draft) mountCacheRoot(c *corev1.Container) {
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: kubejob.CacheVolume, MountPath: gate.CacheRootPath})
}

// runAfterGate has a container run words between its gate and its own command.
func (d *draft) runAfterGate(c *corev1.Container, words []string) {
	c.Command = slices.Concat(c.Command, literals(words))
}

// canKeepCheckout is false if a container would not find the checkout where it expects it.
func (d *draft) canKeepCheckout() bool {
	workspace := d.workspaceVolume().Name
	for c := range d.all() {
		for _, m := range c.VolumeMounts {
			if isWithin(path.Clean(m.MountPath), buildPath) || (m.Name == workspace && isWithin(m.SubPath, path.Base(buildPath))) {
				return false
			}
		}
	}
	return envValue(d.container(kubejob.AgentContainer), buildPathVar) == buildPath
}

// mountBuilds puts the checkout on the volume. Its unchanged files then keep their mtimes, which many build tools go by.
func (d *draft) mountBuilds() {
	for c := range d.all() {
		if c.Name == kubejob.AgentContainer || c.Name == kubejob.CopyAgentContainer {
			continue
		}
		for _, m := range slices.Clone(c.VolumeMounts) {
			if m.Name == d.workspaceVolume().Name && m.SubPath == "" {
				builds := corev1.VolumeMount{Name: kubejob.CacheVolume, SubPath: gate.BuildsDirectory, ReadOnly: m.ReadOnly}
				builds.MountPath, builds.MountPropagation = path.Join(m.MountPath, path.Base(buildPath)), m.MountPropagation
				c.VolumeMounts = append(c.VolumeMounts, builds)
			}
		}
	}
}

// listCachedDirectories names the directories of the volume that a container mounts for its absolute paths.
func listCachedDirectories(c *corev1.Container) (names []string) {
	for _, m := range c.VolumeMounts {
		if m.Name == kubejob.CacheVolume && !isWithin(m.SubPath, gate.LinksDirectory) && m.SubPath != "" {
			names = append(names, m.SubPath)
		}
	}
	return names
}

// createCachedDirectories has each container's own user create its cached directories. The kubelet would create them for root, and a
// program such as PostgreSQL could not change their mode. An init container delays the start, so a command gets one only if it must:
// for an empty volume, and a uid that the agent's gate may be unable to hand them to.
func (d *draft) createCachedDirectories(sidecars []string, isEmptyVolume bool) {
	var creators []corev1.Container
	for c := range d.named(slices.Concat(sidecars, d.commandNames())...) {
		id, isSidecar := d.identity(c), c.RestartPolicy != nil
		directories := listCachedDirectories(c)
		isPrivileged := c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
		if len(directories) == 0 || isPrivileged || (!isSidecar && (!isEmptyVolume || (id.uid == 0 && !id.nonRoot))) {
			continue
		}
		creator := corev1.Container{
			Name: fmt.Sprintf("%s-%d", kubejob.CacheVolume, len(creators)), Image: c.Image, ImagePullPolicy: c.ImagePullPolicy,
			SecurityContext: c.SecurityContext, Resources: c.Resources, WorkingDir: gate.CacheRootPath,
			Command: slices.Concat(d.shell(c), []string{"-c", `mkdir -p -m 777 "$$@" || :`, "mkdir"}),
		}
		if isSidecar { // whose image may have no shell, and no mkdir either
			creator.Command = []string{workspacePath + "/tini-static", "-e", "1", "-e", "126", "-e", "127", "--", "mkdir", "-p", "-m", "777"}
			creator.VolumeMounts = []corev1.VolumeMount{d.workspaceMount()}
			creator.Env = slices.DeleteFunc(slices.Clone(c.Env), func(e corev1.EnvVar) bool {
				return !strings.Contains(d.Config.WorkspaceMountSubPathExpr, "$("+e.Name+")")
			})
		}
		creator.Args = directories
		d.mountCacheRoot(&creator)
		creators = append(creators, creator)
	}
	afterCopyAgent := slices.IndexFunc(d.pod.InitContainers, hasName(kubejob.CopyAgentContainer)) + 1
	d.pod.InitContainers = slices.Insert(d.pod.InitContainers, afterCopyAgent, creators...)
}

package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Fit is what it takes to run a job in a pod that was started before it.
type Fit struct {
	// Obstacle says why no such pod will do. If it is set, nothing else is.
	Obstacle string
	Shape    Shape
	// Ticket is the data of that pod's Secret.
	Ticket map[string][]byte
	// Images are those whose digests have to be verified before the job claims a pod.
	Images []TaggedImage
	// LearningObstacle says why the shape is not learned from this job. It is empty if the shape is.
	LearningObstacle string
}

func (d *draft) fit(t ticket) *Fit {
	if obstacle := d.obstacleToWarmth(); obstacle != "" {
		return &Fit{Obstacle: obstacle}
	}
	if slices.ContainsFunc(t, ticketVar.needsExpansion) {
		return &Fit{Obstacle: "Kubernetes has to expand $(NAME) in its command"}
	}
	shape, images := d.outline(), d.listTaggedImages()
	return &Fit{Shape: shape, Ticket: d.files(t), Images: images, LearningObstacle: d.findLearningObstacle(shape, images)}
}

// ExampleShape is the shape of a step that an operator has listed.
func ExampleShape(in Input) (Shape, error) {
	in.Example = true
	d, notices, err := shaped(in)
	if err == nil {
		err = notices.Err() // an operator wrote this step, and can be held to it
	}
	switch {
	case err != nil:
		return Shape{}, err
	case d.hasCache():
		return Shape{}, problem("kubernetes.cache", "a cache belongs to a pipeline, so only warm-budget can park such a pod; remove it")
	case d.obstacleToWarmth() != "":
		return Shape{}, problem("kubernetes", "such a step cannot have a warm pod, since %s", d.obstacleToWarmth())
	}
	return d.outline(), nil
}

// Parked renders the Job of a pod of the shape, which waits at its gate for a job.
func (s Shape) Parked(cfg *api.Config, name string) *batchv1.Job {
	var template corev1.PodTemplateSpec
	_ = json.Unmarshal(s.encoded, &template) // it was encoded from one
	d := &draft{Config: cfg, pod: template.Spec}
	d.addLateChannel(true, true)

	meta := template.ObjectMeta
	meta.Labels = merged(meta.Labels, s.labels)
	meta.Annotations = kubejob.OmitFalseDoNotDisrupt(merged(meta.Annotations, s.annotations, kubejob.DisruptionMarks(false)))
	job := d.jobWith(meta)
	job.Name = name
	nameTicket(job)
	return job
}

// obstacleToWarmth says why the pod would behave differently if it started before its job, or is empty.
func (d *draft) obstacleToWarmth() string {
	switch {
	case d.plugin.Warm != nil && !*d.plugin.Warm:
		return "it has warm: false"
	case d.hasRestrictedEgress():
		return "it is a fork's pull request, whose egress policy must apply from the pod's creation"
	case d.hold > 0:
		return "it has holdOnFailure"
	case d.group.Gated():
		return "it starts together with a gang or with objects of its own"
	case d.group.KueueQueue+d.group.VolcanoQueue != "":
		return "it goes through the cluster's batch scheduler"
	case d.pod.ActiveDeadlineSeconds != nil:
		return "its pod's activeDeadlineSeconds would run while it is parked"
	}
	return cmp.Or(d.readerOfTheJob(), d.earlyUserOfStorage())
}

// readerOfTheJob finds a container that would be told of the job by the downward API.
func (d *draft) readerOfTheJob() string {
	for c := range d.all() {
		// These do their work before any ticket, and a new pod's names hold the job's UUID.
		startsEarly := !slices.Contains(ownContainers, c.Name) && !slices.Contains(d.commandNames(), c.Name)
		for _, path := range d.fieldsReadBy(c) {
			if d.comesWithTheJob(path) || (startsEarly && nameField.MatchString(path)) {
				return fmt.Sprintf("container %s reads %s", c.Name, path)
			}
		}
	}
	return ""
}

var (
	metadataField = regexp.MustCompile(`^metadata\.(?:labels|annotations)(?:\['(.*)'\])?$`)
	nameField     = regexp.MustCompile(`^metadata\.(?:name|labels\['(?:batch\.kubernetes\.io/)?job-name'\])$`)
)

func (d *draft) comesWithTheJob(fieldPath string) bool {
	m := metadataField.FindStringSubmatch(fieldPath)
	return m != nil && (m[1] == "" || (kubejob.FollowsClaim(m[1]) && d.annotations[m[1]] == ""))
}

// fieldsReadBy leaves out a variable that is there to give the workspace its path.
func (d *draft) fieldsReadBy(c *corev1.Container) (paths []string) {
	for _, e := range c.Env {
		if e.ValueFrom != nil && e.ValueFrom.FieldRef != nil {
			path := e.ValueFrom.FieldRef.FieldPath
			if !nameField.MatchString(path) || !strings.Contains(d.Config.WorkspaceMountSubPathExpr, "$("+e.Name+")") {
				paths = append(paths, path)
			}
		}
	}
	for _, m := range c.VolumeMounts {
		for _, file := range downwardFiles(*d.volume(m.Name)) {
			if file.FieldRef != nil {
				paths = append(paths, file.FieldRef.FieldPath)
			}
		}
	}
	return paths
}

func downwardFiles(v corev1.Volume) (files []corev1.DownwardAPIVolumeFile) {
	if v.DownwardAPI != nil {
		return v.DownwardAPI.Items
	}
	if v.Projected != nil {
		for _, source := range v.Projected.Sources {
			if source.DownwardAPI != nil {
				files = append(files, source.DownwardAPI.Items...)
			}
		}
	}
	return files
}

// earlyUserOfStorage finds an init container that uses shared storage. In a warm pod it would run too early: before an earlier step
// has written there, or while another job uses it.
func (d *draft) earlyUserOfStorage() string {
	for _, c := range d.pod.InitContainers {
		for _, m := range c.VolumeMounts {
			if isSidecar := c.RestartPolicy != nil; !isSidecar && m.SubPathExpr == "" && isSharedStorage(d.volume(m.Name)) {
				return fmt.Sprintf("init container %s mounts %s, which outlives the pod", c.Name, m.Name)
			}
		}
	}
	return ""
}

func isSharedStorage(v *corev1.Volume) bool {
	rest := v.VolumeSource
	rest.EmptyDir, rest.Ephemeral, rest.Image = nil, nil, nil
	rest.ConfigMap, rest.Secret, rest.Projected, rest.DownwardAPI = nil, nil, nil, nil
	return rest != corev1.VolumeSource{}
}

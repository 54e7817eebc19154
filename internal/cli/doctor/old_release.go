package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/cli/release"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

const helmReleaseAnnotation = "meta.helm.sh/release-name"

// oldRelease is a running release of agent-stack-k8s.
type oldRelease struct {
	// name is Helm's, and empty if something else applied the chart.
	name            string
	deployment      string
	controllerImage string
	// config is its config file, and env its controller's environment.
	config []byte
	env    map[string]string
	// agentImage is empty if neither of those sets it.
	agentImage string
	// usesOldDefaultQueue is set if it names no queue, and its default is not Slipway's.
	usesOldDefaultQueue bool
}

// findOldRelease returns nil if the namespace has none that the options ask for.
func (e *exam) findOldRelease(ctx context.Context) (*oldRelease, error) {
	list, err := e.Client.AppsV1().Deployments(e.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("looking for a release of agent-stack-k8s: %w", err)
	}
	found := slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool {
		return !isOldController(&d) || e.Release != "" && e.Release != releaseName(&d)
	})
	if len(found) == 0 {
		return nil, nil
	}
	if len(found) > 1 {
		var names []string
		for _, d := range found {
			names = append(names, releaseName(&d))
		}
		return nil, fmt.Errorf("namespace %s has several releases; choose with --release from %s", e.Namespace, strings.Join(names, ", "))
	}
	return e.readOldRelease(ctx, &found[0])
}

func releaseName(d *appsv1.Deployment) string {
	return cmp.Or(d.Annotations[helmReleaseAnnotation], d.Name)
}

// isOldController goes by the names that the chart gives, since the image may be a mirror's.
func isOldController(d *appsv1.Deployment) bool {
	pod := d.Spec.Template
	hasConfig := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.ConfigMap != nil && v.ConfigMap.Name == d.Name+"-config"
	})
	return hasConfig && controllerOf(d) != nil && pod.Spec.ServiceAccountName == d.Name+"-controller" && pod.Labels[release.Label] == ""
}

func controllerOf(d *appsv1.Deployment) *corev1.Container {
	for _, container := range d.Spec.Template.Spec.Containers {
		if container.Name == "controller" {
			return &container
		}
	}
	return nil
}

func (e *exam) readOldRelease(ctx context.Context, d *appsv1.Deployment) (*oldRelease, error) {
	controller := controllerOf(d)
	old := &oldRelease{name: d.Annotations[helmReleaseAnnotation], deployment: d.Name, controllerImage: controller.Image}
	file, err := e.Client.CoreV1().ConfigMaps(d.Namespace).Get(ctx, d.Name+"-config", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if err := old.setConfig(file.Data["config.yaml"]); err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", file.Name, err)
	}
	old.env, err = e.readEnv(ctx, controller)
	if err != nil {
		return nil, fmt.Errorf("reading the env of Deployment %s, which can override its config: %w", d.Name, err)
	}
	delete(old.env, render.TokenKey) // the token that counts is the one in agent-token-secret
	old.agentImage = cmp.Or(old.env["IMAGE"], old.agentImage)
	return old, nil
}

// setConfig keeps the last of a repeated key. The old chart writes the user's keys after its own, and Slipway's merges them.
func (o *oldRelease) setConfig(text string) error {
	root, err := decode.Parse([]byte(text))
	if err != nil {
		return err
	}
	if root.Kind == yaml.MappingNode {
		values := map[string]*yaml.Node{}
		for pair := range slices.Chunk(root.Content, 2) {
			values[pair[0].Value] = pair[1]
		}
		var kept []*yaml.Node
		for pair := range slices.Chunk(root.Content, 2) {
			if values[pair[0].Value] == pair[1] {
				kept = append(kept, pair...)
			}
		}
		root.Content = kept
		if image := values["image"]; image != nil && image.Tag == "!!str" {
			o.agentImage = image.Value
		}
	}
	o.config, err = yaml.Marshal(root)
	return err
}

// readEnv resolves what the chart's values can put in a container's environment.
func (e *exam) readEnv(ctx context.Context, container *corev1.Container) (map[string]string, error) {
	env := map[string]string{}
	for _, from := range container.EnvFrom {
		if from.SecretRef == nil {
			continue
		}
		data, err := e.readSecret(ctx, from.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		maps.Copy(env, data)
	}
	for _, variable := range container.Env {
		value, err := e.valueOf(ctx, variable)
		if err != nil {
			return nil, err
		}
		env[variable.Name] = value
	}
	return env, nil
}

func (e *exam) valueOf(ctx context.Context, variable corev1.EnvVar) (string, error) {
	from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
	if ref := from.SecretKeyRef; ref != nil {
		data, err := e.readSecret(ctx, ref.Name)
		return data[ref.Key], unlessOptional(err, ref.Optional)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		configMap, err := e.Client.CoreV1().ConfigMaps(e.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return configMap.Data[ref.Key], unlessOptional(err, ref.Optional)
	}
	if ref := from.FieldRef; ref != nil && ref.FieldPath == "metadata.namespace" {
		return e.Namespace, nil
	}
	return variable.Value, nil
}

func unlessOptional(err error, optional *bool) error {
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		return nil
	}
	return err
}

func (e *exam) readSecret(ctx context.Context, name string) (map[string]string, error) {
	secret, err := e.Client.CoreV1().Secrets(e.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, nil
}

package preview

import (
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// The checks in this file only warn, since a hook or a webhook can mend what they find.

var dockerPlugins = []string{"docker", "docker-compose"}

// pluginName is docker for github.com/buildkite-plugins/docker-buildkite-plugin#v5.
func pluginName(source string) string {
	source, _, _ = strings.Cut(source, "#")
	return strings.TrimSuffix(strings.TrimSuffix(path.Base(source), ".git"), "-buildkite-plugin")
}

func (p *preview) checkPlugins(step *pipeline.Step, job *api.Job, pod *corev1.PodSpec) {
	for _, listed := range step.Plugins {
		name := pluginName(listed.Source)
		nearest, isNear := decode.Suggest(name, []string{"kubernetes"})
		switch {
		case slices.Contains(dockerPlugins, name) && job.Env["DOCKER_HOST"] == "" && !hasDaemon(pod):
			p.warn(listed.Place, "the %s plugin needs a Docker daemon, and the pod has none; "+
				"use image: and sidecars in its place, or a resource_class that has a daemon", name)
		case isNear && name != nearest && len(name) < len(nearest)+3:
			p.warn(listed.Place, "this is not the kubernetes plugin, so the agent would try to clone it; correct its name")
		}
	}
}

func hasDaemon(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
		return strings.Contains(c.Image, "dind") ||
			slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == "DOCKER_HOST" }) ||
			slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
				return strings.HasSuffix(m.MountPath, "docker.sock") || slices.Contains([]string{"/run", "/var/run"}, path.Clean(m.MountPath))
			})
	})
}

// servers are the names of images that people run beside their tests, and of the programs in them.
var servers = []string{
	"cassandra", "clickhouse-server", "cockroach", "couchdb", "dynamodb-local", "elasticsearch", "kafka", "localstack", "mariadb",
	"mariadbd", "memcached", "minio", "mongo", "mongod", "mysql", "mysqld", "opensearch", "pgvector", "postgis", "postgres",
	"postgresql", "rabbitmq", "redis", "redis-server", "timescaledb", "valkey", "valkey-server", "docker-entrypoint.sh",
}

// checkServers finds a database among several command containers. One that is alone, or has a command of its own, is there for its client.
func (p *preview) checkServers(step *pipeline.Step, job *api.Job) {
	settings, _, _ := plugin.Parse(job.Env["BUILDKITE_PLUGINS"])
	if settings == nil || settings.PodSpec == nil || len(settings.PodSpec.Containers) < 2 {
		return
	}
	for i, c := range settings.PodSpec.Containers {
		name, _, _ := strings.Cut(path.Base(c.Image), ":")
		name, _, _ = strings.Cut(name, "@")
		if slices.Contains(servers, name) && (len(c.Command) == 0 || slices.Contains(servers, path.Base(c.Command[0]))) {
			p.warn(p.pipeline.Locate(step, "kubernetes.podSpec.containers["+strconv.Itoa(i)+"]"),
				"each of these containers runs a command in its turn, so %s would not be up while the others run; move it to sidecars", name)
		}
	}
}

package integration

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/testenv/plugintest"
)

// Every run tries the same inputs. To explore, give -rapid.seed=0 -rapid.checks=10000.
func init() {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

// Each part of these inputs is valid, so any refusal is of Slipway's making.
func TestPropertyValidPartsMakeAValidJob(t *testing.T) {
	server := newDryRun(t)
	var tried, accepted int
	rapid.Check(t, func(t *rapid.T) {
		tried++
		job, err := server.render(plugintest.Config().Draw(t, "config"), plugintest.Valid().Draw(t, "settings"))
		if err != nil {
			return
		}
		if faults := server.faults(t, job); len(faults) > 0 {
			t.Fatalf("the Job is refused: %v", faults)
		}
		accepted++
	})
	t.Logf("%d of %d inputs became accepted Jobs", accepted, tried)
	if !t.Failed() && accepted < tried/2 {
		t.Error("that is too few to show much; the renderer refuses too many, or the generator has decayed")
	}
}

// These inputs can be wrong in themselves. The API server may then refuse the
// Job, but only for faults that it also finds in what the user wrote.
func TestPropertyRefusalsAreTheUsersOwn(t *testing.T) {
	server := newDryRun(t)
	for name, generator := range map[string]*rapid.Generator[string]{"typed": plugintest.Typed(), "damaged": plugintest.Damaged()} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			settings := generator.Draw(t, "settings")
			job, err := server.render(api.DefaultConfig(), settings)
			if err != nil {
				return
			}
			faults := server.faults(t, job)
			for _, written := range asWritten(t, settings) {
				if len(faults) == 0 {
					return
				}
				own := server.faults(t, written)
				faults = slices.DeleteFunc(faults, func(f metav1.StatusCause) bool {
					return slices.ContainsFunc(own, func(o metav1.StatusCause) bool { return kindOf(o) == kindOf(f) })
				})
			}
			if len(faults) > 0 {
				t.Fatalf("the Job is refused for faults that the user's parts lack: %v", faults)
			}
		}))
	}
}

// dryRun puts Jobs to the API server without creating them.
type dryRun struct {
	*world
	client kubernetes.Interface
}

func newDryRun(t *testing.T) dryRun {
	w := newControlPlaneWorld(t)
	config := rest.CopyConfig(w.cluster.Config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	w.must(err)
	return dryRun{w, client}
}

func (d dryRun) render(cfg api.Config, settings string) (*batchv1.Job, error) {
	cfg.Namespace = d.namespace
	cfg.Policy.Allow.PodSecurity = "privileged" // so that the API server gets to judge every kind of pod
	result, err := render.Job(render.Input{Config: &cfg, Job: plugintest.Job(settings)})
	if err == nil && result.Cache != nil && cfg.Caches != nil {
		render.WithCacheVolume(result.Job, &cfg, result.Cache, kubejob.CacheLease{Claim: "claim"}, "news")
	}
	return result.Job, err
}

func (d dryRun) faults(t *rapid.T, job *batchv1.Job) []metav1.StatusCause {
	_, err := d.client.BatchV1().Jobs(d.namespace).Create(d.Context(), job, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) {
		return withoutEchoes(status.Status().Details.Causes)
	}
	if err != nil {
		t.Fatal(err)
	}
	return nil
}

// withoutEchoes drops the complaints about mounts of a volume that is itself at fault.
func withoutEchoes(faults []metav1.StatusCause) []metav1.StatusCause {
	if !slices.ContainsFunc(faults, func(f metav1.StatusCause) bool { return strings.Contains(f.Field, ".volumes[") }) {
		return faults
	}
	return slices.DeleteFunc(faults, func(f metav1.StatusCause) bool { return f.Type == metav1.CauseTypeFieldValueNotFound })
}

// position matches what rendering changes in the path of a value that it passes on.
var position = regexp.MustCompile(`\[\d+\]|(initC|c)ontainers`)

func kindOf(fault metav1.StatusCause) string {
	return string(fault.Type) + position.ReplaceAllString(fault.Field, "")
}

// asWritten returns Jobs that hold the user's parts and nothing of Slipway's:
// one of the podSpec, one of the patch and one of all the other keys.
func asWritten(t *rapid.T, text string) (jobs []*batchv1.Job) {
	settings, _, err := plugin.Parse(plugintest.Job(text).Env["BUILDKITE_PLUGINS"])
	if err != nil {
		t.Fatal(err)
	}
	var patch *corev1.PodSpec
	_ = json.Unmarshal(settings.PodSpecPatch, &patch) // there may be none
	for _, spec := range []*corev1.PodSpec{settings.PodSpec, patch, otherParts(settings)} {
		if spec == nil {
			continue
		}
		spec.RestartPolicy = corev1.RestartPolicyNever
		spec.Containers = append(spec.Containers, corev1.Container{})
		completeContainers("init", spec.InitContainers)
		completeContainers("main", spec.Containers)
		meta := metav1.ObjectMeta{Name: "as-written", Labels: settings.Metadata.Labels, Annotations: settings.Metadata.Annotations}
		template := corev1.PodTemplateSpec{ObjectMeta: meta, Spec: *spec}
		jobs = append(jobs, &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: template}})
	}
	return jobs
}

// completeContainers keeps what a user may leave out from excusing a bad name or image.
func completeContainers(prefix string, containers []corev1.Container) {
	for i := range containers {
		containers[i].Name, containers[i].Image = fmt.Sprint(prefix, i), "alpine"
	}
}

func otherParts(settings *plugin.Kubernetes) *corev1.PodSpec {
	spec := &corev1.PodSpec{InitContainers: settings.Sidecars}
	for i := range spec.InitContainers {
		spec.InitContainers[i].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	for _, params := range []api.ContainerParams{
		{EnvFrom: settings.GitEnvFrom, ExtraVolumeMounts: settings.ExtraVolumeMounts},
		settings.Checkout.ContainerParams, settings.CommandParams.ContainerParams, settings.SidecarParams,
	} {
		spec.Containers = append(spec.Containers, corev1.Container{EnvFrom: params.EnvFrom, VolumeMounts: params.ExtraVolumeMounts})
	}
	if volume := settings.Checkout.GitMirrors.Volume; volume != nil {
		spec.Volumes = append(spec.Volumes, *volume)
	}
	if secret := settings.Checkout.GitCredentialsSecret; secret != nil {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "credentials", Secret: secret})
	}
	return spec
}

package local

import (
	"context"
	"errors"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/render/objects"
)

// confinedConfig keeps what a user's config says about pods, and replaces all
// that it says about Buildkite and about where the controller works.
func (r *run) confinedConfig(endpoint string, kinds []string) api.Config {
	cfg := r.cfg
	cfg.Source, cfg.AgentConfig.Endpoint = "stacks", endpoint
	cfg.AgentToken, cfg.AgentTokenFile, cfg.AgentTokenSecret = r.agentToken, "", r.id
	cfg.Org, cfg.BuildkiteToken, cfg.ClusterUUID, cfg.GraphQLEndpoint = "", "", "", ""
	cfg.BuildkiteTokenFile, cfg.RestrictForkEgress = "", false
	cfg.Namespace, cfg.ID = r.cluster.namespace, r.id
	cfg.Queue, cfg.Queues, cfg.Tags = queue, nil, nil
	cfg.RetryOn, cfg.SharedQueue, cfg.WarmPods, cfg.WarmBudget = nil, false, nil, nil
	cfg.Tenants, cfg.FairShare, cfg.Capacity, cfg.Preemption, cfg.AdmissionChecks = nil, "", "", nil, nil
	cfg.CapacityGate = api.CapacityGate{}
	cfg.Gangs, cfg.AllowedResources = true, kinds
	cfg.MaxHold, cfg.OwnRepositories = longestHold, []string{stableRepository}
	cfg.EnableJobAcquisitionTokens = false // the run's own token is worth nothing elsewhere
	cfg.StatusHost, cfg.StatusPort = "127.0.0.1", r.statusPort
	cfg.PrometheusPort, cfg.HealthPort, cfg.ProfilerAddress = 0, 0, "" // a run listens on one address only
	cfg.AgentConfig.VerificationFailureBehavior = "warn"               // nobody has signed the file
	cfg.PollInterval = 0                                               // polls cost nothing here
	return cfg
}

// usableKinds lists the kinds that steps may create in a local run. Only the cluster and the user's own credentials limit them.
func (r *run) usableKinds(ctx context.Context) []string {
	client := objects.Client{Dynamic: r.cluster.dynamic, Namespace: r.cluster.namespace}
	return slices.DeleteFunc(objects.Listable(), func(name string) bool {
		err := client.Check(ctx, objects.KindNamed(name))
		return errors.Is(err, objects.ErrNoKind) || apierrors.IsForbidden(err)
	})
}

// confinedClient edits each Job after every patch and template, so that its agent calls the stand-in with the run's token.
type confinedClient struct {
	kubernetes.Interface
	agentEnv []corev1.EnvVar
}

func (r *run) confinedClient() confinedClient {
	token := &corev1.SecretKeySelector{Name: r.id, Key: render.TokenKey}
	return confinedClient{r.cluster.client, []corev1.EnvVar{
		{Name: "BUILDKITE_AGENT_ENDPOINT", Value: endpointAt(r.address)},
		{Name: render.TokenKey, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: token}},
	}}
}

func endpointAt(address string) string { return "http://" + address + "/v3" }

func (c confinedClient) BatchV1() batchclient.BatchV1Interface {
	return confinedBatch{c.Interface.BatchV1(), c.agentEnv}
}

type confinedBatch struct {
	batchclient.BatchV1Interface
	agentEnv []corev1.EnvVar
}

func (c confinedBatch) Jobs(namespace string) batchclient.JobInterface {
	return confinedJobs{c.BatchV1Interface.Jobs(namespace), c.agentEnv}
}

type confinedJobs struct {
	batchclient.JobInterface
	agentEnv []corev1.EnvVar
}

func (c confinedJobs) Create(ctx context.Context, job *batchv1.Job, opts metav1.CreateOptions) (*batchv1.Job, error) {
	job = job.DeepCopy()
	for i := range job.Spec.Template.Spec.Containers {
		container := &job.Spec.Template.Spec.Containers[i]
		if container.Name != kubejob.AgentContainer {
			continue
		}
		// A flag would beat the env.
		if strings.Contains(strings.Join(slices.Concat(container.Command, container.Args), " "), "-endpoint") {
			return nil, apierrors.NewInvalid(batchv1.SchemeGroupVersion.WithKind("Job").GroupKind(), job.Name, field.ErrorList{
				field.Forbidden(
					field.NewPath("containers").Key(kubejob.AgentContainer),
					"slipway local chooses the agent's endpoint; remove --endpoint",
				),
			})
		}
		for _, pinned := range c.agentEnv {
			container.Env = slices.DeleteFunc(container.Env, func(e corev1.EnvVar) bool { return e.Name == pinned.Name })
			container.Env = append(container.Env, pinned)
		}
	}
	return c.JobInterface.Create(ctx, job, opts)
}

package simnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/buildkite/agentapi"
	"github.com/slipway-ci/slipway/internal/render/gate"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// LogLine is the whole log of a simulated job.
const LogLine = "This pod is simulated: no checkout and no command ran.\n"

const (
	agentContainer = "agent"

	// exitNotAcquirable is the real agent's status when a job is not its to run.
	exitNotAcquirable = 27
	// exitSignalled is what it reports for a job that it had to stop.
	exitSignalled = -1
	// reasonStopped goes with that status when the agent itself was told to stop.
	reasonStopped = "agent_stop"
)

var (
	errCancelled = errors.New("the job was cancelled")
	errStopped   = errors.New("the pod was stopped under its job")
)

// An assignment is what a pod's agent was told.
type assignment struct {
	uuid, endpoint, token, tags, awaitsToken string
	// taken is set once its gate has been told that another agent has the job.
	taken bool
	// exitStatus is that of its job, once it has run.
	exitStatus int
}

func (a *assignment) fields() map[string]*string {
	return map[string]*string{
		"BUILDKITE_AGENT_ACQUIRE_JOB": &a.uuid,
		"BUILDKITE_AGENT_ENDPOINT":    &a.endpoint,
		"BUILDKITE_AGENT_TOKEN":       &a.token,
		"BUILDKITE_AGENT_TAGS":        &a.tags,
		gate.TokenVar:                 &a.awaitsToken,
	}
}

// assignmentOf returns nil for a pod that has no job to acquire and waits for none.
func (p *Pool) assignmentOf(ctx context.Context, pod *corev1.Pod) (*assignment, error) {
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == agentContainer })
	if i < 0 {
		return nil, nil
	}
	var job assignment
	fields := job.fields()
	for _, env := range pod.Spec.Containers[i].Env {
		if field := fields[env.Name]; field != nil {
			var err error
			*field, err = p.resolve(ctx, pod.Namespace, env)
			if err != nil {
				return nil, err
			}
		}
	}
	if job.uuid == "" && channelOf(pod).secret == "" {
		return nil, nil
	}
	return &job, nil
}

func (p *Pool) resolve(ctx context.Context, namespace string, env corev1.EnvVar) (string, error) {
	if env.ValueFrom == nil || env.ValueFrom.SecretKeyRef == nil {
		return env.Value, nil
	}
	p.calls <- struct{}{}
	defer func() { <-p.calls }()
	ref := env.ValueFrom.SecretKeyRef
	secret, err := p.client.CoreV1().Secrets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	value, ok := secret.Data[ref.Key]
	if !ok {
		return "", fmt.Errorf("couldn't find key %s in Secret %s/%s", ref.Key, namespace, ref.Name)
	}
	return string(value), nil
}

// playAgent ends as the real agent does: with success, whatever became of a
// job that it ran.
func (p *Pool) playAgent(ctx, wanted context.Context, pod *corev1.Pod, job *assignment) ending {
	switch err := p.runAgent(ctx, wanted, pod, job); {
	case err == nil && job.exitStatus > 0 && holdOf(pod) > 0:
		return p.hold(ctx, wanted, pod, job.exitStatus)
	case err == nil:
		return ending{}
	case errors.Is(err, errStopped):
		return ending{container: agentContainer, othersCode: exitTerminated}
	case errors.Is(err, agentapi.ErrNotAcquirable):
		return ending{container: agentContainer, code: exitNotAcquirable, message: err.Error()}
	default:
		return ending{container: agentContainer, code: 1, message: err.Error()}
	}
}

func (p *Pool) runAgent(ctx, wanted context.Context, pod *corev1.Pod, assigned *assignment) error {
	if assigned.taken {
		return agentapi.ErrNotAcquirable
	}
	if assigned.endpoint == "" {
		return errors.New("a simulated agent has no default endpoint: set BUILDKITE_AGENT_ENDPOINT")
	}
	agent, err := agentapi.NewClient(p.buildkite, assigned.endpoint, assigned.token).Register(ctx, agentapi.Registration{
		Name:    pod.Name,
		Version: tool.AgentVersion,
		Tags:    strings.FieldsFunc(assigned.tags, func(r rune) bool { return r == ',' }),
	})
	if err != nil {
		return err
	}
	if err := agent.Connect(ctx); err != nil {
		return err
	}
	defer func() { _ = agent.Disconnect(ctx) }()

	job, err := agent.Acquire(ctx, assigned.uuid)
	if err != nil {
		return err
	}
	if err := job.Start(ctx); err != nil {
		return err
	}
	if err := job.UploadChunk(ctx, LogLine); err != nil {
		return err
	}
	exitStatus, signalReason := p.runJob(wanted, pod, job)
	assigned.exitStatus = exitStatus
	if err := job.Finish(ctx, exitStatus, signalReason); err != nil || signalReason != reasonStopped {
		return err
	}
	return errStopped
}

func (p *Pool) runJob(wanted context.Context, pod *corev1.Pod, job *agentapi.Job) (exitStatus int, signalReason string) {
	running, end := context.WithCancelCause(wanted)
	defer end(nil)
	p.running.Go(func() {
		_ = wait.PollUntilContextCancel(running, p.options.CancelPoll, false, func(ctx context.Context) (bool, error) {
			if state, _ := job.State(ctx); slices.Contains([]string{"canceling", "canceled", "timing_out", "timed_out"}, state) {
				end(errCancelled)
			}
			return false, nil
		})
	})
	exitStatus = p.options.Hold(running, pod)
	switch {
	case errors.Is(context.Cause(running), errCancelled):
		return exitSignalled, "cancel"
	case wanted.Err() != nil:
		return exitSignalled, reasonStopped
	default:
		return exitStatus, ""
	}
}

package debug

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

//go:embed shell.sh
var shellScript string

var errNotStarted = errors.New("the container has not started yet; see slipway why")

// Shell runs a command, or given none a shell, in a container of the job: the one named, or else its command's.
// A command that fails gives an exec.CodeExitError.
func (p Pod) Shell(ctx context.Context, container string, command []string, in *os.File, out, errOut io.Writer) error {
	container, err := p.runningContainer(container)
	if err != nil {
		return err
	}
	streams := remotecommand.StreamOptions{Stdin: in, Stdout: out, Stderr: errOut}
	if file, isFile := out.(*os.File); isFile && term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(file.Fd())) {
		state, err := term.MakeRaw(int(in.Fd()))
		if err != nil {
			return fmt.Errorf("setting up the terminal: %w", err)
		}
		defer func() { _ = term.Restore(int(in.Fd()), state) }()
		sizes, stop := context.WithCancel(ctx)
		defer stop()
		streams.Tty, streams.Stderr, streams.TerminalSizeQueue = true, nil, &terminal{ctx: sizes, file: file}
	}
	err = p.exec(ctx, container, slices.Concat([]string{"-c", gate.Compact(shellScript), "slipway-shell"}, command), streams)
	if _, hasRun := errors.AsType[exec.CodeExitError](err); err != nil && !hasRun && p.Status.Phase == corev1.PodPending {
		return fmt.Errorf("%w (%w)", errNotStarted, err)
	}
	return err
}

// Release ends the hold from within, so that the pod ends as it would have at its time.
func (p Pod) Release(ctx context.Context, out io.Writer) error {
	notHeld := fmt.Errorf("the pod of job %s is not held", kubejob.UUID(p))
	container, err := p.runningContainer("")
	if err != nil || p.Annotations[kubejob.HoldAnnotation] == "" {
		return notHeld
	}
	// It says so first, since it ends with its container.
	const script = `read -r pid <"` + gate.HoldPath + `/$BUILDKITE_CONTAINER_ID.pid" || exit 0; echo released; kill "$pid"`
	var said strings.Builder
	err = p.exec(ctx, container, []string{"-c", script}, remotecommand.StreamOptions{Stdout: &said})
	if !strings.Contains(said.String(), "released") {
		return cmp.Or(err, notHeld)
	}
	_, err = fmt.Fprintf(out, "Released the pod of job %s.\n", kubejob.UUID(p))
	return err
}

// runningContainer checks a name, or given none finds the command container whose turn it is.
func (p Pod) runningContainer(name string) (string, error) {
	if err := p.checkName(name); err != nil {
		return "", err
	}
	candidates := []string{name}
	if name == "" {
		candidates = []string{p.Spec.Containers[0].Name} // in a pod of agent-stack-k8s
		_ = json.Unmarshal([]byte(p.Annotations[kubejob.WorkersAnnotation]), &candidates)
		candidates = slices.DeleteFunc(candidates, func(worker string) bool { return worker == kubejob.CheckoutContainer })
	}
	for _, candidate := range candidates {
		if slices.ContainsFunc(p.statuses(), func(s corev1.ContainerStatus) bool { return s.Name == candidate && s.State.Running != nil }) {
			return candidate, nil
		}
	}
	switch {
	case p.Status.Phase == corev1.PodPending && p.Spec.NodeName != "":
		return candidates[0], nil // the status can be seconds behind the job's log, so only the kubelet can tell
	case p.Status.Phase == corev1.PodPending:
		return "", errNotStarted
	case name == "" && p.Annotations[kubejob.HoldAnnotation] != "":
		return "", errors.New("the job's container has ended: it did not fail in a way that can be held, or its hold is over; see its build page")
	case name != "":
		return "", fmt.Errorf("container %s is not running; see slipway logs", name)
	}
	return "", errors.New("the job's container has ended. To keep it next time, " +
		"set holdOnFailure: 30m in the step's kubernetes plugin, or SLIPWAY_HOLD_ON_FAILURE=30m in the build's env")
}

// shellOf is the shell that a container's gate runs in, which is the one program that its image must have.
func (p Pod) shellOf(container string) []string {
	for _, c := range p.containers() {
		if i := slices.Index(c.Command, gate.Name); c.Name == container && i > 2 {
			return c.Command[:i-2] // before -c and the script
		}
	}
	return []string{"/bin/sh"}
}

func (p Pod) exec(ctx context.Context, container string, args []string, streams remotecommand.StreamOptions) error {
	options := &corev1.PodExecOptions{
		Container: container, Command: slices.Concat(p.shellOf(container), args),
		Stdin: streams.Stdin != nil, Stdout: true, Stderr: streams.Stderr != nil, TTY: streams.Tty,
	}
	url := p.cluster.Client.CoreV1().RESTClient().Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).
		SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	webSocket, err := remotecommand.NewWebSocketExecutor(p.cluster.Config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	spdy, err := remotecommand.NewSPDYExecutor(p.cluster.Config, http.MethodPost, url)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(webSocket, spdy, httpstream.IsUpgradeFailure) // as kubectl does
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}

// terminal tells the container's terminal the size of the user's.
type terminal struct {
	ctx  context.Context
	file *os.File
	last remotecommand.TerminalSize
}

// Next blocks until the size has changed. It polls, since not every system has a signal for that.
func (t *terminal) Next() *remotecommand.TerminalSize {
	const interval = 250 * time.Millisecond
	for {
		width, height, err := term.GetSize(int(t.file.Fd()))
		if size := (remotecommand.TerminalSize{Width: uint16(width), Height: uint16(height)}); err == nil && size != t.last {
			t.last = size
			return &size
		}
		if rest.Sleep(t.ctx, clock.RealClock{}, interval) != nil {
			return nil
		}
	}
}

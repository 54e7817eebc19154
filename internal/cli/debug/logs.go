package debug

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// followInterval is how often a followed pod is looked at for containers that have started.
const followInterval = 500 * time.Millisecond

// LogOptions are the command line of `slipway logs`.
type LogOptions struct {
	Container string // empty for all
	Follow    bool
	Tail      int64 // negative for every line
}

// run is one run of a container, whose log the kubelet has.
type run struct {
	container, id string
	isPrevious    bool
}

// runs are in the order in which they started, as far as that is known.
func (p Pod) runs(container string) (runs []run) {
	for _, s := range p.statuses() {
		if container != "" && s.Name != container {
			continue
		}
		if last := s.LastTerminationState.Terminated; last != nil && last.ContainerID != "" {
			runs = append(runs, run{s.Name, last.ContainerID, true})
		}
		if s.State.Waiting == nil && s.ContainerID != "" {
			runs = append(runs, run{s.Name, s.ContainerID, false})
		}
	}
	return runs
}

// Logs prints each line behind its container's name. With Follow it goes on until the pod has ended.
func (p Pod) Logs(ctx context.Context, opts LogOptions, out io.Writer) error {
	if err := p.checkName(opts.Container); err != nil {
		return err
	}
	printer := &logPrinter{pod: p, opts: opts, out: out}
	if opts.Follow {
		return printer.follow(ctx)
	}
	runs := p.runs(opts.Container)
	if len(runs) == 0 {
		return errors.New("nothing has started yet; add --follow to wait, or see slipway why")
	}
	var failures []error // one log that is lost should not hide the rest
	for _, r := range runs {
		failures = append(failures, printer.print(ctx, r))
	}
	return errors.Join(failures...)
}

type logPrinter struct {
	pod  Pod
	opts LogOptions

	mu  sync.Mutex
	out io.Writer
}

func (l *logPrinter) follow(ctx context.Context) error {
	var streams errgroup.Group
	pod, seen := l.pod, sets.New[string]()
	for {
		for _, r := range pod.runs(l.opts.Container) {
			if !seen.Has(r.id) {
				seen.Insert(r.id)
				streams.Go(func() error { return l.print(ctx, r) })
			}
		}
		hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if hasEnded || rest.Sleep(ctx, clock.RealClock{}, followInterval) != nil {
			return streams.Wait()
		}
		current, err := pod.cluster.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) || ctx.Err() != nil:
			return streams.Wait()
		case err != nil:
			return fmt.Errorf("following pod %s: %w", pod.Name, err)
		}
		pod.Pod = current
	}
}

func (l *logPrinter) print(ctx context.Context, r run) error {
	label := r.container
	if r.isPrevious {
		label += " (previous run)"
	}
	request := &corev1.PodLogOptions{Container: r.container, Previous: r.isPrevious, Follow: l.opts.Follow && !r.isPrevious}
	if l.opts.Tail >= 0 {
		request.TailLines = &l.opts.Tail
	}
	err := l.copy(ctx, request, label)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("reading the log of %s: %w", label, err)
	}
	return nil
}

func (l *logPrinter) copy(ctx context.Context, request *corev1.PodLogOptions, label string) error {
	stream, err := l.pod.cluster.Client.CoreV1().Pods(l.pod.Namespace).GetLogs(l.pod.Name, request).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for lines := bufio.NewReader(stream); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		if line != "" {
			l.mu.Lock()
			fmt.Fprintf(l.out, "%s | %s\n", label, redact.Plain(strings.TrimSuffix(line, "\n")))
			l.mu.Unlock()
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

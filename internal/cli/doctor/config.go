package doctor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/app/config"
	"github.com/slipway-ci/slipway/internal/cli/release"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

func (e *exam) readConfig(ctx context.Context) (findings []finding) {
	path := e.Options.Config
	if path == "" {
		dir, err := os.MkdirTemp("", "slipway")
		if err == nil {
			defer func() { _ = os.RemoveAll(dir) }()
			path = filepath.Join(dir, "config.yaml")
			err = e.fetchConfig(ctx, path)
		}
		if apierrors.IsForbidden(err) {
			return wrong("Run this as someone who may read that, or give --config.", "%v", err)
		}
		if err != nil {
			return wrong("Install the chart, or give --config.", "%v", err)
		}
	}
	var overrides []config.Override
	if e.old != nil {
		overrides = config.EnvOverrides(e.old.env)
	}
	cfg, warnings, err := config.Load(path, overrides...)
	if err != nil {
		return wrong("Correct that in the config, which for a release is under config in its values.", "%v", err)
	}
	e.cfg = cfg
	if e.old != nil {
		e.applyCutover()
	}
	for _, warning := range warnings {
		findings = append(findings, finding{what: warning, fix: "Change that in the config.", unsure: true})
	}
	return findings
}

// fetchConfig writes the config of the release to a file. Where Slipway has none, that can be a release of agent-stack-k8s.
func (e *exam) fetchConfig(ctx context.Context, path string) (err error) {
	e.pod, err = e.Pod(ctx)
	if errors.Is(err, release.ErrNoController) {
		old, searchErr := e.findOldRelease(ctx)
		if old == nil {
			return cmp.Or(searchErr, err)
		}
		e.old = old
		return os.WriteFile(path, old.config, 0o600)
	}
	if err != nil {
		return err
	}
	source := e.volume("config").ConfigMap
	if source == nil {
		return errors.New("the controller's pod has no ConfigMap as its volume config")
	}
	file, err := e.Client.CoreV1().ConfigMaps(e.pod.Namespace).Get(ctx, source.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(file.Data["config.yaml"]), 0o600)
}

// volume is empty if the controller's pod has none of that name.
func (e *exam) volume(name string) corev1.Volume {
	if i := slices.IndexFunc(e.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		return e.pod.Spec.Volumes[i]
	}
	return corev1.Volume{}
}

// checkController looks at every pod, since an old one stays ready through a rollout that is stuck.
func (e *exam) checkController(ctx context.Context) (findings []finding) {
	if e.pod == nil {
		return nil
	}
	pods, err := e.Pods(ctx)
	if err != nil {
		return unchecked("listing them", err)
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && !release.IsReady(pod) {
			fix := "Mend what is above, and see: kubectl describe pod -n " + pod.Namespace + " " + pod.Name
			findings = append(findings, wrong(fix, "%s is not ready: %.500s", pod.Name, redact.Text(trouble(pod), nil))...)
		}
	}
	return findings
}

func trouble(pod corev1.Pod) string {
	for _, s := range pod.Status.ContainerStatuses {
		if last := s.LastTerminationState.Terminated; last != nil {
			return last.Reason + " " + last.Message
		}
		if s.State.Waiting != nil {
			return s.State.Waiting.Reason + " " + s.State.Waiting.Message
		}
	}
	return string(pod.Status.Phase)
}

package integration

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const (
	oldRepository = "ghcr.io/buildkite/agent-stack-k8s/controller"
	// unpulledImage is for upgrades that are judged by their objects.
	unpulledImage = "registry.invalid/slipway:1"
)

func TestDoctorsUpgradeKeepsTheAgent(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		values           string
		flags            []string
		deployment       string
		agent, id, queue string
	}{
		"the chart's default": {agent: "ghcr.io/buildkite/agent:3.136.2", id: oldID},
		"the user's with keys that repeat the chart's": {
			values: "config: {image: 'registry.invalid/agent:4', id: mine}",
			agent:  "registry.invalid/agent:4", id: "mine",
		},
		"the controller's default": {
			values: "image: " + oldRepository + ":0.52.0\nconfig: {image: null}",
			agent:  "ghcr.io/buildkite/agent:4.7.0", id: oldID,
		},
		"one in the env": {
			values: "controllerEnv: [{name: IMAGE, value: 'registry.invalid/agent:env'}]",
			agent:  "registry.invalid/agent:env", id: oldID,
		},
		"one that is asked for": {
			flags: []string{"--agent-image", "registry.invalid/agent:asked"},
			agent: "registry.invalid/agent:asked", id: oldID,
		},
		"a release with its own name": {
			values: "fullnameOverride: builds", deployment: "builds",
			agent: "ghcr.io/buildkite/agent:3.136.2", id: "builds",
		},
		"a release with the old defaults": {
			values: "image: " + oldRepository + ":0.27.0",
			agent:  "ghcr.io/buildkite/agent:3.136.2", queue: "kubernetes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			w.installIdleOldRelease(tc.values)
			w.runUpgrade(w.askDoctor(true, append(tc.flags, "--image", unpulledImage)...))

			cfg := w.releaseConfig(cmp.Or(tc.deployment, oldID))
			if cfg.Image != tc.agent || cfg.Policy.Mode != "warn" || cfg.ID != tc.id || cfg.Queue != tc.queue {
				t.Errorf("the upgrade gave image %q, policy.mode %q, id %q and queue %q", cfg.Image, cfg.Policy.Mode, cfg.ID, cfg.Queue)
			}
			// The next upgrade is an ordinary one.
			w.helm("upgrade", chart, "--reset-then-reuse-values", "--set=config.image=null")
		})
	}
}

func TestDoctorsUpgradeQuotesItsWords(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.installIdleOldRelease("")
	awkward := filepath.Join(t.TempDir(), "it's a $chart; (really)")
	w.must(os.CopyFS(awkward, os.DirFS(chart)))
	const agent = `{a b,replicas=7\$HOME'}`
	answer := w.askDoctor(false, "--chart", awkward, "--agent-image", agent, "--kubeconfig", w.cluster.Kubeconfig)

	if out, err := w.tryUpgrade(answer); err == nil || !strings.Contains(out, "set it to your image of Slipway") {
		t.Errorf("without an image, the command gave %v:\n%s", err, out)
	}
	w.runUpgrade(answer, "image="+unpulledImage)
	if got := w.releaseConfig(oldID).Image; got != agent {
		t.Errorf("the agent's image is %s, want %s", got, agent)
	}
}

func TestDoctorHoldsBackACutover(t *testing.T) {
	t.Parallel()
	for want, values := range map[string]string{
		"FAIL  config: invalid config: max-inflight":       "config: {max-inflight: 1}",
		"(env variable MAX_IN_FLIGHT)":                     "controllerEnv: [{name: MAX_IN_FLIGHT, value: many}]",
		"FAIL  the agent's image: the release names none,": "image: " + oldRepository + ":0.51.0\nconfig: {image: null}",
	} {
		t.Run(want, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			w.installIdleOldRelease(values)
			answer, ok := w.ask("doctor", "-n", w.namespace)
			if ok || !strings.Contains(answer, want) || strings.Contains(answer, "helm upgrade") {
				t.Errorf("doctor says:\n%s", answer)
			}
		})
	}
}

func TestDoctorGivesValuesForAReleaseWithoutHelm(t *testing.T) {
	w := newControlPlaneWorld(t)
	manifest := filepath.Join(t.TempDir(), "manifest.yaml")
	w.must(os.WriteFile(manifest, []byte(w.helm("template", oldChart, w.account())), 0o600))
	w.run("", w.tool(tool.Kubectl), "--kubeconfig", w.cluster.Kubeconfig, "-n", w.namespace, "apply", "-f", manifest)
	w.contains("doctor's answer", w.askDoctor(true), "Helm did not install it",
		"fullnameOverride="+oldID, "config.image=ghcr.io/buildkite/agent:3.136.2", "config.policy.mode=warn")
}

// installIdleOldRelease installs the old chart, and does not wait for its pod.
func (w *world) installIdleOldRelease(values string) {
	w.helm("install", oldChart, w.account(), w.values(values))
}

// askDoctor returns what doctor says of the world's release. With sound, nothing may be wrong.
func (w *world) askDoctor(sound bool, flags ...string) string {
	w.Helper()
	answer, ok := w.ask(append([]string{"doctor", "-n", w.namespace, "--chart", chart}, flags...)...)
	if sound && !ok {
		w.Fatalf("doctor says:\n%s", answer)
	}
	if slices.Contains(w.buildkite.Stacks(), "slipway-doctor") {
		w.Error("doctor left its stack registered")
	}
	return answer
}

// tryUpgrade gives a shell the command that ends doctor's answer.
func (w *world) tryUpgrade(answer string, env ...string) (string, error) {
	w.Helper()
	_, command, found := strings.Cut(answer, "\nhelm upgrade ")
	if !found {
		w.Fatalf("doctor printed no command:\n%s", answer)
	}
	cmd := exec.CommandContext(w.Context(), w.tool(tool.Bash), "-c", "helm upgrade "+command)
	cmd.Env = append(slices.Clone(env), "KUBECONFIG="+w.cluster.Kubeconfig, "HOME="+w.TempDir(), "PATH="+filepath.Dir(w.tool(tool.Helm)))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w *world) runUpgrade(answer string, env ...string) {
	w.Helper()
	if out, err := w.tryUpgrade(answer, env...); err != nil {
		w.Fatalf("the command failed: %v\n%s\n%s", err, answer, out)
	}
}

// releaseConfig reads the config file that the release with this full name has now.
func (w *world) releaseConfig(fullName string) (cfg api.Config) {
	file, err := w.k8s.CoreV1().ConfigMaps(w.namespace).Get(w.Context(), fullName+"-config", metav1.GetOptions{})
	w.must(err)
	w.must(yaml.Unmarshal([]byte(file.Data["config.yaml"]), &cfg))
	return cfg
}

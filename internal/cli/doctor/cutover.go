package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

const (
	oldChartName = "agent-stack-k8s"
	// oldDefaultQueue is what releases before v0.29 served when they had no tags.
	oldDefaultQueue = "kubernetes"
	// imageVariable stands for Slipway's image when none is given. The shell stops at it until it is set.
	imageVariable = `"${image:?set it to your image of Slipway}"`
)

// defaultAgents are the agent images of the releases of agent-stack-k8s for which they are known.
var defaultAgents = map[string]string{
	"0.47.0": "ghcr.io/buildkite/agent:3.136.2",
	"0.50.0": "ghcr.io/buildkite/agent:4.0.3",
	"0.52.0": "ghcr.io/buildkite/agent:4.7.0",
}

// version is nil unless the controller's image has one as its tag.
func (o *oldRelease) version() *version.Version {
	name, _, _ := strings.Cut(o.controllerImage, "@")
	parsed, _ := version.ParseSemantic(name[strings.LastIndex(name, ":")+1:])
	return parsed
}

func (o *oldRelease) isBefore(release string) bool {
	return o.version() != nil && o.version().LessThan(version.MustParseSemantic(release))
}

// agentImage is the image that the old release runs jobs with, or empty if there is no telling.
func (e *exam) agentImage() string {
	image := cmp.Or(e.AgentImage, e.old.agentImage)
	if image == "" && e.old.version() != nil {
		return defaultAgents[e.old.version().String()]
	}
	return image
}

// applyCutover makes the config the one that the upgrade will give, so that the checks are of that.
func (e *exam) applyCutover() {
	e.cfg.Image = cmp.Or(e.agentImage(), e.cfg.Image)
	e.cfg.Policy.Mode = "warn"
	e.old.usesOldDefaultQueue = e.old.isBefore("0.29.0") && e.cfg.Queue == "" && len(e.cfg.Tags) == 0
	if e.old.usesOldDefaultQueue {
		e.cfg.Queue = oldDefaultQueue
	}
}

func (e *exam) checkAgentImage(context.Context) []finding {
	if e.agentImage() != "" {
		return nil
	}
	return wrong("Read it from the agent container of one of its Jobs, and give it as --agent-image.",
		"the release names none, and the default of %s is not known", e.old.controllerImage)
}

// cutoverValues are the values that keep the release as it is under Slipway's chart, each as key=value.
func (e *exam) cutoverValues() []string {
	var values []string
	switch {
	case e.old.name == "":
		values = append(values, "fullnameOverride="+e.old.deployment)
	case e.old.deployment == defaultFullName(e.old.name): // any other comes from an override, which stays among the values
		values = append(values, "nameOverride="+oldChartName)
	}
	values = append(values, "config.image="+escapeValue(e.agentImage()), "config.policy.mode=warn")
	if e.cfg.ID == "" || e.old.isBefore("0.28.2") {
		values = append(values, "config.id=") // its Jobs have no label with the id
	}
	if e.old.usesOldDefaultQueue {
		values = append(values, "config.queue="+oldDefaultQueue)
	}
	return values
}

// defaultFullName is what the old chart calls a release's Deployment if no value overrides that.
func defaultFullName(release string) string {
	if !strings.Contains(release, oldChartName) {
		release += "-" + oldChartName
	}
	return strings.TrimSuffix(fmt.Sprintf("%.63s", release), "-")
}

// escapeValue keeps Helm from reading a value as a list, or as several values.
var escapeValue = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`).Replace

func (e *exam) upgradeCommand() string {
	helm := []string{"helm", "upgrade", e.old.name, e.Chart, "--namespace", e.Namespace}
	if e.Kubeconfig != "" {
		helm = append(helm, "--kubeconfig", e.Kubeconfig)
	}
	if e.Context != "" {
		helm = append(helm, "--kube-context", e.Context)
	}
	lines := []string{render.ShellWords(append(helm, "--reset-then-reuse-values"))}
	if e.Image == "" {
		lines = append(lines, "--set-string image="+imageVariable)
	} else {
		lines = append(lines, setFlag("image="+escapeValue(e.Image)))
	}
	for _, value := range e.cutoverValues() {
		lines = append(lines, setFlag(value))
	}
	return strings.Join(lines, " \\\n  ")
}

func setFlag(value string) string {
	return render.ShellWords([]string{"--set-string", redact.Line(value)})
}

// printCutover prints nothing if it cannot keep the agent.
func (e *exam) printCutover(out io.Writer, faults int) {
	if e.agentImage() == "" {
		return
	}
	fmt.Fprintf(out, "\nDeployment %s is agent-stack-k8s. The upgrade to Slipway below keeps its agent image,\n", e.old.deployment)
	fmt.Fprintln(out, "and only warns of the steps that Slipway would refuse.")
	if faults > 0 {
		fmt.Fprintln(out, "First mend each FAIL above.")
	}
	if e.old.name == "" {
		fmt.Fprintln(out, "Helm did not install it, so change its chart where it is deployed from. Set image to your image of Slipway, and:")
		fmt.Fprintf(out, "\n  %s\n", redact.Plain(strings.Join(e.cutoverValues(), "\n  ")))
		return
	}
	fmt.Fprintf(out, "\n%s\n", e.upgradeCommand())
}

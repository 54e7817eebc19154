package charts

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const alertRules = "PrometheusRule home/ci-slipway-alerts"

var withAlerts = release{values: "monitoring: {podMonitor: {deploy: true}, alertRules: {deploy: true, labels: {release: prometheus}}}"}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	rendered, dir := withAlerts.render(t), t.TempDir()
	if got := rendered.at(t, alertRules, ".metadata.labels.release"); got != "prometheus" {
		t.Errorf("the label release is %q, want prometheus", got)
	}
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	must(t, os.WriteFile(filepath.Join(dir, "rules.json"), []byte(rendered.at(t, alertRules, ".spec")), 0o600))
	promtool, err := tool.Path(t.Context(), tool.Promtool)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), promtool, "test", "rules", filepath.Join(dir, "alerts.yaml"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestEveryAlertHasATestAndARunbookEntry(t *testing.T) {
	alerts := strings.Fields(withAlerts.render(t).at(t, alertRules, ".spec.groups[*].rules[*].alert"))
	if len(alerts) == 0 {
		t.Fatal("there are no alerts")
	}
	for file, prefix := range map[string]string{"testdata/alerts.yaml": "alertname: ", "../docs/operators/runbook.md": "## "} {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, alert := range alerts {
			if !strings.Contains(string(text), prefix+alert+"\n") {
				t.Errorf("%s lacks %s", file, alert)
			}
		}
	}
}

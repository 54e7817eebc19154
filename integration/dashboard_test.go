//go:build extended

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// scrape runs a Prometheus that gives a controller's metrics the labels that the PodMonitor would.
func (w *world) scrape(port string) promv1.API {
	program, err := tool.Path(w.Context(), tool.Prometheus)
	w.must(err)
	dir, address := w.TempDir(), "127.0.0.1:"+w.freePort()
	w.must(os.WriteFile(filepath.Join(dir, "prometheus.yml"), fmt.Appendf(nil,
		"scrape_configs: [{job_name: slipway, scrape_interval: 1s, "+
			"static_configs: [{targets: ['127.0.0.1:%s'], labels: {namespace: ci, pod: leader}}]}]", port), 0o600))
	cmd := exec.CommandContext(w.Context(), program,
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	cmd.Dir = dir
	w.must(cmd.Start())
	w.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	client, err := promapi.NewClient(promapi.Config{Address: "http://" + address})
	w.must(err)
	return promv1.NewAPI(client)
}

// dashboardQueries are the panels' queries, with Grafana's variables filled in.
func (w *world) dashboardQueries() (queries []string) {
	text, err := os.ReadFile("../charts/slipway/dashboards/slipway.json")
	w.must(err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	w.must(json.Unmarshal(text, &dashboard))
	variables := strings.NewReplacer("$namespace", "ci", "$pod", "leader", "$__rate_interval", "10m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries
}

func hasSamples(ctx context.Context, prometheus promv1.API, query string) bool {
	result, _, _, err := prometheus.Query(ctx, query, time.Now())
	samples, _ := result.(model.Vector)
	return err == nil && len(samples) > 0
}

func TestEveryDashboardQueryHasData(t *testing.T) {
	w := newWorld(t)
	port := w.freePort()
	prometheus := w.scrape(port)
	const config = "job-cancel-checker-poll-interval: 200ms\ntenants: [{name: default, quota: {pods: 1}}]\nwarm-pods: [count: 1]\n" +
		"prices: {cpu: 0.04}\ndefault-command-container: {resources: {requests: {cpu: 10m, memory: 16Mi}}}\n"
	w.start(config+w.caches(directories, ""), "--prometheus-port", port)
	w.eventually("a warm pod is ready", func() bool { return hasSamples(w.Context(), prometheus, `slipway_warm_pods{state="ready"} > 0`) })

	// A hit, a wait, an interruption, a miss and a failure.
	cut := w.step("echo begun; sleep 999", "")
	w.await(cut, "it runs", func(job standin.Job) bool { return strings.Contains(page(job), "\nbegun\n") })
	waiting := w.step("true", "{cache: [out], podSpec: {containers: [{image: 'busybox:1.36'}]}}")
	w.await(waiting, "it is told to wait", func(job standin.Job) bool { return strings.Contains(page(job), "Waiting for quota") })
	w.must(w.k8s.CoreV1().Pods(w.namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, ofJob(cut)))
	w.passes(waiting)
	w.step("true", "podSpec: {containers: [{image: A}]}")

	queries := w.dashboardQueries()
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	for _, phase := range []string{"waiting", "admission", "scheduling", "image-pull", "acquire"} {
		queries = append(queries, fmt.Sprintf("slipway_job_phase_seconds_count{phase=%q} > 0", phase))
	}
	for _, query := range queries {
		w.eventually("there is data for "+query, func() bool { return hasSamples(w.Context(), prometheus, query) })
	}
}

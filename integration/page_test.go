//go:build extended

package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

var screenshots = flag.String("screenshots", "", "put pictures of the status page in this `directory`")

// tab is a page in Chromium.
type tab struct {
	*world
	ctx context.Context
}

func (w *world) browse(url string) tab {
	program, err := exec.LookPath("chromium")
	if err != nil {
		w.Fatalf("install Chromium, as with apt-get install chromium: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := chromedp.NewExecAllocator(w.Context(), options...)
	w.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	w.Cleanup(stop)
	w.must(chromedp.Do(ctx, chromedp.EmulateViewport(1200, 500), chromedp.Navigate(url)))
	return tab{w, ctx}
}

// until waits for a JavaScript expression to hold.
func (p tab) until(expression string) {
	p.Helper()
	p.eventually(expression, func() bool {
		holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](expression))
		return err == nil && holds
	})
}

func (p tab) shows(selector, text string) {
	p.Helper()
	p.until(fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func (p tab) photograph(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		p.must(err)
		p.must(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

// servePage runs slipway status --serve in front of a controller, and returns its URL.
func (w *world) servePage(controllerPort string) string {
	port := w.freePort()
	cmd := exec.CommandContext(w.Context(), slipwayBinary(), "status", "--server", "http://127.0.0.1:"+controllerPort, "--serve", port)
	w.must(cmd.Start())
	w.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	url := "http://localhost:" + port
	w.awaitAnswer([]string{"status", "--server", url}, "in flight")
	return url
}

const pageTenants = `tenants:
  - {name: web, match: [web], quota: {cpu: 4, memory: 16Gi}}
  - {name: data, match: [etl], quota: {cpu: 8, memory: 8Gi}}
`

func TestStatusPageInChromium(t *testing.T) {
	w := newControlPlaneWorld(t)
	config := w.simulate(simnode.Options{Hold: func(ctx context.Context, _ *corev1.Pod) int { <-ctx.Done(); return 0 }})
	port := w.freePort()
	controller := w.start(config+pageTenants+"job-cancel-checker-poll-interval: 200ms\nstatus-host: 127.0.0.1\n", "--status-port", port)
	p := w.browse(w.servePage(port))
	p.shows("#waiting", "Waiting 0")

	// The page is not loaded again, so all that follows comes by its own refresh.
	for key := range strings.FieldsSeq("build lint unit e2e") {
		w.queueSized("web", "main", key)
	}
	w.queueSized("etl", "backfill", "transform")
	badImage := w.plugins("podSpec: {containers: [{image: Python}]}")
	w.queue(standin.JobSpec{Pipeline: "etl", Branch: "main", BuildNumber: 98, Command: "make", Plugins: badImage})
	p.shows("#waiting", "Waiting 2")
	p.shows("#waiting", "Waiting for quota: tenant web")
	p.shows("#failures", "InvalidStep")
	p.until(`document.querySelectorAll("#in-flight .running").length == 3`)
	p.until(`[...document.querySelectorAll("meter")].some(m => m.max == 4 && m.value == 4)`)
	p.until(`document.querySelector("#waiting .out").href.startsWith("https://buildkite.com/` + standin.DefaultOrg + `/web/builds/412#")`)
	p.photograph("status")

	// A flood takes two rows: the jobs that have a reason of their own, and those behind them.
	for range 300 {
		w.queueSized("web", "main", "shard")
	}
	w.queue(standin.JobSpec{Pipeline: "ios", BuildNumber: 5, Command: "make", Tags: []string{"os=macos"}})
	p.shows("#waiting", "Waiting 302")
	p.shows("#unmatched", "os=macos")
	p.until(`document.querySelectorAll("#waiting tr").length <= 3 && document.querySelector("meter.full").value == 4`)
	p.until(`document.body.offsetHeight < 1000`)
	p.photograph("flood")

	const markup = "<img src=x onerror=alert(1)>"
	w.queue(standin.JobSpec{Pipeline: "web", Branch: markup, BuildNumber: 413, Command: "make"})
	p.shows("#waiting", markup)
	p.until(`document.images.length == 0 && performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)

	w.must(chromedp.Do(p.ctx, chromedp.SendKeys("input[name=filter]", "backfill")))
	p.shows("#in-flight", "In flight 1")
	p.until(`(document.querySelector("#in-flight a").click(), true)`)
	p.until(`document.querySelector("#job rect.running").getBoundingClientRect().width > 0`)
	p.photograph("job")

	controller.stop()
	p.until(`!document.getElementById("stale").hidden`)
}

func TestAStepsRunsInChromium(t *testing.T) {
	w := newControlPlaneWorld(t)
	var runs atomic.Int64
	config := skipCheckout + w.simulate(simnode.Options{Message: func(_ *corev1.Pod, container string) string {
		if container != "container-0" {
			return ""
		}
		noise := float64(runs.Add(1)*7%10) / 10
		return reports(0.6+noise/2, (1+noise/2)*usage.GiB)
	}})
	m := w.startMetered(config + rightSize + "prices: {cpu: 144, memory: 18}")
	const resources = "{requests: {cpu: 4, memory: 6Gi}, limits: {memory: 8Gi}}"
	w.runSteps(6, "shop", "unit", sized(resources))
	w.runSteps(5, "shop", "lint", sized(resources))
	last := w.runSteps(8, "shop", "unit", sized(resources))

	p := w.browse(m.server)
	p.shows("#costs", "shop lint would have saved")
	p.photograph("costs")
	p.until(`([...document.querySelectorAll("#costs a")].find(a => a.innerText == "shop unit").click(), true)`)
	p.until(`[...document.querySelectorAll("#step rect.peak")].filter(bar => bar.getBoundingClientRect().height > 5).length == 2 * 14`)
	w.must(chromedp.Do(p.ctx, chromedp.Navigate(m.server+"/?job="+last.UUID)))
	p.shows("#containers", "memory: 8Gi")
	p.shows("#step", "limit 8Gi")
	p.photograph("step")
}

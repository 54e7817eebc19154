package metrics

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
)

// catalogue notes what is registered, which a scrape would not show of a counter that has no labels yet.
type catalogue struct {
	*prometheus.Registry
	names sets.Set[string]
}

func (c catalogue) Register(collector prometheus.Collector) error {
	descriptions := make(chan *prometheus.Desc, 10)
	collector.Describe(descriptions)
	for len(descriptions) > 0 {
		c.names.Insert(metricName.FindString((<-descriptions).String()))
	}
	return c.Registry.Register(collector)
}

func (c catalogue) MustRegister(collectors ...prometheus.Collector) {
	for _, collector := range collectors {
		if err := c.Register(collector); err != nil {
			panic(err)
		}
	}
}

var metricName = regexp.MustCompile(`\b(buildkite|slipway)_\w+`)

func TestDocsListExactlyWhatIsExported(t *testing.T) {
	c := catalogue{prometheus.NewRegistry(), sets.New[string]()}
	NewLeader(c, func() bool { return true })
	NewMonitor(c)
	NewLimiter(c, func() Load { return Load{} })
	NewTenants(c, nil, func() []TenantLoad { return nil })
	NewCheckAnswers(c)
	NewFaults(c, func() int { return 0 })
	NewPhases(c)
	NewScheduler(c)
	NewWaits(c)
	NewWarm(c)
	NewUsage(c)
	NewCaches(c)
	NewWatcher(c, func() Census { return Census{} })

	page, err := os.ReadFile("../../../docs/reference/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	exported, _, _ := strings.Cut(string(page), "## Not exported")
	if diff := cmp.Diff(sets.List(c.names), sets.List(sets.New(metricName.FindAllString(exported, -1)...))); diff != "" {
		t.Errorf("(-registered +documented)\n%s", diff)
	}
}

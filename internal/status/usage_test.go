package status

import (
	"encoding/csv"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/report/history"
	"github.com/slipway-ci/slipway/internal/report/journal"
)

// withSteps serves five runs of each step, of an hour at 4 cores. Only the first step's were measured.
func withSteps(t *testing.T, names ...string) Client {
	state := &State{
		FlightNow: flying(),
		Config:    &api.Config{Prices: corev1.ResourceList{"cpu": resource.MustParse("0.5")}},
		Journal:   journal.New(nil), History: history.InMemory(), Time: time.Now(),
	}
	figures := usage.Figures{
		Seconds: 3600, CPUSeconds: new(3600.0), PeakCores: new(1.0), MeanCores: new(1.0), PeakMemory: new(1.0 * usage.GiB),
	}
	for _, name := range names {
		command := usage.Container{Name: "test", Role: usage.Command, Requests: usage.Size{CPU: 4}, Figures: figures, Passed: true}
		for range 5 {
			state.History.Record(usage.Run{
				Pipeline: "app", Name: name, Tenant: "web", At: state.Time, IsJob: true, Seconds: 3600,
				Requests: demand.Resources{"cpu": 4000}, Containers: []usage.Container{command},
			})
		}
		figures = usage.Figures{}
	}
	server := httptest.NewTestServer(t, NewServer(func() *State { return state }))
	return Client{HTTP: server.Client(), URL: "http://example.com"}
}

func TestUsageAsATable(t *testing.T) {
	report, err := withSteps(t, "a", "b", "c").Usage(t.Context(), UsageQuery{By: "step"})
	var out strings.Builder
	if err != nil || PrintUsage(&out, report, 2) != nil {
		t.Fatal(err)
	}
	expect(t, strings.Join(strings.Fields(out.String()), " "),
		"app a 5 10.00 20 5 (25%) 0 unknown app b 5 10.00 20 unknown 0 unknown Total 15 30.00 60 5 (25%) 0 unknown and 1 more",
		"app a would have saved 13.8 core-hours (a cost of 6.88) with this in its step: plugins:")
	expect(t, out.String(), "\n              resources: {requests: {cpu: 1250m}}\n")
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	names := []string{"=cmd|'/c calc'!A1", "+1", "-1", "@SUM(A1)", "007", "a,\"b\"", ":go: test"}
	report, err := withSteps(t, names...).Usage(t.Context(), UsageQuery{By: "step"})
	var out strings.Builder
	if err != nil || WriteUsageCSV(&out, report) != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, record := range records[1:] {
		got = append(got, record[1])
	}
	if want := []string{"'+1", "'-1", "'007", ":go: test", "'=cmd|'/c calc'!A1", "'@SUM(A1)", "a,\"b\""}; !slices.Equal(got, want) {
		t.Errorf("the steps are %q, want %q", got, want)
	}
	expect(t, out.String(), "app,'+1,5,10.000000,20.000000,,,0.000000,,\n")
}

func TestUsageRefusesWhatItCannotAnswer(t *testing.T) {
	c := withSteps(t)
	expect(t, c.text(t, "/api/v1/usage?by=team", http.StatusBadRequest), "by: expected one of tenant, pipeline, step")
	for _, since := range []string{"31d", "7", "-1h", "week"} {
		expect(t, c.text(t, "/api/v1/usage?since="+since, http.StatusBadRequest), "since: expected a time of at most 30d")
	}
	expect(t, crowded(t).text(t, "/api/v1/usage", http.StatusServiceUnavailable), "measure-usage: false")
}

func TestThePageDrawsAStep(t *testing.T) {
	const name = "<img src=x> & co"
	c := withSteps(t, name)
	overview, step := c.text(t, "/", http.StatusOK), c.text(t, "/?pipeline=app&step="+url.QueryEscape(name), http.StatusOK)
	expect(t, overview, "step=%3cimg%20src%3dx%3e%20%26%20co", "5 (25%)", "cpu: 1250m")
	expect(t, step, "peak 1 core, request 4 cores, limit none", `y="76.00" width="10.00" height="24.00"`, `d="M40.00 4.00H50.00"`)
	if strings.Contains(overview+step, "<img") {
		t.Error("a name has become markup")
	}
}

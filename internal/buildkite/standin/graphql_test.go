package standin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

func (h *harness) query(text string, variables object) response {
	body, _ := json.Marshal(object{"query": text, "variables": variables})
	return h.call("Bearer "+standin.DefaultAPIToken, "POST /graphql", string(body))
}

func jobsQuery(args string) string {
	return `{organization(slug: "acme") {jobs(` + args + `) {edges {node {... on JobTypeCommand {uuid}}}}}}`
}

// idOfJobA is the GraphQL id of job "a": "Job---a" in base64.
const idOfJobA = "Sm9iLS0tYQ=="

func TestQueries(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString(`{job(uuid: "a") {... on JobTypeCommand {cluster {...F0}}}} fragment F5 on Cluster {id} fragment Q on ClusterQueue {id}`)
	for i := range 5 {
		fmt.Fprintf(&bomb, ` fragment F%d on Cluster {...F%d ...F%[2]d q%[1]d: queues {edges {%[3]s}}}`, i, i+1, aliases(30, "node {...Q}"))
	}
	for _, tc := range []struct{ name, query, want string }{
		{
			"aliases and fragments", `{x: job(uuid: "a") {__typename ...F ... on JobTypeWait {id}} y: job(uuid: "z") {...F}}
			fragment F on JobTypeCommand {state label @skip(if: true) priority {number}}`,
			`{"data":{"x":{"__typename":"JobTypeCommand","priority":{"number":7},"state":"SCHEDULED"},"y":null}}`,
		},
		{"newest first", jobsQuery(`state: SCHEDULED, type: [COMMAND]`), `[{"node":{"uuid":"b"}},{"node":{"uuid":"a"}}]`},
		{"every rule", jobsQuery(`agentQueryRules: ["queue=q", "os=linux"]`), `[{"node":{"uuid":"b"}}]`},
		{"priority", jobsQuery(`priority: {number: 7}`), `[{"node":{"uuid":"a"}}]`},
		{"outside clusters", jobsQuery(`clustered: false`), `"edges":[]`},
		{"cluster by UUID", jobsQuery(`cluster: "` + standin.DefaultClusterUUID + `"`), `no cluster has the id`},
		{"other organization", `{organization(slug: "other") {id}}`, `{"data":{"organization":null}}`},
		{
			"queues",
			`{organization(slug: "acme") {cluster(id: "` + standin.DefaultClusterUUID + `") {queues(last: 1) {edges {node {key dispatchPaused}}}}}}`,
			`[{"node":{"dispatchPaused":true,"key":"q"}}]`,
		},
		{"cancel", `mutation {jobTypeCommandCancel(input: {id: "` + idOfJobA + `"}) {jobTypeCommand {state}}}`, `"CANCELED"`},
		{"cancel by UUID", `mutation {jobTypeCommandCancel(input: {id: "a"}) {clientMutationId}}`, `no job has the id`},
		{"syntax", `{`, `{"errors"`},
		{"unknown field", `{job(uuid: "a") {uuid}}`, `Cannot query field`},
		{"missing variable", `query($u: ID!) {job(uuid: $u) {__typename}}`, `must be defined`},
		{"long page", jobsQuery(`first: 501`), `from 0 to 500`},
		{"too complex", bomb.String(), `maximum complexity of 50000`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHarness(t, standin.Options{})
			h.AddJob(standin.JobSpec{UUID: "a", Priority: 7, Queue: "q"})
			h.AddJob(standin.JobSpec{UUID: "b", Queue: "q", Tags: []string{"os=linux"}})
			h.Cancel(h.AddJob(standin.JobSpec{UUID: "c"}))
			h.PauseQueue("q", true)
			h.query(tc.query, nil).is(http.StatusOK).has(tc.want)
		})
	}
}

func aliases(n int, field string) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, "a%d: %s ", i, field)
	}
	return all.String()
}

func TestEveryFieldOfAJobResolves(t *testing.T) {
	var selection strings.Builder
	for _, field := range standintest.Schema().Types["JobTypeCommand"].Fields {
		selection.WriteString(" " + field.Name)
		if inner := standintest.Schema().Types[field.Type.Name()]; inner.IsCompositeType() {
			selection.WriteString("{__typename")
			for _, f := range inner.Fields {
				if standintest.Schema().Types[f.Type.Name()].IsLeafType() {
					selection.WriteString(" " + f.Name)
				}
			}
			selection.WriteString("}")
		}
	}
	for _, unclustered := range []bool{false, true} {
		h := newHarness(t, standin.Options{Unclustered: unclustered})
		h.AddJob(standin.JobSpec{UUID: "j"})
		r := h.query(`{job(uuid: "j") {... on JobTypeCommand {`+selection.String()+`}}}`, nil).has(`"BUILDKITE_JOB_ID=j"`)
		if body := r.Body.String(); strings.Contains(body, `"errors"`) || strings.Contains(body, `"clusterQueue":null`) != unclustered {
			t.Errorf("unclustered %t: %s", unclustered, body)
		}
	}
}

const pageQuery = `query($first: Int, $after: String, $last: Int, $before: String) {organization(slug: "acme") {
	jobs(state: [SCHEDULED], first: $first, after: $after, last: $last, before: $before) {
		edges {node {... on JobTypeCommand {uuid priority {number}}}}
		pageInfo {hasNextPage hasPreviousPage startCursor endCursor}}}}`

func TestPagingBothWays(t *testing.T) {
	h := newHarness(t, standin.Options{})
	var newestFirst []string
	for range 7 {
		newestFirst = slices.Insert(newestFirst, 0, h.AddJob(standin.JobSpec{}))
	}
	page := func(variables object) (uuids []string, info object) {
		var reply struct {
			Data struct {
				Organization struct {
					Jobs struct {
						Edges    []struct{ Node struct{ UUID string } }
						PageInfo object
					}
				}
			}
		}
		h.query(pageQuery, variables).into(&reply)
		for _, edge := range reply.Data.Organization.Jobs.Edges {
			uuids = append(uuids, edge.Node.UUID)
		}
		return uuids, reply.Data.Organization.Jobs.PageInfo
	}
	var forward, backward, uuids []string
	for info := (object{"hasNextPage": true}); info["hasNextPage"] == true; {
		uuids, info = page(object{"first": 3, "after": info["endCursor"]})
		forward = append(forward, uuids...)
	}
	for info := (object{"hasPreviousPage": true}); info["hasPreviousPage"] == true; {
		uuids, info = page(object{"last": 3, "before": info["startCursor"]})
		backward = append(uuids, backward...)
	}
	if diff := cmp.Diff([][]string{newestFirst, newestFirst}, [][]string{forward, backward}); diff != "" {
		t.Error(diff)
	}
}

func TestComplexityBudgets(t *testing.T) {
	for owner, limits := range map[string]standin.Limits{"user": {UserComplexity: 300}, "organization": {OrgComplexity: 300}} {
		h := newHarness(t, standin.Options{Limits: limits})
		remaining := map[string]string{"user": "RateLimit-User-Remaining", "organization": "RateLimit-Remaining"}[owner]
		poll := func() response { return h.query(pageQuery, object{"last": 100}) }

		poll().header("RateLimit-Complexity-Requested", "204").header("RateLimit-Complexity-Actual", "4")
		for range 150 {
			h.AddJob(standin.JobSpec{})
		}
		poll().header("RateLimit-Complexity-Actual", "204").header(remaining, "92")
		h.clock.Step(time.Minute)
		poll().is(http.StatusTooManyRequests).has(owner).has("240 seconds").header("RateLimit-User-Reset", "240")
		h.clock.Step(4 * time.Minute)
		poll().is(http.StatusOK).header(remaining, "96")
	}
}

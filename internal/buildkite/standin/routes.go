package standin

import "net/http"

// Endpoint names a kind of call, for counts and faults.
type Endpoint string

// The endpoints.
const (
	GraphQL Endpoint = "graphql"

	StackRegister   Endpoint = "stack-register"
	StackDeregister Endpoint = "stack-deregister"
	StackList       Endpoint = "stack-list"
	StackReserve    Endpoint = "stack-reserve"
	StackTokens     Endpoint = "stack-tokens"
	StackGetJob     Endpoint = "stack-get-job"
	StackGetStates  Endpoint = "stack-get-states"
	StackFinish     Endpoint = "stack-finish"
	StackNotify     Endpoint = "stack-notify"

	AgentToken      Endpoint = "agent-token"
	AgentRegister   Endpoint = "agent-register"
	AgentConnect    Endpoint = "agent-connect"
	AgentHeartbeat  Endpoint = "agent-heartbeat"
	AgentPing       Endpoint = "agent-ping"
	AgentDisconnect Endpoint = "agent-disconnect"

	JobAcquire     Endpoint = "job-acquire"
	JobStart       Endpoint = "job-start"
	JobState       Endpoint = "job-state"
	JobChunk       Endpoint = "job-chunk"
	JobHeaderTimes Endpoint = "job-header-times"
	JobFinish      Endpoint = "job-finish"
	JobMetaData    Endpoint = "job-meta-data"
	JobAnnotate    Endpoint = "job-annotate"
	JobUpload      Endpoint = "job-upload"

	Unknown Endpoint = "unknown"
)

// Route is one call that the Server answers.
type Route struct {
	Pattern  string // as http.ServeMux reads it
	Endpoint Endpoint
	Handler  http.Handler
}

// Routes lists every call that the Server answers.
func (s *Server) Routes() []Route {
	var routes []Route
	route := func(pattern string, endpoint Endpoint, h handler) {
		routes = append(routes, Route{Pattern: pattern, Endpoint: endpoint, Handler: h})
	}

	route("POST /v3/stacks/register", StackRegister, s.registerStack)
	route("POST /v3/stacks/{stack}/deregister", StackDeregister, s.asStack(ScopeDefault, s.deregisterStack))
	route("GET /v3/stacks/{stack}/scheduled-jobs", StackList, s.asStack(ScopeList, s.listJobs))
	route("PUT /v3/stacks/{stack}/scheduled-jobs/batch-reserve", StackReserve, s.asStack(ScopeReserve, s.reserveJobs))
	route("POST /v3/stacks/{stack}/job-acquisition-tokens", StackTokens, s.asStack(ScopeTokens, s.issueTokens))
	route("GET /v3/stacks/{stack}/jobs/{job}", StackGetJob, s.asStack(ScopeGetJob, s.getJob))
	route("POST /v3/stacks/{stack}/jobs/get-states", StackGetStates, s.asStack(ScopeGetStates, s.getStates))
	route("POST /v3/stacks/{stack}/jobs/{job}/finish", StackFinish, s.asStack(ScopeFinish, s.finishUnacquired))
	route("POST /v3/stacks/{stack}/notifications", StackNotify, s.asStack(ScopeNotify, s.notify))

	route("GET /v3/token", AgentToken, s.describeToken)
	route("POST /v3/register", AgentRegister, s.registerAgent)
	route("POST /v3/connect", AgentConnect, s.asAgent(s.connect))
	route("POST /v3/heartbeat", AgentHeartbeat, s.asAgent(s.heartbeat))
	route("GET /v3/ping", AgentPing, s.asAgent(s.ping))
	route("POST /v3/disconnect", AgentDisconnect, s.asAgent(s.disconnect))

	route("PUT /v3/jobs/{job}/acquire", JobAcquire, s.asAgent(s.acquire))
	route("PUT /v3/jobs/{job}/start", JobStart, s.asOwner(s.start))
	route("GET /v3/jobs/{job}", JobState, s.asOwner(reportState))
	route("POST /v3/jobs/{job}/chunks", JobChunk, s.asOwner(storeChunk))
	route("POST /v3/jobs/{job}/header_times", JobHeaderTimes, s.asOwner(acceptHeaderTimes))
	route("PUT /v3/jobs/{job}/finish", JobFinish, s.asOwner(s.finish))
	route("POST /v3/jobs/{job}/data/{verb}", JobMetaData, s.asOwner(jobMetaData))
	route("POST /v3/builds/{build}/data/{verb}", JobMetaData, s.buildMetaData)
	route("POST /v3/jobs/{job}/annotations", JobAnnotate, s.asOwner(annotate))
	route("POST /v3/jobs/{job}/pipelines", JobUpload, s.uploadPipeline)

	route("/", Unknown, unknownCall)
	return routes
}

// unknownCall explains itself, because the agent prints the message in the log
// of a job that wants an OIDC token or the like.
func unknownCall(r *request) reply {
	return refuse(http.StatusNotFound, "Slipway's Buildkite stand-in does not support %s %s", r.Method, r.URL.Path)
}

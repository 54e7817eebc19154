package standintest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest/graphql"
)

func (s *Server) organizationObject() graphql.Object {
	return graphql.Object{
		"__typename": "Organization",
		"id":         nodeID("Organization", s.OrgUUID()),
		"uuid":       s.OrgUUID(),
		"slug":       s.Options().Org,
		"cluster":    graphql.Resolver(s.findCluster),
		"jobs":       graphql.Resolver(s.searchJobs),
	}
}

func (s *Server) clusterObject() graphql.Object {
	if s.Options().Unclustered {
		return nil
	}
	return graphql.Object{
		"__typename":   "Cluster",
		"id":           nodeID("Cluster", s.Options().ClusterUUID),
		"uuid":         s.Options().ClusterUUID,
		"name":         standin.ClusterName,
		"defaultQueue": s.queueObject(s.Queues()[0]),
		"queues":       graphql.Resolver(s.searchQueues),
	}
}

func (s *Server) queueObject(q standin.Queue) graphql.Object {
	if s.Options().Unclustered {
		return nil
	}
	return graphql.Object{
		"__typename":         "ClusterQueue",
		"id":                 queueNodeID(q),
		"uuid":               q.UUID,
		"key":                q.Key,
		"hosted":             false,
		"dispatchPaused":     q.Paused,
		"dispatchPausedAt":   standin.Timestamp(q.PausedAt),
		"dispatchPausedNote": nil,
	}
}

func (s *Server) jobObject(j *standin.Job) graphql.Object {
	if j == nil {
		return nil
	}
	spec, context := j.Spec, s.JobContext(j.UUID)
	o := graphql.Object{
		"__typename":         "JobTypeCommand",
		"id":                 nodeID("Job", j.UUID),
		"uuid":               j.UUID,
		"url":                context.BuildURL + "#" + j.UUID,
		"label":              standin.OrNull(spec.Label),
		"command":            standin.OrNull(spec.Command),
		"env":                envList(context.Env),
		"agentQueryRules":    append([]string{}, spec.Tags...),
		"priority":           graphql.Object{"__typename": "JobPriority", "number": spec.Priority},
		"parallelGroupIndex": nil,
		"parallelGroupTotal": standin.OrNull(spec.ParallelCount),
		"concurrency":        nil,

		"state":        strings.ToUpper(string(j.State)),
		"exitStatus":   nil,
		"signal":       standin.OrNull(j.Signal),
		"signalReason": standin.OrNull(strings.ToUpper(j.SignalReason)),
		"passed":       j.Passed(),
		"retried":      j.RetriedIn != "",
		"retriesCount": standin.OrNull(j.Retries),
		"createdAt":    standin.Timestamp(j.CreatedAt()),
		"scheduledAt":  standin.Timestamp(j.CreatedAt()),
		"runnableAt":   standin.Timestamp(j.CreatedAt()),
		"startedAt":    standin.Timestamp(j.StartedAt),
		"finishedAt":   standin.Timestamp(j.EndedAt()),
		"canceledAt":   standin.Timestamp(j.Entered(standin.Canceled)),
		"expiredAt":    standin.Timestamp(j.Entered(standin.Expired)),

		"build": graphql.Object{
			"__typename": "Build", "uuid": context.BuildUUID, "number": spec.BuildNumber, "branch": spec.Branch, "url": context.BuildURL,
		},
		"pipeline":     graphql.Object{"__typename": "Pipeline", "uuid": context.PipelineUUID, "slug": spec.Pipeline},
		"step":         graphql.Object{"__typename": "StepCommand", "uuid": spec.StepUUID, "key": standin.OrNull(spec.StepKey)},
		"cluster":      graphql.Lazy(s.clusterObject),
		"clusterQueue": graphql.Lazy(func() graphql.Object { return s.queueObject(s.queueOf(j)) }),
	}
	if spec.ParallelCount > 0 {
		o["parallelGroupIndex"] = spec.ParallelIndex
	}
	if j.ExitStatus != nil {
		o["exitStatus"] = strconv.Itoa(*j.ExitStatus)
	}
	return o
}

func envList(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

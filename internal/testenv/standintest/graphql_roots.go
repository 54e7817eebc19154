package standintest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"uuid"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest/graphql"
	"github.com/slipway-ci/slipway/internal/util/uuidv5"
)

func (s *Server) queryRoot() graphql.Object {
	return graphql.Object{
		"__typename":   "Query",
		"organization": graphql.Resolver(s.findOrganization),
		"job":          graphql.Resolver(s.findJob),
		"node":         graphql.Resolver(s.findNode),
	}
}

func (s *Server) mutationRoot() graphql.Object {
	return graphql.Object{
		"__typename":           "Mutation",
		"jobAnnotate":          graphql.Resolver(s.annotateJob),
		"jobTypeCommandRetry":  graphql.Resolver(s.retryJob),
		"jobTypeCommandCancel": graphql.Resolver(s.cancelJob),
	}
}

// Like Buildkite, the finders answer null, not an error, for what is not there.

func (s *Server) findOrganization(args graphql.Args) (graphql.Object, error) {
	switch {
	case args["slug"] == nil && args["uuid"] == nil:
		return nil, errors.New("slug or uuid is required")
	case args["slug"] == s.Options().Org || args["uuid"] == s.OrgUUID():
		return s.organizationObject(), nil
	default:
		return nil, nil
	}
}

func (s *Server) findCluster(args graphql.Args) (graphql.Object, error) {
	if args["id"] != s.Options().ClusterUUID {
		return nil, nil
	}
	return s.clusterObject(), nil
}

func (s *Server) findJob(args graphql.Args) (graphql.Object, error) {
	return s.jobObject(s.job(fmt.Sprint(args["uuid"]))), nil
}

func (s *Server) findNode(args graphql.Args) (graphql.Object, error) {
	id := fmt.Sprint(args["id"])
	switch id {
	case nodeID("Organization", s.OrgUUID()):
		return s.organizationObject(), nil
	case nodeID("Cluster", s.Options().ClusterUUID):
		return s.clusterObject(), nil
	}
	if q := s.queueByNodeID(id); q != nil {
		return s.queueObject(*q), nil
	}
	return s.jobObject(s.jobByNodeID(id)), nil
}

func nodeID(kind, uuid string) string {
	return base64.StdEncoding.EncodeToString([]byte(kind + "---" + uuid))
}

// queueNodeID cannot be worked out from the queue's UUID: Buildkite does not say
// how it is formed, so a client must read it.
func queueNodeID(q standin.Queue) string {
	return nodeID("ClusterQueue", uuidv5.New(uuid.Nil(), "node/"+q.UUID).String())
}

func (s *Server) queueByNodeID(id string) *standin.Queue {
	for _, q := range s.Queues() {
		if queueNodeID(q) == id && !s.Options().Unclustered {
			return &q
		}
	}
	return nil
}

func (s *Server) jobByNodeID(id string) *standin.Job {
	decoded, err := base64.StdEncoding.DecodeString(id)
	uuid, isJob := strings.CutPrefix(string(decoded), "Job---")
	if err != nil || !isJob {
		return nil
	}
	return s.job(uuid)
}

// job returns nil if there is no such job.
func (s *Server) job(uuid string) *standin.Job {
	if j := s.Job(uuid); j.UUID != "" {
		return &j
	}
	return nil
}

func (s *Server) queueOf(j *standin.Job) standin.Queue {
	queues := s.Queues()
	return queues[slices.IndexFunc(queues, func(q standin.Queue) bool { return q.Key == j.Spec.Queue })]
}

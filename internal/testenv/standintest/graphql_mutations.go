package standintest

import (
	"fmt"
	"strings"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest/graphql"
)

// mutateJob applies a mutation to the job that its input names, and completes its payload.
func (s *Server) mutateJob(args graphql.Args, mutate func(*standin.Job) (graphql.Object, error)) (graphql.Object, error) {
	var params struct {
		Input struct {
			ID               string
			ClientMutationID *string
		}
	}
	if err := args.Decode(&params); err != nil {
		return nil, err
	}
	j := s.jobByNodeID(params.Input.ID)
	if j == nil {
		return nil, fmt.Errorf("no job has the id %q", params.Input.ID)
	}
	payload, err := mutate(j)
	if err != nil {
		return nil, err
	}
	payload["jobTypeCommand"], payload["clientMutationId"] = s.jobObject(s.job(j.UUID)), params.Input.ClientMutationID
	return payload, nil
}

func (s *Server) cancelJob(args graphql.Args) (graphql.Object, error) {
	return s.mutateJob(args, func(j *standin.Job) (graphql.Object, error) {
		if !s.Cancel(j.UUID) {
			return nil, fmt.Errorf("the job is %s, and cannot be canceled", j.State)
		}
		return graphql.Object{"__typename": "JobTypeCommandCancelPayload"}, nil
	})
}

func (s *Server) retryJob(args graphql.Args) (graphql.Object, error) {
	return s.mutateJob(args, func(j *standin.Job) (graphql.Object, error) {
		retry := s.job(s.Retry(j.UUID))
		if retry == nil {
			return nil, fmt.Errorf("job %s cannot be retried", j.UUID)
		}
		return graphql.Object{"__typename": "JobTypeCommandRetryPayload", "retriedInJobTypeCommand": s.jobObject(retry)}, nil
	})
}

func (s *Server) annotateJob(args graphql.Args) (graphql.Object, error) {
	var params struct {
		Input struct {
			JobID, Body, Context, Style string
			ClientMutationID            *string
		}
	}
	if err := args.Decode(&params); err != nil {
		return nil, err
	}
	const mostBytes = 1 << 20
	in := params.Input
	j := s.jobByNodeID(in.JobID)
	switch {
	case j == nil:
		return nil, fmt.Errorf("no job has the id %q", in.JobID)
	case len(in.Body) > mostBytes:
		return nil, fmt.Errorf("the body is longer than %d bytes", mostBytes)
	}
	s.Annotate(j.UUID, standin.Annotation{Context: in.Context, Style: strings.ToLower(in.Style), Body: in.Body})
	return graphql.Object{"__typename": "JobAnnotatePayload", "job": s.jobObject(j), "clientMutationId": in.ClientMutationID}, nil
}

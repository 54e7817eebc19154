package standin

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const maxMetaDataBytes = 100 << 10

// build is what the jobs of one run of a pipeline share.
type build struct {
	uuid     string
	metaData map[string]string
	uploads  map[string]func() error // by the agent's id for the upload
}

// Upload is a `buildkite-agent pipeline upload` from a running job.
type Upload struct {
	JobUUID  string          `json:"-"`
	Pipeline json.RawMessage `json:"pipeline"` // already interpolated
	Replace  bool            `json:"replace"`
}

func (s *Server) ensureBuild(pipeline string, number int) *build {
	uuid := DeriveBuildUUID(pipeline, number)
	if s.builds[uuid] == nil {
		s.builds[uuid] = &build{
			uuid:     uuid,
			metaData: map[string]string{},
			uploads:  map[string]func() error{},
		}
	}
	return s.builds[uuid]
}

// SetMetaData sets a build's, as the answer to a block step does. An empty value sets nothing.
func (s *Server) SetMetaData(pipeline string, number int, key, value string) {
	defer s.lock()()
	if value != "" {
		s.ensureBuild(pipeline, number).metaData[key] = value
	}
}

type metaDatum struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func jobMetaData(r *request, j *job) reply {
	var body struct {
		metaDatum
		Items []metaDatum `json:"items"`
	}
	verb := r.PathValue("verb")
	if verb != "set" && verb != "set-batch" {
		return j.build.readMetaData(r)
	}
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	if verb == "set" {
		body.Items = []metaDatum{body.metaDatum}
	}
	for _, item := range body.Items {
		if strings.TrimSpace(item.Key) == "" || strings.TrimSpace(item.Value) == "" || len(item.Value) > maxMetaDataBytes {
			return invalid("meta-data %q needs a key, and a value of 1 to %d bytes", item.Key, maxMetaDataBytes)
		}
	}
	for _, item := range body.Items {
		j.build.metaData[item.Key] = item.Value
	}
	return ok(object{})
}

// buildMetaData lets any running job read any build's meta-data.
func (s *Server) buildMetaData(r *request) reply {
	if s.callingJob(r).UUID == "" {
		return unauthorized()
	}
	defer s.lock()()
	b := s.builds[r.PathValue("build")]
	if b == nil {
		return noSuch("build", r.PathValue("build"))
	}
	return b.readMetaData(r)
}

func (b *build) readMetaData(r *request) reply {
	verb := r.PathValue("verb")
	if verb == "keys" {
		return ok(append([]string{}, slices.Sorted(maps.Keys(b.metaData))...))
	}
	var body metaDatum
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	value, exists := b.metaData[body.Key]
	switch {
	case verb == "exists":
		return ok(object{"exists": exists})
	case verb != "get":
		return unknownCall(r)
	case !exists:
		return noSuch("meta-data key", body.Key)
	default:
		return ok(metaDatum{Key: body.Key, Value: value})
	}
}

func annotate(r *request, j *job) reply {
	var annotation Annotation
	if err := r.decode(&annotation); err != nil {
		return malformed(err)
	}
	j.Annotations = append(j.Annotations, annotation)
	j.announce()
	return ok(object{})
}

// uploadPipeline runs OnUpload outside the lock, since that adds jobs. An agent
// that repeats an upload gets the first outcome again.
func (s *Server) uploadPipeline(r *request) reply {
	if s.opts.OnUpload == nil {
		return unknownCall(r)
	}
	var apply func() error
	answer := s.asOwner(func(r *request, j *job) reply {
		var body struct {
			Upload
			UUID string `json:"uuid"`
		}
		if err := r.decode(&body); err != nil {
			return malformed(err)
		}
		if body.UUID == "" || j.State != Running {
			return invalid("An upload needs a uuid, and a job that is running")
		}
		body.JobUUID = j.UUID
		if j.build.uploads[body.UUID] == nil {
			j.build.uploads[body.UUID] = sync.OnceValue(func() error { return s.opts.OnUpload(body.Upload) })
		}
		apply = j.build.uploads[body.UUID]
		return reply{status: http.StatusCreated, body: object{}}
	})(r)
	if apply != nil {
		if err := apply(); err != nil {
			return invalid("%v", err)
		}
	}
	return answer
}

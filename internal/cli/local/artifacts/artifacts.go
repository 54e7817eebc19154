// Package artifacts is Buildkite's store of them for a local run, in a directory of this machine.
package artifacts

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// filesPath is where the files are sent and fetched. The agent has no token for that, so an artifact's id is its secret.
const filesPath = "/artifacts/"

// artifact is as the agent describes it, and as a search gives it back.
type artifact struct {
	ID          string `json:"id"`
	JobID       string `json:"job_id"`
	Path        string `json:"path"`
	FileSize    int64  `json:"file_size"`
	Sha1Sum     string `json:"sha1sum"`
	Sha256Sum   string `json:"sha256sum"`
	URL         string `json:"url"`
	Destination string `json:"upload_destination,omitempty"`

	// file is where it is, within the directory.
	file       string
	isFinished bool
}

// Store is safe for concurrent use.
type Store struct {
	buildkite *standin.Server

	mu        sync.Mutex
	dir       string
	root      *os.Root // nil until the first file comes
	artifacts []*artifact
}

// New returns a store that will make dir, or given none a temporary one, once it has a file to keep.
func New(buildkite *standin.Server, dir string) *Store { return &Store{buildkite: buildkite, dir: dir} }

// Dir is where the files are, or empty if there are none.
func (s *Store) Dir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.root == nil {
		return ""
	}
	return s.dir
}

// Route adds the calls that `buildkite-agent artifact` makes.
func (s *Store) Route(mux *http.ServeMux) {
	mux.Handle("POST /v3/jobs/{job}/artifacts", s.buildkite.FromJob(s.create))
	mux.Handle("PUT /v3/jobs/{job}/artifacts", s.buildkite.FromJob(s.update))
	mux.Handle("GET /v3/builds/{build}/artifacts/search", s.buildkite.FromJob(s.search))
	mux.HandleFunc("POST "+filesPath+"{id}", s.receive)
	mux.HandleFunc("GET "+filesPath+"{id}", s.send)
}

type instructions struct {
	Action struct {
		URL       string `json:"url"`
		Method    string `json:"method"`
		Path      string `json:"path"`
		FileInput string `json:"file_input"`
	} `json:"action"`
}

var notInAName = regexp.MustCompile(`[^\w-]+`)

// folderOf names a job's own folder after its step.
func folderOf(job standin.Job) string {
	name := strings.Trim(notInAName.ReplaceAllString(cmp.Or(job.Spec.StepKey, job.Spec.Label), "-"), "-")
	return fmt.Sprintf("%.40s-%.8s", cmp.Or(name, "job"), job.UUID)
}

func (s *Store) create(w http.ResponseWriter, r *http.Request, job standin.Job) {
	var batch struct {
		ID          string
		Artifacts   []artifact
		Destination string `json:"upload_destination"`
	}
	if !standin.Receive(w, r, &batch) {
		return
	}
	reply := struct {
		ID           string                  `json:"id"`
		IDs          []string                `json:"artifact_ids"`
		Instructions map[string]instructions `json:"per_artifact_instructions"`
	}{ID: batch.ID, Instructions: map[string]instructions{}}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range batch.Artifacts {
		a.ID, a.JobID, a.Destination = rand.Text(), job.UUID, batch.Destination
		if a.Destination == "" { // or else the agent sends it to a bucket by itself
			a.URL = "http://" + r.Host + filesPath + a.ID
		}
		a.file = path.Join(folderOf(job), path.Clean("/"+a.Path)) // which no .. can leave
		s.artifacts = slices.DeleteFunc(s.artifacts, func(old *artifact) bool { return old.file == a.file })
		s.artifacts = append(s.artifacts, &a)

		var how instructions
		how.Action.URL, how.Action.Method, how.Action.Path, how.Action.FileInput = a.URL, http.MethodPost, filesPath+a.ID, "file"
		reply.IDs, reply.Instructions[a.ID] = append(reply.IDs, a.ID), how
	}
	standin.Send(w, http.StatusCreated, reply)
}

func (s *Store) update(w http.ResponseWriter, r *http.Request, job standin.Job) {
	var batch struct{ Artifacts []struct{ ID, State string } }
	if !standin.Receive(w, r, &batch) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, news := range batch.Artifacts {
		if a := s.find(news.ID); a != nil && a.JobID == job.UUID {
			a.isFinished = news.State == "finished"
		}
	}
	standin.Send(w, http.StatusOK, struct{}{})
}

// find needs the lock.
func (s *Store) find(id string) *artifact {
	if i := slices.IndexFunc(s.artifacts, func(a *artifact) bool { return a.ID == id }); i >= 0 {
		return s.artifacts[i]
	}
	return nil
}

func (s *Store) search(w http.ResponseWriter, r *http.Request, _ standin.Job) {
	query, scope := cmp.Or(r.FormValue("query"), "*"), r.FormValue("scope")
	s.mu.Lock()
	defer s.mu.Unlock()
	found := []artifact{}
	for _, a := range s.artifacts {
		job := s.buildkite.Job(a.JobID)
		isInScope := scope == "" || slices.Contains([]string{job.UUID, job.Spec.StepUUID, job.Spec.StepKey, job.Spec.Label}, scope)
		isCurrent := job.RetriedIn == "" || r.FormValue("include_retried_jobs") == "true"
		// A * also stands for a /, and **/ for no directory at all.
		isNamed := match.Text(query, a.Path) || match.Text(strings.ReplaceAll(query, "**/", ""), a.Path)
		if a.isFinished && isInScope && isCurrent && isNamed {
			found = append(found, *a)
		}
	}
	if len(found) > 1 && !strings.Contains(query, "*") && r.FormValue("include_duplicates") != "true" {
		standin.Refuse(w, http.StatusBadRequest, "Several jobs have an artifact %q; choose one with --step", query)
		return
	}
	standin.Send(w, http.StatusOK, found)
}

// open returns the directory, in which no link leads a file astray, and the artifact that a request is about.
func (s *Store) open(r *http.Request) (_ *os.Root, _ artifact, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.find(r.PathValue("id"))
	if a == nil {
		return nil, artifact{}, os.ErrNotExist
	}
	if s.root != nil {
		return s.root, *a, nil
	}
	if s.dir == "" {
		s.dir, err = os.MkdirTemp("", "slipway-artifacts-")
	} else {
		err = os.MkdirAll(s.dir, 0o700)
	}
	if err == nil {
		s.root, err = os.OpenRoot(s.dir)
	}
	return s.root, *a, err
}

func (s *Store) receive(w http.ResponseWriter, r *http.Request) {
	if err := s.store(r); err != nil {
		standin.Refuse(w, http.StatusBadRequest, "keeping the artifact: %v", err)
	}
}

func (s *Store) store(r *http.Request) error {
	root, a, err := s.open(r)
	if err != nil {
		return err
	}
	form, err := r.MultipartReader()
	if err != nil {
		return err
	}
	content, err := form.NextPart()
	if err != nil {
		return err
	}
	if err := root.MkdirAll(path.Dir(a.file), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(a.file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.LimitReader(content, a.FileSize))
	return errors.Join(err, file.Close())
}

func (s *Store) send(w http.ResponseWriter, r *http.Request) {
	root, a, err := s.open(r)
	var file *os.File
	if err == nil {
		file, err = root.Open(a.file)
	}
	if err != nil {
		standin.Refuse(w, http.StatusNotFound, "%v", err)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = io.Copy(w, file) // the agent checks what it gets
}

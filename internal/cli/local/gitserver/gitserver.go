// Package gitserver serves one git repository, read-only, over smart HTTP, for
// pods to clone.
package gitserver

import (
	"bytes"
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
)

const maxRequestBytes = 16 << 20

// Server serves a repository at any URL: http://host/repo.git, for example.
type Server struct {
	// Username and Password, unless both are empty, are required of every client.
	Username, Password string
	// Env is added to git's.
	Env []string

	git    string
	gitDir string
}

// New serves the repository that holds dir, which may be bare.
func New(ctx context.Context, dir string) (*Server, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("serving %s: install git: %w", dir, err)
	}
	gitDir, err := Git(ctx, dir, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, fmt.Errorf("serving %s: %w", dir, err)
	}
	return &Server{git: git, gitDir: gitDir}, nil
}

// GitDir is the absolute path of what it serves.
func (s *Server) GitDir() string { return s.gitDir }

// ServeHTTP answers the two requests that a fetch is made of.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.authorized(r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "wrong or missing credentials", http.StatusUnauthorized)
		return
	}
	var path string
	switch {
	case strings.HasSuffix(r.URL.Path, "/info/refs") && r.URL.RawQuery == "service=git-upload-pack":
		path = "/info/refs"
	case strings.HasSuffix(r.URL.Path, "/git-upload-pack"):
		path = "/git-upload-pack"
	default:
		http.Error(w, "this server only lets git fetch", http.StatusForbidden)
		return
	}

	// CGI cannot take a chunked body, which git sends when it is large.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	r = r.Clone(r.Context())
	r.URL.Path = path
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil

	backend := cgi.Handler{
		Path:   s.git,
		Args:   []string{"-c", "uploadpack.allowAnySHA1InWant=true", "http-backend"},
		Dir:    s.gitDir,
		Env:    append([]string{"GIT_PROJECT_ROOT=" + s.gitDir, "GIT_HTTP_EXPORT_ALL=1"}, s.Env...),
		Stderr: io.Discard, // The client is told too.
	}
	backend.ServeHTTP(w, r)
}

func (s *Server) authorized(r *http.Request) bool {
	if s.Username == "" && s.Password == "" {
		return true
	}
	username, password, _ := r.BasicAuth()
	return subtle.ConstantTimeCompare([]byte(username+":"+password), []byte(s.Username+":"+s.Password)) == 1
}

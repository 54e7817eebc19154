package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/slipway-ci/slipway/internal/cli/local/gitserver"
	"github.com/slipway-ci/slipway/internal/util/uuidv5"
)

const repositoryPath = "/repo.git"

// repository is what jobs check out.
type repository struct {
	server *gitserver.Server // for a directory
	remote string            // or the URL that pods clone by themselves
	dir    string
	// branch is the build's, which need not be the one that is checked out.
	branch, commit string
	// refspec is what a pod has to fetch, if the build's branch does not lead to the commit.
	refspec string
	dirty   bool
	// author and committer are those of the last commit. They are empty for a remote repository.
	author, committer gitIdentity
	Description
	// changed returns the files that differ from the base branch.
	changed func() ([]string, bool)
	// scratch, unless empty, is a temporary directory that holds a commit of the uncommitted changes.
	scratch string
}

type gitIdentity struct{ name, email string }

// Description says what kind of build it is. It changes nothing about what is checked out.
type Description struct {
	AsBranch, Tag, Message string
	PullRequest            int // 0 means none
	// BaseBranch is the pipeline's default branch, the target of a pull request, and what if_changed compares with.
	BaseBranch string
}

func openRepository(ctx context.Context, opts Options) (*repository, error) {
	repo := &repository{Description: opts.Description, changed: func() ([]string, bool) { return nil, false }}
	location := strings.TrimPrefix(cmp.Or(opts.Repo, "."), "file://")
	_, err := os.Stat(location)
	switch isRemote := err != nil && strings.Contains(location, ":"); {
	case isRemote && opts.Uncommitted:
		return nil, errors.New("--uncommitted needs a repository on this machine, and --repo is a URL")
	case isRemote:
		// A commit of HEAD means the tip of the branch, and a branch of HEAD the default one.
		repo.remote, repo.branch, repo.commit = location, cmp.Or(opts.Branch, "HEAD"), "HEAD"
	default:
		if err := repo.openDirectory(ctx, location, opts); err != nil {
			repo.close()
			return nil, err
		}
	}
	if described := cmp.Or(repo.AsBranch, repo.Tag); described != "" || repo.scratch != "" {
		repo.refspec = repo.commit
		if repo.server == nil {
			repo.refspec = repo.branch
		}
		repo.branch = cmp.Or(described, repo.branch)
	}
	repo.BaseBranch = cmp.Or(repo.BaseBranch, "main")
	return repo, nil
}

func (r *repository) openDirectory(ctx context.Context, dir string, opts Options) (err error) {
	r.dir, r.branch = dir, opts.Branch
	r.server, err = gitserver.New(ctx, dir)
	if err != nil {
		return fmt.Errorf("finding the repository: run this inside one, or give --repo: %w", err)
	}
	r.server.Username, r.server.Password = "slipway", rand.Text()

	revision := cmp.Or(opts.Branch, "HEAD")
	r.commit, err = r.git(ctx, "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return fmt.Errorf("finding what to check out: %s names no commit in %s; commit something, or give another --branch", revision, dir)
	}
	if opts.Branch == "" {
		// These fail on a detached HEAD and in a bare repository, and both are fine.
		current, _ := r.git(ctx, "symbolic-ref", "--short", "HEAD")
		changes, _ := r.git(ctx, "--no-optional-locks", "status", "--porcelain", "--untracked-files=normal")
		r.branch, r.dirty = cmp.Or(current, "HEAD"), changes != ""
	}
	details, _ := r.git(ctx, "log", "-1", "--no-show-signature", "--format=%an%x00%ae%x00%cn%x00%ce%x00%B", r.commit) // it was just found
	if fields := strings.SplitN(details, "\x00", 5); len(fields) == 5 {
		r.author, r.committer = gitIdentity{fields[0], fields[1]}, gitIdentity{fields[2], fields[3]}
		r.Message = cmp.Or(r.Message, fields[4])
	}
	if r.BaseBranch == "" {
		r.BaseBranch = r.defaultBranch(ctx)
	} else if r.baseCommit(ctx, r.BaseBranch) == "" {
		return fmt.Errorf("--base-branch: %s has no branch %s; fetch it, or name another", dir, r.BaseBranch)
	}
	r.changed = sync.OnceValues(func() ([]string, bool) { return r.changedFiles(ctx) })
	if opts.Uncommitted && r.dirty {
		return r.commitChanges(ctx)
	}
	return nil
}

func (r *repository) close() {
	if r.scratch != "" {
		_ = os.RemoveAll(r.scratch) // or the system will
	}
}

// pipelineUUID differs from one repository to the next, and so keeps their caches apart.
func (r *repository) pipelineUUID() string {
	location := r.remote
	if r.server != nil {
		host, _ := os.Hostname()
		location = host + ":" + r.server.GitDir()
	}
	return uuidv5.New(uuidv5.NamespaceURL, location).String()
}

// url is where a pod clones from, given this machine's address.
func (r *repository) url(address string) string {
	if r.server == nil {
		return r.remote
	}
	u := url.URL{Scheme: "http", User: url.UserPassword(r.server.Username, r.server.Password), Host: address, Path: repositoryPath}
	return u.String()
}

package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/cli/local/gitserver"
)

// git also sees the commit of the uncommitted changes, if there is one.
func (r *repository) git(ctx context.Context, args ...string) (string, error) {
	return gitserver.GitWith(ctx, r.server.Env, r.dir, args...)
}

// commitChanges makes a commit of all that git does not ignore. Its index and its objects are elsewhere, so the repository stays as it is.
func (r *repository) commitChanges(ctx context.Context) error {
	own, err := r.git(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return err
	}
	r.scratch, err = os.MkdirTemp("", "slipway-changes-")
	if err != nil {
		return err
	}
	env := []string{
		"GIT_INDEX_FILE=" + filepath.Join(r.scratch, "index"), "GIT_OBJECT_DIRECTORY=" + r.scratch, "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + own,
		"GIT_AUTHOR_NAME=Slipway", "GIT_AUTHOR_EMAIL=slipway@example.invalid",
		"GIT_COMMITTER_NAME=Slipway", "GIT_COMMITTER_EMAIL=slipway@example.invalid",
	}
	staged, err := gitserver.GitWith(ctx, nil, r.dir, "diff", "--cached", "--no-relative", "--name-only", "--diff-filter=A", "-z")
	if err != nil {
		return err
	}
	commands := [][]string{{"read-tree", r.commit}, {"add", "--all", ":/"}}
	top, _ := r.git(ctx, "rev-parse", "--show-toplevel")       // there is one, since it has changes
	for names := range slices.Chunk(splitNames(staged), 100) { // among which may be ignored files
		commands = append(commands, append([]string{"-C", top, "update-index", "--add", "--remove", "--"}, names...))
	}
	var tree string
	for _, args := range append(commands, []string{"write-tree"}) {
		tree, err = gitserver.GitWith(ctx, env, r.dir, append([]string{"-c", "core.splitIndex=false"}, args...)...)
		if err != nil {
			return fmt.Errorf("gathering the uncommitted changes: %w", err)
		}
	}
	r.commit, err = gitserver.GitWith(ctx, env, r.dir, "commit-tree", "--no-gpg-sign", "-p", r.commit, "-m", "Uncommitted changes", tree)
	r.server.Env, r.dirty = []string{"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + r.scratch}, false
	return err
}

// defaultBranch is the origin's, or else the one with a usual name. It is empty if there is neither.
func (r *repository) defaultBranch(ctx context.Context) string {
	origins, _ := r.git(ctx, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") // there may be no origin
	for _, branch := range []string{strings.TrimPrefix(origins, "origin/"), "main", "master"} {
		if r.baseCommit(ctx, branch) != "" {
			return branch
		}
	}
	return ""
}

// baseCommit is where a branch is at the origin, or else here. It is empty if there is no such branch.
func (r *repository) baseCommit(ctx context.Context, branch string) string {
	for _, prefix := range []string{"refs/remotes/origin/", "refs/heads/"} {
		if commit, err := r.git(ctx, "rev-parse", "--verify", prefix+branch); err == nil {
			return commit
		}
	}
	return ""
}

// changedFiles compares as the agent does: with where the commit left the base branch, or if it is that branch's tip with its parent.
func (r *repository) changedFiles(ctx context.Context) (_ []string, isKnown bool) {
	base := r.baseCommit(ctx, r.BaseBranch)
	args := []string{"diff", "--no-relative", "--name-only", "-z", base + "..." + r.commit}
	if base == r.commit {
		args = []string{"log", "--first-parent", "-1", "--no-show-signature", "--format=", "--name-only", "-z", r.commit}
	}
	names, err := r.git(ctx, args...)
	return splitNames(names), base != "" && err == nil
}

// splitNames reads what git prints with -z.
func splitNames(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// trackedPaths include a file and a directory of one name, and names that need quoting.
var trackedPaths = []string{"a.txt", "b.sh", "dir/c.txt", "dir/sub/d.txt", "dir", "e f/é.txt", "big.bin", "-dash", "new\nline"}

// branchNames include a branch and a directory of branches of one name.
var branchNames = []string{"main", "fix", "fix/typo", "topic"}

var attributeLines = []string{
	"* text=auto", "*.txt text eol=crlf", "*.txt text eol=lf", "*.sh ident", "*.txt -text", "*.bin filter=lfs diff=lfs merge=lfs -text",
}

// createOrigin creates the repository, and the one that it may have as a submodule.
func (h *checkoutHarness) createOrigin() {
	h.runShell(h.dir, `for name in app lib; do
		git init -q -b main $name && (cd $name && git config uploadpack.allowFilter true && git config uploadpack.allowAnySHA1InWant true &&
			echo stable > stable.txt && echo '#!/bin/sh' > stable.sh && chmod +x stable.sh && echo out/ > .gitignore &&
			git add -A && git commit -qm first)
	done`)
	for range 2 + h.random.IntN(4) {
		h.changeOrigin()
	}
}

// changeOrigin makes one random change to the history.
func (h *checkoutHarness) changeOrigin() {
	repo := filepath.Join(h.dir, pickOne(h.random, "app", "app", "app", "lib"))
	branches := h.listBranches(repo)
	branch, newBranch := pickOne(h.random, branches...), pickOne(h.random, branchNames...)
	h.runShell(repo, `git checkout -qf "$1" && git clean -ffxdq`, branch)
	commit := func(script string, args ...string) {
		h.runShell(repo, script+` && git commit -q --allow-empty -m change`, args...)
	}
	switch h.random.IntN(10) {
	case 0, 1, 2:
		path := pickOne(h.random, trackedPaths...)
		h.runShell(repo, `rm -rf -- "$1"; [ ! -f dir ] && [ ! -L dir ] || rm dir; mkdir -p "$(dirname -- "$1")"`, path)
		content := pickOne(h.random, "one\n", "two\n", "$Id$\nthree\n", "four\r\n")
		if h.random.IntN(6) == 0 {
			h.must(os.Symlink("stable.txt", filepath.Join(repo, path)))
		} else if h.random.IntN(8) > 0 {
			h.must(os.WriteFile(filepath.Join(repo, path), []byte(content), pickOne[os.FileMode](h.random, 0o644, 0o755)))
		}
		commit(`git add -A -- . ':!lib'`)
	case 3:
		commit(`printf '%s\n' "$1" > .gitattributes && echo "$2" > big.bin.new && mv big.bin.new big.bin && git add .gitattributes big.bin`,
			pickOne(h.random, attributeLines...), fmt.Sprint(h.random.IntN(3)))
	case 4: // a force push
		h.runShell(repo, `git commit -q --amend --allow-empty -m "amended $1"`, fmt.Sprint(h.random.Int()))
	case 5:
		h.runShell(repo, `git tag -f $1 v1 >/dev/null`, pickOne(h.random, "", "-mannotated"))
	case 6, 7: // a new branch, or a renamed one
		h.runShell(repo, `git checkout -q --detach; for b in $2; do git branch -qD $b; done; git branch -f "$1"`,
			newBranch, strings.Join(slices.DeleteFunc(branches, func(name string) bool { return !strings.HasPrefix(name, "fix") }), " "))
	default:
		if filepath.Base(repo) == "app" {
			// The tag keeps the commit reachable through a force push.
			commit(`git config -f .gitmodules submodule.lib.path lib && git config -f .gitmodules submodule.lib.url ../lib && git add .gitmodules &&
				sha=$(git -C ../lib rev-parse main) && git -C ../lib tag -f "keep-$sha" main && git update-index --add --cacheinfo "160000,$sha,lib"`)
		}
	}
	h.runShell(repo, `git symbolic-ref HEAD refs/heads/main && git reset -q --hard`)
}

func (h *checkoutHarness) listBranches(repo string) []string {
	return strings.Fields(h.runShell(repo, `git for-each-ref --format='%(refname:short)' refs/heads`))
}

// drawJobEnv returns a random build of the repository, with random options for its checkout.
func (h *checkoutHarness) drawJobEnv() []string {
	origin := filepath.Join(h.dir, "app")
	branch, commit := pickOne(h.random, h.listBranches(origin)...), "HEAD"
	if h.random.IntN(2) == 0 {
		commit = strings.TrimSpace(h.runShell(origin, `git rev-parse "refs/heads/$1"`, branch))
	}
	options := pickOne(h.random, nil, nil, nil, nil, nil, nil,
		[]string{"BUILDKITE_GIT_CLONE_FLAGS=-v --depth=1", "BUILDKITE_GIT_FETCH_FLAGS=-v --depth=1"},
		[]string{"BUILDKITE_GIT_CLONE_FLAGS=--filter=blob:none"},
		[]string{"BUILDKITE_GIT_CLONE_FLAGS=--single-branch --no-tags"},
		[]string{"BUILDKITE_GIT_CLONE_FLAGS=-v -c core.autocrlf=true"},
		[]string{"BUILDKITE_GIT_SPARSE_CHECKOUT_PATHS=e f"},
		[]string{"BUILDKITE_GIT_CHECKOUT_FLAGS=-f --detach"},
		[]string{"BUILDKITE_GIT_SUBMODULES=false"},
		[]string{"BUILDKITE_GIT_CLEAN_FLAGS=-fdq"},
		[]string{"BUILDKITE_GIT_LFS_ENABLED=true"},
		[]string{"BUILDKITE_CLEAN_CHECKOUT=true"},
	)
	return append([]string{"BUILDKITE_BRANCH=" + branch, "BUILDKITE_COMMIT=" + commit}, options...)
}

// leftovers are what a job's commands may do in the checkout. $f is a tracked file, and $d a directory that has one.
var leftovers = []string{
	`echo changed >> "$f"`,
	`touch -r "$f" ../stamp && tr a-z A-Z < "$f" > ../upper && cat ../upper > "$f" && touch -r ../stamp "$f"`,
	`sed -i 's/$/\r/' "$f"`,
	`chmod 600 "$f"`, `chmod 4777 "$f"`, `chmod 654 "$f"`, `chmod 0 "$f"`, `chmod -R a-w "$d"`, `chmod 3700 "$d"`, `chmod 0 "$d"`,
	`chown -R 1234:1234 "$d"`,
	`rm "$f"`, `rm "$f" && mkdir "$f" && touch "$f/inner"`, `rm "$f" && mkfifo "$f"`, `mv "$f" ../moved && ln -s "$PWD/../moved" "$f"`,
	`mkdir -p out && ln "$f" out/link`,
	`mv "$d" "$PWD/../moved-dir" && ln -s "$PWD/../moved-dir" "$d"`,
	`mkdir -p "$d/empty/er" && touch "$d/untracked" "$d/.hidden"`,
	`echo secret > ../.npmrc && mkdir ../other && touch ../other/file`,
	`echo '* text eol=crlf' > "$d/.gitattributes"`, `echo '*' > "$d/.gitignore" && touch "$d/ignored"`,
	`git -C "$d" init -q && git -C "$d" remote add leak https://token@example.invalid/repo`,
	`git tag -f local && git branch -f local && git remote add other x && git config user.name job && mkdir -p .git/rebase-merge`,
	`echo more >> "$f" && git add -A && git commit -qm local && git stash`,
	`git update-index --assume-unchanged -- "$f" && echo hidden >> "$f"`, `git update-index --skip-worktree -- "$f" && rm "$f"`,
	`for g in .git .git/modules/lib; do printf '#!/bin/sh\ntouch hook-ran\n' > $g/hooks/post-checkout && chmod +x $g/hooks/*; done`,
	`git -C lib config core.fsmonitor 'touch hook-ran' && echo changed >> lib/stable.txt && touch lib/untracked`,
	`git fetch -q --depth=1 origin`, `git gc -q --prune=now`, `git sparse-checkout set dir`, `git worktree add -q ../tree`,
	`git replace HEAD HEAD^`, `rm -rf .git`, `rm -rf "$PWD"`, `chmod -R a+w .git`,
	`for p in .git/objects/pack/*.pack; do chmod u+w $p && printf garbage | dd of=$p bs=1 seek=40 conv=notrunc; done`,
	`for p in .git/objects/pack/*.idx; do chmod u+w $p && : > $p; done`,
}

// drawLeftovers returns a script that does a few of those, as far as they apply.
func (h *checkoutHarness) drawLeftovers() string {
	var script strings.Builder
	for range h.random.IntN(4) {
		fmt.Fprintf(&script, "(f='%s'; d=$(dirname -- \"$f\"); %s)\n",
			pickOne(h.random, "./stable.txt", "./stable.sh", "./a.txt", "dir/c.txt", "lib/stable.txt"), pickOne(h.random, leftovers...))
	}
	return "{\n:\n" + script.String() + "} >/dev/null 2>&1; true"
}

package gate

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

var (
	firstSeed = flag.Uint64("checkout-seed", 0, "seed of the first history in TestCachedCheckoutEqualsAFreshClone")
	seedCount = flag.Uint64("checkout-histories", 16, "number of histories in TestCachedCheckoutEqualsAFreshClone")
)

const jobsPerHistory = 5

// getEnvironment covers every combination in 16 seeds.
func getEnvironment(seed uint64) checkoutEnvironment {
	e := checkoutEnvironment{git: tool.Git, hasBusyBox: seed&2 != 0, isNonRoot: seed&4 != 0, hasGlobalLFS: seed&8 != 0}
	if seed&1 != 0 {
		e.git = tool.NewerGit
	}
	return e
}

// expectFreshClone runs one checkout with the volume and one without, and returns the log of the first.
func (h *checkoutHarness) expectFreshClone(env ...string) string {
	h.Helper()
	fresh := filepath.Join(h.dir, "fresh")
	h.runShell(h.dir, `rm -rf fresh && mkdir fresh`)
	freshLog, freshErr := h.runAgent(nil, "checkout", filepath.Join(fresh, "buildkite"), env)
	log, err := h.runCachedCheckout(env...)
	if err != nil || freshErr != nil {
		h.Fatalf("with %q, the checkout ends with %v, and a fresh one with %v:\n%s\nThe fresh one:\n%s", env, err, freshErr, log, freshLog)
	}
	if diff := cmp.Diff(h.describeBuilds(fresh), h.describeBuilds(filepath.Dir(h.checkout))); diff != "" {
		h.Fatalf("with %q (-fresh +cached):\n%s\n%s", env, diff, log)
	}
	return log
}

func TestCachedCheckoutEqualsAFreshClone(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			h := newCheckoutHarness(t, seed, getEnvironment(seed))
			h.createOrigin()
			for range jobsPerHistory {
				h.expectFreshClone(h.drawJobEnv()...)
				script := h.drawLeftovers()
				t.Log(script)
				_, _ = h.execute(h.checkout, nil, "/bin/sh", "-c", script) // it fails if it removes its directory
				for range h.random.IntN(4) {
					h.changeOrigin()
				}
			}
		})
	}
}

// newRepositoryHarness has a repository with a submodule and the branches main and fix.
func newRepositoryHarness(t *testing.T, seed uint64) *checkoutHarness {
	h := newCheckoutHarness(t, seed, getEnvironment(seed))
	h.runShell(h.dir, `for name in lib app; do git init -q -b main $name && cd $name && mkdir src && echo '* text=auto' > .gitattributes &&
		echo a > src/a && echo b > src/b && echo c > run && chmod +x run && git add -A && git commit -qm first && cd ..; done &&
		cd app && git submodule -q add ../lib && git commit -qm submodule && git branch fix`)
	return h
}

// forEachEnvironment runs a test with each Git, set of tools and kind of user.
func forEachEnvironment(t *testing.T, test func(*checkoutHarness)) {
	for _, seed := range []uint64{0, 7} {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			test(newRepositoryHarness(t, seed))
		})
	}
}

func TestUnchangedFilesKeepTheirMtimes(t *testing.T) {
	forEachEnvironment(t, func(h *checkoutHarness) {
		commitOnBranch := `cd app && git checkout -q fix && echo "$1" > "src/$1" && git add src && git commit -qm "$1" && git checkout -q main`
		h.runShell(h.dir, commitOnBranch, "only-on-branch")
		h.expectFreshClone("BUILDKITE_BRANCH=fix")
		past := time.Now().Add(-time.Hour).Truncate(time.Second)
		expectsOldMtime := map[string]bool{"src/a": true, "run": true, "src/only-on-branch": true, "lib/src/a": true, "src/b": false}
		for name := range expectsOldMtime {
			h.must(os.Chtimes(filepath.Join(h.checkout, name), past, past))
		}
		h.runShell(h.checkout, `chown -R 1000:1000 . 2>/dev/null; chmod -R g=u .`) // as the handover to another user does
		h.runShell(h.dir, `cd app && git checkout -q fix && echo changed > src/b && git commit -qam b && git checkout -q main`)
		h.expectFreshClone("BUILDKITE_BRANCH=fix")
		for name, expected := range expectsOldMtime {
			info, err := os.Stat(filepath.Join(h.checkout, name))
			h.must(err)
			if info.ModTime().Equal(past) != expected {
				h.Errorf("%s has the mtime %v; expected the old one: %t", name, info.ModTime(), expected)
			}
		}
	})
}

func TestHitDownloadsNoObjectsAgain(t *testing.T) {
	forEachEnvironment(t, func(h *checkoutHarness) {
		h.runShell(h.dir, `cd app && git lfs install --local && git lfs track '*.bin' && echo large > a.bin && git add -A && git commit -qm lfs`)
		const withLFS = "BUILDKITE_GIT_LFS_ENABLED=true"
		h.expectFreshClone(withLFS)
		// A checkout that needed any of these from the origin would fail.
		h.runShell(h.dir, `rm -r app/.git/lfs/objects && blob=$(git -C app rev-parse HEAD:src/a) &&
			rm -f "app/.git/objects/$(echo $blob | sed 's,..,&/,')" "lib/.git/objects/$(echo $blob | sed 's,..,&/,')"`)
		log, err := h.runCachedCheckout(withLFS)
		if content := h.runShell(h.checkout, `cat a.bin src/a lib/src/a; true`); err != nil || content != "large\na\na\n" {
			h.Errorf("the checkout ends with %v and has %q:\n%s", err, content, log)
		}
	})
}

func TestBranchThatIsDeletedOrReplacedByADirectory(t *testing.T) {
	forEachEnvironment(t, func(h *checkoutHarness) {
		h.runShell(h.dir, `git -C lib branch fix`)
		h.expectFreshClone("BUILDKITE_BRANCH=fix")
		merged := strings.TrimSpace(h.runShell(h.dir, `git -C app rev-parse fix`))
		h.runShell(h.dir, `for name in app lib; do git -C $name branch -m fix fix/typo; done`)
		h.expectFreshClone("BUILDKITE_BRANCH=fix/typo")
		h.expectFreshClone("BUILDKITE_BRANCH=fix", "BUILDKITE_COMMIT="+merged, "BUILDKITE_GIT_COMMIT_VERIFICATION=off")
	})
}

func TestCheckoutUnderUnusualConfigs(t *testing.T) {
	for name, tc := range map[string]struct{ setup, leftover, change string }{
		"a template's hook": {setup: `mkdir -p template/hooks && git config --global init.templateDir "$PWD/template" &&
			printf '#!/bin/sh\ncase $1 in 0000*) git config app.ready yes ;; esac\n' > template/hooks/post-checkout && chmod +x template/hooks/*`},
		"LFS only on the default branch": {setup: `git lfs install --skip-repo && cd app && git lfs track '*.bin' && git commit -qam lfs &&
			git branch -f fix && echo large > a.bin && git add a.bin && git commit -qm large`},
		"core.ignoreCase":   {setup: `git config --global core.ignoreCase true`, leftover: `echo secret > src/A`},
		"core.splitIndex":   {setup: `git config --global core.splitIndex true`},
		"a setgid parent":   {leftover: `chgrp 1234 .. 2>/dev/null; chmod g+s ..`},
		"no default branch": {change: `git -C app symbolic-ref HEAD refs/heads/deleted`},

		"a SHA-256 repository": {setup: `rm -rf app && git init -qb fix --object-format=sha256 app &&
			cd app && touch a && git add a && git commit -qm a`},
		"a submodule's submodule": {setup: `git clone -q lib inner && cd lib && git submodule -q add ../inner && git commit -qm inner &&
			cd ../app && git submodule -q update --remote && git commit -qam lib && git branch -f fix`, leftover: `touch lib/inner/untracked`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newRepositoryHarness(t, 0)
			h.runShell(h.dir, tc.setup)
			h.expectFreshClone("BUILDKITE_BRANCH=fix")
			h.runShell(h.checkout, tc.leftover)
			h.runShell(h.dir, tc.change)
			if log := h.expectFreshClone("BUILDKITE_BRANCH=fix"); strings.Contains(log, "fatal") {
				h.Errorf("the log has an error:\n%s", log)
			}
		})
	}
}

func TestSubmoduleCommitThatWasRemovedFailsTheCheckout(t *testing.T) {
	forEachEnvironment(t, func(h *checkoutHarness) {
		h.expectFreshClone()
		h.runShell(h.dir, `cd lib && git commit -q --amend -m other && git reflog expire --expire=now --all && git gc -q --prune=now`)
		if log, err := h.runCachedCheckout("BUILDKITE_CHECKOUT_ATTEMPTS=1"); err == nil {
			h.Errorf("the checkout passed:\n%s", log)
		}
	})
}

func TestCheckoutThatDoesNotFitEmptiesTheVolume(t *testing.T) {
	h := newRepositoryHarness(t, 0)
	if err := syscall.Mount("none", filepath.Join(h.dir, "volume"), "tmpfs", 0, "size=10m"); err != nil && os.Getenv("CI") == "" {
		t.Skip("a small file system cannot be mounted:", err)
	}
	t.Cleanup(func() { h.must(syscall.Unmount(filepath.Join(h.dir, "volume"), syscall.MNT_DETACH)) })
	h.runCachedJob("deps", `mkdir deps; head -c 7000000 /dev/zero > deps/large`)
	h.runShell(h.dir, `cd app && head -c 2000000 /dev/urandom > large && git add large && git commit -qm large`)
	if log := h.expectFreshClone(); !strings.Contains(log, "starts with an empty cache") {
		h.Errorf("the checkout fitted at once:\n%s", log)
	}
}

func TestUnusualCachedPathsAreKept(t *testing.T) {
	forEachEnvironment(t, func(h *checkoutHarness) {
		h.runShell(h.dir, `cd app && ln -s src web && git add web && git commit -qm web`)
		const paths = "a/b,a%b,web/modules,~/.file"
		h.runCachedJob(paths, `for d in a/b a%b web/modules; do mkdir -p $d; echo $d > $d/v; done; echo file > ~/.file`)
		log := h.runCachedJob(paths, `echo found $(cat a/b/v a%b/v web/modules/v ~/.file)`)
		if !strings.Contains(log, "found a/b a%b web/modules file") {
			h.Errorf("a cached path is lost:\n%s", log)
		}
	})
}

func TestFailedCheckoutIsRepeatedWithoutTheVolume(t *testing.T) {
	forEachEnvironment(t, func(h *checkoutHarness) {
		h.expectFreshClone()
		// Damage that keeps a pack's mtime is found only when git reads the object.
		h.runShell(h.checkout, `rm src/a && blob=$(git rev-parse HEAD:src/a) && for pack in .git/objects/pack/*.pack; do
			offset=$(git show-index < ${pack%pack}idx | grep $blob | cut -d ' ' -f 1) && touch -r $pack ../stamp && chmod u+w $pack &&
			printf garbage | dd of=$pack bs=1 seek=$((offset + 1)) conv=notrunc && touch -r ../stamp $pack; done`)
		if log := h.expectFreshClone(); !strings.Contains(log, "Checkout failed") {
			h.Errorf("the damage caused no failure:\n%s", log)
		}
		if log := h.expectFreshClone(); strings.Contains(log, "Checkout failed") {
			h.Errorf("the next job failed as well:\n%s", log)
		}
	})
}

func TestCachedPathsFollowDeletionAndRecreation(t *testing.T) {
	forEachEnvironment(t, func(h *checkoutHarness) {
		const paths, show = "~/.venv,deps/modules", `echo "found [$(cat ~/.venv/v deps/modules/v 2>/dev/null | tr -d '\n')]"; `
		forBoth := func(command string) string { return show + `for d in ~/.venv deps/modules; do ` + command + `; done` }
		for _, job := range []struct{ expected, command string }{
			{"[]", forBoth(`[ ! -e $d ]; mkdir -p $d; echo 1 > $d/v`)},
			{"[11]", forBoth(`rm -rf $d; mkdir $d; echo 2 > $d/v; chmod -R a-w $d`)},
			{"[22]", forBoth(`chmod -R u+w $d/; mkdir $d.new; echo 3 > $d.new/v; mv $d $d.old; mv $d.new $d`)},
			{"[33]", forBoth(`rm -rf $d`)},
			{"[]", show},
		} {
			if log := h.runCachedJob(paths, job.command); !strings.Contains(log, "found "+job.expected) {
				h.Fatalf("expected %s:\n%s", job.expected, log)
			}
		}
	})
}

// The files are those that 0d57e4d leaves on a volume.
func TestVolumeOfVersion1KeepsItsCachedPaths(t *testing.T) {
	forEachEnvironment(t, func(h *checkoutHarness) {
		h.runShell(h.dir, `cd volume && echo claim > claim &&
			mkdir -p builds/.slipway/git builds/.slipway/path%unused mirrors/app links/$1/home/.tool &&
			git clone -q ../app builds/buildkite && mkdir -p builds/buildkite/deps/modules && echo deps/modules > builds/.slipway/paths &&
			echo A > builds/buildkite/deps/modules/v && echo B > builds/.slipway/path%unused/v && echo C > links/$1/home/.tool/v`, fmt.Sprint(h.uid))
		log := h.runCachedJob("deps/modules,unused,~/.tool", `echo found $(cat deps/modules/v unused/v ~/.tool/v)`)
		if !strings.Contains(log, "found A B C") {
			h.Errorf("a cached path is lost:\n%s", log)
		}
		h.runShell(h.dir, `[ ! -e volume/builds ] && [ ! -e volume/mirrors ]`)
	})
}

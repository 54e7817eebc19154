package gate

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// checkoutHarness runs the real agent's checkout, with the cache's scripts on a directory that stands for a volume, and without them.
type checkoutHarness struct {
	*testing.T
	random *rand.Rand
	dir    string
	shell  Shell
	env    []string
	// uid runs everything. If it is not the test's own, a user namespace maps it to that, with no capabilities.
	uid int
	// checkout is the kept one, on the volume.
	checkout string
}

// checkoutEnvironment is what differs between images.
type checkoutEnvironment struct {
	git                   tool.Tool
	hasBusyBox, isNonRoot bool
	// hasGlobalLFS installs the filter for every repository, as many images do.
	hasGlobalLFS bool
}

func newCheckoutHarness(t *testing.T, seed uint64, e checkoutEnvironment) *checkoutHarness {
	h := &checkoutHarness{T: t, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), uid: os.Getuid()}
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwX", h.dir).Run() }) // so that it can be removed
	if e.isNonRoot && h.uid == 0 {
		h.uid = 4321
	}
	h.checkout = filepath.Join(h.dir, "volume", BuildsDirectory, "buildkite")
	h.shell = Shell{h.getToolPath(tool.Dash)}
	h.env = []string{"HOME=" + h.dir, "PATH=" + h.dir + "/bin:/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}

	h.runShell(h.dir, `mkdir bin hooks tmp volume && ln -s "$1" "$2" "$3" bin/ &&
		git config --global user.name test && git config --global user.email test@example.invalid &&
		git config --global protocol.file.allow always && git config --global maintenance.auto false`,
		h.getToolPath(e.git), h.getToolPath(tool.GitLFS), h.getToolPath(tool.Agent))
	if e.hasGlobalLFS {
		h.runShell(h.dir, `git lfs install --skip-repo`)
	}
	if e.hasBusyBox {
		h.shell = Shell{filepath.Join(h.dir, "bin", "sh")}
		h.runShell(h.dir, `for name in $("$1" --list); do ln -s "$1" "bin/$name"; done`, h.getToolPath(tool.BusyBox))
		h.env = append(h.env, "PATH="+h.dir+"/bin") // so that a program which BusyBox lacks is missed
	}
	for name, script := range map[string]string{
		"post-checkout": h.shell.PostCheckoutHook(), "pre-command": h.shell.PreCommandHook(), "pre-exit": h.shell.SavePathsHook(),
	} {
		h.must(os.WriteFile(filepath.Join(h.dir, "hooks", name), []byte(h.relocate(script)), 0o755))
	}
	return h
}

func (h *checkoutHarness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *checkoutHarness) getToolPath(program tool.Tool) string {
	path, err := tool.Path(h.Context(), program)
	h.must(err)
	return path
}

func pickOne[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// relocate replaces a pod's mount paths in a script.
func (h *checkoutHarness) relocate(script string) string {
	volume := filepath.Join(h.dir, "volume")
	return strings.NewReplacer(
		"="+CacheRootPath, "="+volume, "="+CachePath, "="+filepath.Join(volume, LinksDirectory),
		"=/workspace/build", "="+filepath.Dir(h.checkout), "=/slipway/", "="+h.dir+"/gate/",
	).Replace(script)
}

func (h *checkoutHarness) execute(dir string, env []string, argv ...string) (string, error) {
	cmd := exec.CommandContext(h.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, slices.Concat(h.env, env)
	if h.uid != os.Getuid() {
		ids := []syscall.SysProcIDMap{{ContainerID: h.uid, HostID: 0, Size: 1}}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (h *checkoutHarness) runShell(dir, script string, args ...string) string {
	h.Helper()
	out, err := h.execute(dir, nil, append([]string{"/bin/sh", "-c", script, "sh"}, args...)...)
	if err != nil {
		h.Fatalf("%s %q: %v\n%s", script, args, err, out)
	}
	return out
}

// runAgent runs phases of a job, after the words of a gate, and returns its log.
func (h *checkoutHarness) runAgent(gate []string, phases, checkout string, env []string) (string, error) {
	return h.execute(h.dir, slices.Concat([]string{
		"BUILDKITE_JOB_ID=job", "BUILDKITE_AGENT_NAME=agent", "BUILDKITE_ORGANIZATION_SLUG=acme", "BUILDKITE_PIPELINE_SLUG=app",
		"BUILDKITE_PIPELINE_PROVIDER=custom", "BUILDKITE_PULL_REQUEST=false", "BUILDKITE_REPO=file://" + h.dir + "/app",
		"BUILDKITE_BRANCH=main", "BUILDKITE_COMMIT=HEAD", "BUILDKITE_SHELL=/bin/sh -ec", "BUILDKITE_CONTAINER_ID=1",
		"BUILDKITE_KUBERNETES_EXEC=true", "BUILDKITE_GIT_COMMIT_VERIFICATION=strict", "BUILDKITE_CHECKOUT_ATTEMPTS=2",
		"BUILDKITE_AGENT_NO_JOB_API=true", "BUILDKITE_COMMIT_RESOLVED=true", "BUILDKITE_AGENT_ENDPOINT=http://127.0.0.1:1",
		"TMPDIR=" + h.dir + "/tmp",
		"BUILDKITE_BOOTSTRAP_PHASES=" + phases, "BUILDKITE_BUILD_PATH=" + filepath.Dir(checkout), "BUILDKITE_BUILD_CHECKOUT_PATH=" + checkout,
	}, env), append(gate, filepath.Join(h.dir, "bin", "buildkite-agent"), "bootstrap")...)
}

// runCachedCheckout starts a job as a pod with the volume does, up to the end of its checkout.
func (h *checkoutHarness) runCachedCheckout(env ...string) (string, error) {
	h.runShell(h.dir, `rm -rf gate && mkdir gate`)
	volume := Volume{Root: filepath.Join(h.dir, "volume"), Claim: "claim", Bytes: 1 << 20}
	volume.Directories = []string{LinksDirectory, BuildsDirectory, KeptDirectory, PreviousDirectory, ObjectsDirectory}
	gate := slices.Concat(h.shell.CheckVolume(volume), h.shell.CacheCheckout(nil))
	for i := range gate {
		gate[i] = h.relocate(gate[i])
	}
	return h.runAgent(gate, "checkout", h.checkout, append(slices.Clip(env), "BUILDKITE_HOOKS_PATH="+h.dir+"/hooks"))
}

// runCachedJob runs a whole job with cached paths, and returns its command's log.
func (h *checkoutHarness) runCachedJob(paths, command string) string {
	h.Helper()
	log, err := h.runCachedCheckout()
	if err == nil {
		h.runShell(h.dir, `chmod -R u+w home; rm -rf home && mkdir home`)
		log, err = h.runAgent(nil, "command", h.checkout, []string{
			"BUILDKITE_HOOKS_PATH=" + h.dir + "/hooks", "HOME=" + h.dir + "/home", CachePathsVar + "=" + paths, "BUILDKITE_COMMAND=" + command,
		})
	}
	if err != nil {
		h.Fatalf("%s: %v\n%s", command, err, log)
	}
	return log
}

// describeBuilds lists all that a job can see in and beside its checkout, but for times and the layout of git's objects.
func (h *checkoutHarness) describeBuilds(builds string) (lines []string) {
	h.must(filepath.WalkDir(builds, func(path string, entry fs.DirEntry, err error) error {
		h.must(err)
		name, _ := filepath.Rel(builds, path)
		isInGit := strings.Contains(name, "/.git/")
		hasTimes := isInGit && (entry.Name() == "index" || strings.Contains(name, "/logs/"))
		info, err := entry.Info()
		h.must(err)
		stat := info.Sys().(*syscall.Stat_t)
		line := fmt.Sprintf("%q %v %d:%d", name, info.Mode(), stat.Uid, stat.Gid)
		switch {
		case name == ".", isInGit && strings.HasPrefix(entry.Name(), "sharedindex."): // its name is a hash of stat data
			return nil
		case isInGit && entry.IsDir() && (entry.Name() == "objects" || entry.Name() == "lfs"):
			return fs.SkipDir
		case info.Mode()&fs.ModeSymlink != 0:
			target, _ := os.Readlink(path)
			line += " -> " + target
		case info.Mode().IsRegular() && !hasTimes:
			content, err := os.ReadFile(path)
			h.must(err)
			if isInGit && entry.Name() == "config" { // Git LFS writes its keys in a random order
				content = bytes.Join(slices.SortedFunc(bytes.Lines(content), bytes.Compare), nil)
			}
			line += fmt.Sprintf(" %d links %q", stat.Nlink, content)
		}
		lines = append(lines, line)
		return nil
	}))
	// For a blob with CRLF that has the attribute text, the status depends on the clock even in a fresh clone.
	const describeRepository = `git ls-files -sv && git status --porcelain -- ':!*.txt' && git fsck --no-dangling --no-progress &&
		git reflog --format='%H %gs'`
	return append(lines, strings.Split(h.runShell(filepath.Join(builds, "buildkite"),
		describeRepository+` && git submodule foreach --quiet "$1"`, describeRepository), "\n")...)
}

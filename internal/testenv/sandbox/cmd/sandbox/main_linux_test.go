package main

import (
	"bufio"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox"
)

const beMainEnv = "SLIPWAY_TEST_BE_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(beMainEnv) != "" {
		main()
	}
	os.Exit(m.Run())
}

// sandboxRun returns the command `sandbox run -- sh -ec script`.
func sandboxRun(t *testing.T, tmp, script string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "run", "--", "sh", "-ec", script)
	cmd.Env = append(os.Environ(), beMainEnv+"=1", "TMPDIR="+tmp)
	return cmd
}

func TestSimulatedRunSaysSoAndPassesOnTheExitCode(t *testing.T) {
	t.Parallel()
	tmp := t.TempDir()
	cmd := sandboxRun(t, tmp, `
		kubectl create job j --image=anything
		kubectl wait --for=condition=Complete --timeout=3m job/j
		exit 7`)
	cmd.Env = append(cmd.Env, sandbox.SimulateEnv+"=true")
	out, _ := cmd.CombinedOutput()
	if code := cmd.ProcessState.ExitCode(); code != 7 || !strings.Contains(string(out), "PODS ARE SIMULATED") {
		t.Errorf("exit code %d, want 7 and a word on simulation; output:\n%s", code, out)
	}
	if left := traces(tmp, ""); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestKillLeavesNothingBehind(t *testing.T) {
	if err := sandbox.CheckRealNode(); err != nil {
		sandbox.SkipWithoutRealNode(t, err.Error())
	}
	t.Parallel()
	tmp, before := t.TempDir(), hostState(t)
	// The pod's arguments name tmp, which is how traces knows its process.
	cmd := sandboxRun(t, tmp, `
		kubectl run p --image=busybox -- sh -c 'sleep inf; :' "$TMPDIR" >&2
		kubectl wait --for=condition=Ready --timeout=3m pod/p >&2
		basename "$SLIPWAY_SANDBOX"
		sleep inf`)
	cmd.Stderr = t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		t.Fatalf("no pod ran: %v", cmd.Wait())
	}
	cgroup := lines.Text()
	running := strings.Join(traces(tmp, cgroup), "\n")
	for _, want := range []string{"file ", "cgroup ", "kubelet", "sleep inf; :"} {
		if !strings.Contains(running, want) {
			t.Errorf("the search for traces misses %q while the sandbox runs", want)
		}
	}

	if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		return len(traces(tmp, cgroup)) == 0, nil
	}); err != nil {
		t.Fatalf("left behind: %q", traces(tmp, cgroup))
	}
	_ = cmd.Wait()
	if diff := cmp.Diff(before, hostState(t)); diff != "" {
		t.Errorf("the host changed (-before +after):\n%s", diff)
	}
}

// traces lists the files, processes and cgroups of the sandbox made under tmp.
func traces(tmp, cgroup string) (found []string) {
	files, _ := filepath.Glob(tmp + "/*")
	for _, file := range files {
		found = append(found, "file "+file)
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		args, _ := os.ReadFile(process + "/cmdline")
		env, _ := os.ReadFile(process + "/environ")
		if strings.Contains(string(args)+string(env), tmp) {
			found = append(found, "process "+string(args))
		}
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == cgroup {
			found = append(found, "cgroup "+path)
		}
		return nil
	})
	return found
}

// hostState is what a node that was not isolated would change.
func hostState(t *testing.T) map[string]string {
	state := map[string]string{}
	for _, file := range []string{
		"/proc/sys/vm/overcommit_memory", "/proc/sys/vm/panic_on_oom",
		"/proc/sys/kernel/panic", "/proc/sys/kernel/panic_on_oops",
		"/proc/sys/kernel/keys/root_maxkeys", "/proc/sys/kernel/keys/root_maxbytes",
		"/proc/sys/kernel/hostname", "/proc/sys/net/ipv4/ip_forward", "/proc/self/mounts",
	} {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		state[file] = string(content)
	}
	for _, dir := range []string{
		"/var/lib/kubelet", "/var/lib/containerd", "/var/lib/cni", "/var/log/pods", "/run/containerd",
		"/opt/containerd", "/etc/cni", "/usr/libexec/kubernetes", "/sys/class/net/sandbox0",
	} {
		if _, err := os.Stat(dir); err == nil {
			state[dir] = "exists"
		}
	}
	return state
}

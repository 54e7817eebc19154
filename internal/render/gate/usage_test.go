package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-ci/slipway/internal/model/usage"
)

// These tests run the sampler on trees of files that are laid out and worded as the kernel's are.
// That is the only way in which cgroup v2 is tested, since the sandbox has v1.

// counters are what a cgroup has counted so far.
type counters struct{ cpuMillis, periods, throttled, anonMiB, shmemMiB int }

// pageCache is in every tree, and must be in no figure.
const pageCache = 3 << 30

func (c counters) v2() map[string]string {
	return map[string]string{
		"cpu.stat": fmt.Sprintf("usage_usec %d\nuser_usec 1\nsystem_usec 2\ncore_sched.force_idle_usec 0\n"+
			"nr_periods %d\nnr_throttled %d\nthrottled_usec 3\nnr_bursts 0\nburst_usec 0\n", c.cpuMillis*1000, c.periods, c.throttled),
		"memory.stat": fmt.Sprintf("anon %d\nfile %d\nkernel 4096\nkernel_stack 16384\npagetables 8192\nsec_pagetables 0\npercpu 0\n"+
			"sock 0\nvmalloc 0\nshmem %d\nzswap 0\nzswapped 0\nfile_mapped 4096\nfile_dirty 0\nanon_thp 0\nshmem_thp 0\ninactive_anon 7\n",
			c.anonMiB<<20, pageCache, c.shmemMiB<<20),
		"memory.current": fmt.Sprintln(pageCache),
	}
}

func (c counters) v1() map[string]string {
	return map[string]string{
		"cpu.stat":      fmt.Sprintf("nr_periods %d\nnr_throttled %d\nthrottled_time 3\n", c.periods, c.throttled),
		"cpuacct.usage": fmt.Sprintln(c.cpuMillis * 1e6),
		"memory.stat": fmt.Sprintf("cache %[1]d\nrss 4096\nrss_huge 0\nshmem 4096\nmapped_file 0\nhierarchical_memory_limit 9\n"+
			"total_cache %[1]d\ntotal_rss %d\ntotal_rss_huge 0\ntotal_shmem %d\ntotal_mapped_file 0\n", pageCache, c.anonMiB<<20, c.shmemMiB<<20),
	}
}

// layout is how a container sees its cgroups.
type layout struct {
	membership string   // its /proc/self/cgroup
	own, hosts []string // directories under /sys/fs/cgroup
	files      func(counters) map[string]string
}

const v1Membership = "5:pids:/pods/c\n4:memory:/pods/c\n2:cpu,cpuacct:/pods/c\n1:name=systemd:/pods/c\n0::/\n"

var layouts = map[string]layout{
	"v2":            {"0::/\n", []string{"."}, nil, counters.v2},
	"v2 privileged": {"0::/kubepods.slice/c.scope\n", []string{"kubepods.slice/c.scope"}, []string{"."}, counters.v2},
	"v1":            {v1Membership, []string{"cpu", "cpuacct", "memory"}, nil, counters.v1},
	"v1 privileged": {
		v1Membership, []string{"cpu/pods/c", "cpuacct/pods/c", "memory/pods/c"}, []string{"cpu", "cpuacct", "memory"}, counters.v1,
	},
}

// sampled is a worker that reads a tree of the test's.
type sampled struct {
	*container
	layout
	root, message string
	moments       int
}

// sampledWorker starts one at uptime 100.00, with the given counters.
func (p *pod) sampledWorker(l layout, first counters) *sampled {
	s := &sampled{layout: l, root: p.TempDir()}
	s.message = filepath.Join(s.root, "termination-log")
	command := p.shell.Worker(p.dir, Worker{UsageFile: s.message})
	now := filepath.Join(s.root, "now")
	command[len(p.shell)+1] = strings.NewReplacer(
		"/sys/fs/cgroup", now, "/proc/uptime", now+"/uptime", "/proc/self/cgroup", now+"/membership",
	).Replace(workerCode)
	s.container = p.run(slices.Concat(command, payload))
	p.must(os.WriteFile(s.message, nil, 0o600))
	s.set("100.00", first)
	p.agent(1).says("running")
	p.listen()
	s.says("running")
	return s
}

// set swaps in a whole new tree. The sampler reads the uptime first, so its counters are never older than that.
func (s *sampled) set(uptime string, c counters) {
	s.moments++
	tree := filepath.Join(s.root, fmt.Sprint(s.moments))
	write := func(dir string, files map[string]string) {
		s.pod.must(os.MkdirAll(filepath.Join(tree, dir), 0o700))
		for name, text := range files {
			s.pod.must(os.WriteFile(filepath.Join(tree, dir, name), []byte(text), 0o600))
		}
	}
	write(".", map[string]string{"uptime": uptime + " 7.00\n", "membership": s.membership})
	for _, dir := range s.hosts {
		write(dir, counters{s.moments * 1e6, 9, 9, 99_999, 0}.inFiles(s.layout, 0))
	}
	for _, dir := range s.own {
		write(dir, c.inFiles(s.layout, s.cmd.Process.Pid))
	}
	s.pod.must(os.Symlink(tree, tree+".link"))
	s.pod.must(os.Rename(tree+".link", filepath.Join(s.root, "now")))
}

func (c counters) inFiles(l layout, pid int) map[string]string {
	files := l.files(c)
	files["cgroup.procs"] = fmt.Sprintf("0\n%d\n", pid)
	return files
}

func (s *sampled) read() string {
	text, _ := os.ReadFile(s.message)
	return string(text)
}

func (s *sampled) await(text string) {
	s.pod.Helper()
	s.pod.eventually("the message has "+text, func() bool { return strings.Contains(s.read(), text) })
}

func TestSampler(t *testing.T) {
	t.Parallel()
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			eachShell(t, func(p *pod) {
				s := p.sampledWorker(l, counters{cpuMillis: 7000, periods: 100, throttled: 50, anonMiB: 1})
				s.await("ms=0 cpu_us=0 ") // what it used while it was parked is left out
				s.set("102.00", counters{10_000, 120, 68, 300, 100})
				s.await("ms=2000 ")
				s.set("102.08", counters{10_000, 120, 68, 100, 0})
				s.await("ms=2080 ")
				s.set("108.00", counters{11_000, 140, 70, 100, 0})
				s.await("ms=8000 ")
				s.signal(syscall.SIGKILL)
				s.wait()

				f := usage.ParseSample(s.read(), usage.Size{}, 60)
				if f.Throttled == nil || f.PeakMemory == nil {
					p.Fatalf("figures are unknown in %q", s.read())
				}
				got := []float64{*f.CPUSeconds, *f.PeakCores, *f.Throttled, *f.PeakMemory / usage.MiB}
				if want := []float64{4, 1.5, 0.5, 400}; !slices.Equal(got, want) {
					p.Errorf("CPU time, peak cores, throttling and peak memory are %v, want %v, from %q", got, want, s.read())
				}
			})
		})
	}
}

func TestSamplerTakesNoOtherCgroupForItsOwn(t *testing.T) {
	eachShell(t, func(p *pod) {
		s := p.sampledWorker(layout{"0::/\n", nil, []string{"."}, counters.v2}, counters{})
		s.await("ms=0 ")
		s.set("102.00", counters{})
		s.await("ms=2000 ")
		if f := usage.ParseSample(s.read(), usage.Size{}, 60); f != (usage.Figures{Seconds: 2}) {
			p.Errorf("some figures are known in %q", s.read())
		}
	})
}

func TestSamplerLeavesAJobsOwnMessage(t *testing.T) {
	eachShell(t, func(p *pod) {
		s := p.sampledWorker(layouts["v2"], counters{anonMiB: 1})
		s.await("ms=0 ")
		children := func() int {
			list, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", s.cmd.Process.Pid))
			return len(slices.DeleteFunc(strings.Fields(string(list)), func(pid string) bool {
				state, _ := os.ReadFile("/proc/" + pid + "/stat")
				return strings.Contains(string(state), ") Z ")
			}))
		}
		withSampler := children()
		p.eventually("the sampler has given way", func() bool {
			if s.read() != "mine\n" { // it may have been about to write
				p.must(os.WriteFile(s.message, []byte("mine\n"), 0o600))
			}
			return children() < withSampler && s.read() == "mine\n"
		})
	})
}

func TestSamplerChangesNoSignalAndNoStatus(t *testing.T) {
	eachShell(t, func(p *pod) {
		message := filepath.Join(p.dir, "termination-log")
		p.must(os.WriteFile(message, nil, 0o600))
		script := `trap 'exit 42' INT; echo running; while :; do sleep 0.05; done`
		worker := p.run(append(p.shell.Worker(p.dir, Worker{UsageFile: message}), "/bin/sh", "-c", script))
		p.agent(1).says("running")
		p.listen()
		worker.says("running")
		worker.signal(syscall.SIGINT)
		if code := worker.wait(); code != 42 {
			p.Errorf("exit code %d, want 42", code)
		}
	})
}

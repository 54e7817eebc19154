package isolation

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// A hierarchy is a mounted tree of cgroups. Cgroup v2 has one, v1 several.
type hierarchy struct {
	mount       string
	controllers string // empty for a v2 tree
	own         string // the directory of this process's cgroup
}

func hierarchies() ([]hierarchy, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var found []hierarchy
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		h := hierarchy{controllers: fields[1]}
		switch {
		case h.controllers != "":
			h.mount = filepath.Join(cgroupRoot, strings.TrimPrefix(h.controllers, "name="))
		case isCgroup(cgroupRoot):
			h.mount = cgroupRoot
		default:
			h.mount = filepath.Join(cgroupRoot, "unified")
		}
		// In a container, what is mounted may be the process's cgroup itself.
		h.own = filepath.Join(h.mount, fields[2])
		if !isCgroup(h.own) {
			h.own = h.mount
		}
		if isCgroup(h.mount) {
			found = append(found, h)
		}
	}
	return found, nil
}

// parent is where a sandbox's cgroup goes: under the caller's, whose limits
// then hold for it. In v2 a cgroup with processes cannot pass controllers on.
func (h hierarchy) parent() string {
	if h.mount == cgroupRoot {
		return h.mount
	}
	return h.own
}

func checkCgroups() error {
	all, err := hierarchies()
	if err != nil || len(all) == 0 {
		return errors.Join(errors.New("a real node needs cgroups mounted at "+cgroupRoot), err)
	}
	for _, h := range all {
		if err := unix.Access(h.parent(), unix.W_OK); err != nil {
			return fmt.Errorf("a real node needs to write to %s: %w", h.parent(), err)
		}
	}
	return nil
}

// joinNewCgroups moves this process to a new cgroup in each hierarchy. Call
// leave even after an error.
func joinNewCgroups(name string) (leave func() error, err error) {
	all, err := hierarchies()
	leave = func() (err error) {
		for _, h := range all {
			err = errors.Join(err, moveTo(h.own, "0"))
		}
		return err
	}
	for _, h := range all {
		dir := filepath.Join(h.parent(), name)
		if err := h.create(dir); err != nil {
			return leave, fmt.Errorf("creating a cgroup: %w", err)
		}
		if err := moveTo(dir, "0"); err != nil {
			return leave, fmt.Errorf("joining a cgroup: %w", err)
		}
	}
	return leave, err
}

func (h hierarchy) create(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil || !strings.Contains(h.controllers, "cpuset") {
		return err
	}
	// A new v1 cpuset is empty, and takes no process.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(h.parent(), file))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file), value, 0); err != nil {
			return err
		}
	}
	return nil
}

// RemoveCgroups removes the cgroups that Start made under name, and the pods'
// below them. Their processes must have ended.
func RemoveCgroups(name string) error {
	var doomed []string
	_ = filepath.WalkDir(cgroupRoot, func(path string, entry fs.DirEntry, err error) error {
		// Errors come from other programs' cgroups, which vanish at any time.
		if err == nil && entry.IsDir() && slices.Contains(strings.Split(path, "/"), name) {
			doomed = append(doomed, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(doomed) {
		if err := unix.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("removing cgroup %s: %w", dir, err)
		}
	}
	return nil
}

// moveTo moves a process to a cgroup. PID 0 is the caller.
func moveTo(cgroup, pid string) error {
	return os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), []byte(pid), 0)
}

func isCgroup(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "cgroup.procs"))
	return err == nil
}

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

// The kubelet overwrites these machine-wide settings unless they already hold
// its values, so it is shown files that do.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// Furnish prepares the namespaces that Start made, from inside them, so that
// whatever a node writes to its usual places stays in memory and goes with them.
func Furnish(hostname string) error {
	if os.Getppid() != 1 {
		return errors.New("refusing to change mounts outside a sandbox")
	}
	if err := unix.Sethostname([]byte(hostname)); err != nil {
		return fmt.Errorf("setting the host name: %w", err)
	}
	steps := []func() error{
		func() error { return mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return mount("proc", "/proc", "proc", 0, "") },
		func() error { return tmpfs("/run") },
		func() error { return tmpfs("/var/log") },
		func() error { return hideFrom("/var/lib", "kubelet", "containerd", "cni") },
		maskSysctls,
		remountCgroups,
		// The kubelet's volume mounts must reach containerd's shims.
		func() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// hideFrom makes dir a tmpfs that lacks the named subdirectories. The others
// stay visible, since a checkout may be in one.
func hideFrom(dir string, hidden ...string) error {
	original, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer original.Close()
	entries, err := original.ReadDir(-1)
	if err != nil {
		return err
	}
	if err := tmpfs(dir); err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() || slices.Contains(hidden, entry.Name()) {
			continue
		}
		target := filepath.Join(dir, entry.Name())
		if err := os.Mkdir(target, 0o755); err != nil {
			return err
		}
		// Not recursive: a copy of a host container's mounts would pin them.
		source := fmt.Sprintf("/proc/self/fd/%d/%s", original.Fd(), entry.Name())
		if err := mount(source, target, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	return nil
}

func maskSysctls() error {
	for name, value := range kubeletSysctls {
		mask := "/run/sysctl-" + filepath.Base(name)
		if err := os.WriteFile(mask, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := mount(mask, "/proc/sys/"+name, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// remountCgroups replaces each hierarchy with the sandbox's part of it.
func remountCgroups() error {
	all, err := hierarchies()
	if err != nil {
		return err
	}
	for _, h := range all {
		if err := unix.Unmount(h.mount, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmounting %s: %w", h.mount, err)
		}
		fstype := "cgroup"
		if h.controllers == "" {
			fstype = "cgroup2"
		}
		if err := mount(fstype, h.mount, fstype, 0, h.controllers); err != nil {
			return err
		}
	}
	if isCgroup(cgroupRoot) {
		return delegateControllers()
	}
	return nil
}

// delegateControllers lets pods have limits under cgroup v2, where only a
// cgroup without processes passes controllers to its children.
func delegateControllers() error {
	leaf := filepath.Join(cgroupRoot, "daemons")
	if err := errors.Join(os.Mkdir(leaf, 0o755), moveTo(leaf, "1"), moveTo(leaf, "0")); err != nil {
		return err
	}
	available, err := os.ReadFile(filepath.Join(cgroupRoot, "cgroup.controllers"))
	if err != nil {
		return err
	}
	enable := "+" + strings.Join(strings.Fields(string(available)), " +")
	return os.WriteFile(filepath.Join(cgroupRoot, "cgroup.subtree_control"), []byte(enable), 0)
}

func tmpfs(dir string) error {
	return mount("tmpfs", dir, "tmpfs", 0, "mode=755")
}

func mount(source, target, fstype string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fstype, flags, options); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}

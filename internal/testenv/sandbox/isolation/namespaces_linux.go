package isolation

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
	unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP

// Check says why this process cannot isolate a node, if it cannot.
func Check() error {
	if os.Geteuid() != 0 {
		return errors.New("a real node needs root")
	}
	probe := exec.Command("true")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces}
	if err := probe.Run(); err != nil {
		return fmt.Errorf("a real node needs its own namespaces (in a container, use --privileged): %w", err)
	}
	return checkCgroups()
}

// DieWithParent has the kernel kill cmd when this process ends, however it ends.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// Start starts cmd as PID 1 of new namespaces, in new cgroups with the given
// name. When cmd ends, the kernel ends every process and mount in them.
func Start(cmd *exec.Cmd, cgroup string) error {
	DieWithParent(cmd)
	cmd.SysProcAttr.Cloneflags = namespaces
	// A cgroup namespace is rooted where its creator stands.
	leave, err := joinNewCgroups(cgroup)
	if err == nil {
		err = cmd.Start()
	}
	return errors.Join(err, leave())
}

// StartInside starts cmd in the namespaces of the process pid. Unlike with
// nsenter, cmd is a direct child, so signals and its exit status get through.
func StartInside(pid int, cmd *exec.Cmd) (err error) {
	// Entering a mount namespace resets the working directory.
	if cmd.Dir == "" {
		cmd.Dir, err = os.Getwd()
		if err != nil {
			return err
		}
	}
	started := make(chan error)
	go func() {
		// Never unlocked, so that the runtime discards the altered thread.
		runtime.LockOSThread()
		if err := enter(pid); err != nil {
			started <- fmt.Errorf("entering the sandbox: %w", err)
			return
		}
		started <- cmd.Start()
	}()
	return <-started
}

// The runtime cannot discard the main thread, so keep enter off it.
func init() { runtime.LockOSThread() }

func enter(pid int) error {
	// Threads that share a root directory cannot change mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	// The mount namespace is last: it replaces /proc.
	for _, kind := range []string{"net", "uts", "ipc", "pid", "mnt"} {
		ns, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if err != nil {
			return err
		}
		err = unix.Setns(int(ns.Fd()), 0)
		ns.Close()
		if err != nil {
			return fmt.Errorf("%s namespace: %w", kind, err)
		}
	}
	return nil
}

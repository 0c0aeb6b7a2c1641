package launch

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// addMountNamespace makes a launcher start in a mount namespace of its own. A user other than root
// may mount only in a new user namespace, where it keeps its ids.
func addMountNamespace(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = unix.CLONE_NEWNS
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 {
		return
	}
	attributes.Cloneflags |= unix.CLONE_NEWUSER
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
}

// mountSharedMemory mounts an empty tmpfs on SharedMemoryDirectory, which ends with the launcher.
func mountSharedMemory() error {
	// The host's later mounts still arrive, as automounted exports need, and this one stays here.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("stop mount propagation: %w", err)
	}
	err := unix.Mount("tmpfs", SharedMemoryDirectory, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777")
	if err != nil {
		return fmt.Errorf("mount a tmpfs on %s: %w", SharedMemoryDirectory, err)
	}
	if os.Geteuid() == 0 {
		return nil
	}
	// Tasks must not inherit CAP_SYS_ADMIN. This affects the calling thread, which starts all tasks.
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

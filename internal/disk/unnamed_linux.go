package disk

import (
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// descriptorDir is the only way for an unprivileged process to link an unnamed file.
const descriptorDir = "/proc/self/fd/"

var checkDescriptorDir = sync.OnceValue(func() error { return unix.Access(descriptorDir, unix.X_OK) })

// openUnnamedFile creates a file without a name on the file system of dir.
func openUnnamedFile(dir string) (descriptor int, err error) {
	if err := checkDescriptorDir(); err != nil {
		return 0, err
	}
	return unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o666)
}

// linkUnnamedFile gives a file from openUnnamedFile the name path, which must not exist.
func linkUnnamedFile(descriptor int, path string) error {
	source := descriptorDir + strconv.Itoa(descriptor)
	return unix.Linkat(unix.AT_FDCWD, source, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

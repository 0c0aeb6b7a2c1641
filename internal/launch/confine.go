package launch

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A User is who tasks run as.
type User struct {
	UID, GID uint32
	Groups   []uint32
}

// CanRead reports whether the modes of a file and of its directories let the user read it.
func (u *User) CanRead(path string) bool {
	for needed := uint32(unix.R_OK); ; path, needed = filepath.Dir(path), unix.X_OK {
		var stat unix.Stat_t
		err := unix.Stat(path, &stat)
		if stat.Uid == u.UID {
			needed <<= 6
		} else if stat.Gid == u.GID || slices.Contains(u.Groups, stat.Gid) {
			needed <<= 3
		}
		if allowed := err == nil && uint32(stat.Mode)&needed != 0; !allowed || path == filepath.Dir(path) { //nolint:unconvert // macOS has 16 bits
			return allowed
		}
	}
}

// A Confinement is all that a launcher's tasks may touch. They cannot signal or trace any process
// but the launcher's own.
type Confinement struct {
	// Enforce is false to change the user only.
	Enforce bool
	// Read and Write list files and directories. One that does not exist is passed over.
	Read, Write []string
	// User is nil to keep the runner's own.
	User *User
	// PrivateSharedMemory gives the tasks an empty, writable SharedMemoryDirectory. It needs Enforce,
	// and a kernel that lets this process create a mount namespace.
	PrivateSharedMemory bool
	// MaxABI, unless 0, limits the Landlock ABI. Tests use it in place of an older kernel.
	MaxABI int
}

// SharedMemoryDirectory is where the C library keeps POSIX semaphores and shared memory.
const SharedMemoryDirectory = "/dev/shm"

// SystemPaths returns what ordinary programs need: the system's directories, and the programs on
// searchPath with the libraries beside them.
func SystemPaths(searchPath string) (read, write []string) {
	read = strings.Fields("/bin /sbin /lib /lib32 /lib64 /usr /opt /etc /etc/resolv.conf /proc /sys /nix/store /dev/random /dev/urandom")
	for _, dir := range filepath.SplitList(searchPath) {
		if filepath.IsAbs(dir) {
			read = append(read, dir)
			for _, sibling := range strings.Fields("lib lib64 libexec pyvenv.cfg") {
				read = append(read, filepath.Join(dir, "..", sibling))
			}
		}
	}
	return read, strings.Fields("/dev/null /dev/zero /dev/full")
}

// Excluding returns paths that cover the same files, less the secrets. A rule can only allow, so a
// directory with a secret inside gives way to its other entries.
func Excluding(paths, secrets []string) []string {
	secrets = realPaths(secrets)
	var allowed []string
	var consider func(path string)
	consider = func(path string) {
		if slices.ContainsFunc(secrets, func(secret string) bool { return within(path, secret) }) ||
			slices.ContainsFunc(allowed, func(dir string) bool { return within(path, dir) }) {
			return
		}
		if !slices.ContainsFunc(secrets, func(secret string) bool { return within(secret, path) }) {
			allowed = append(allowed, path)
			return
		}
		entries, _ := os.ReadDir(path) // what cannot be listed is not allowed
		for _, entry := range entries {
			if entry.Type() != fs.ModeSymlink { // a rule on a link would allow its target
				consider(filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, path := range realPaths(paths) {
		consider(path)
	}
	return allowed
}

// within reports whether path is dir or lies inside it.
func within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// RealPath returns the absolute path, free of links, of a file that exists.
func RealPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func realPaths(paths []string) (existing []string) {
	for _, path := range paths {
		if resolved, err := RealPath(path); err == nil {
			existing = append(existing, resolved)
		}
	}
	slices.Sort(existing)
	return existing
}

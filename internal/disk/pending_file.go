package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/job"
)

// A pendingFile is a file that is being written and does not have its final name yet.
//
// Where the system allows it, the file has no name at all, so a killed process leaves nothing.
// Elsewhere it has a hidden temporary name and a lock. The next process that writes to the directory
// removes the temporary files that are not locked.
type pendingFile struct {
	file *os.File
	// descriptor keeps the file and its lock alive after file is closed, which reports delayed write errors.
	descriptor int
	path       string
	tempPath   string // empty while the file has no name
}

// The temporary name does not contain the final one, which may already have the maximum length.
var tempNamePattern = regexp.MustCompile(`^\.urmia-[A-Z2-7]{26,}\.tmp$`)

func newTempPath(dir string) string { return dir + "/.urmia-" + rand.Text() + ".tmp" }

// openUnnamed is a variable so that tests can take the portable path.
var openUnnamed = openUnnamedFile

func createPendingFile(path string) (*pendingFile, error) {
	dir := parentDir(path)
	pending := &pendingFile{path: path}
	var err error
	pending.descriptor, err = openUnnamed(dir)
	if err != nil {
		removeAbandonedFiles(dir)
		pending.descriptor, pending.tempPath, err = openLockedTempFile(dir)
	}
	if err != nil {
		return nil, err
	}
	duplicate, err := unix.FcntlInt(uintptr(pending.descriptor), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		pending.release()
		return nil, err
	}
	pending.file = os.NewFile(uintptr(duplicate), path)
	return pending, nil
}

func openLockedTempFile(dir string) (descriptor int, path string, err error) {
	for {
		path = newTempPath(dir)
		descriptor, err = unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return 0, "", err
		}
		_ = unix.Flock(descriptor, unix.LOCK_EX) // on a file system without locks, no file counts as abandoned
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return descriptor, path, nil
		}
		_ = unix.Close(descriptor) // another process removed the file before it was locked
	}
}

// cleanedDirs has the directories in which this process has looked for abandoned files.
var cleanedDirs sync.Map

// removeAbandonedFiles removes the temporary files of killed processes, as far as it is permitted to.
func removeAbandonedFiles(dir string) {
	if _, cleaned := cleanedDirs.LoadOrStore(dir, true); cleaned {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !tempNamePattern.MatchString(entry.Name()) {
			continue
		}
		file, err := os.OpenFile(dir+"/"+entry.Name(), os.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = os.Remove(file.Name())
		}
		_ = file.Close()
	}
}

// commit closes the file and gives it its final name.
func (p *pendingFile) commit() error {
	if err := p.file.Close(); err != nil {
		return err
	}
	if err := p.assignName(); err != nil {
		return fmt.Errorf("write %v: %w", job.Text(p.path), err)
	}
	return nil
}

func (p *pendingFile) assignName() error {
	if p.tempPath == "" {
		if err := linkUnnamedFile(p.descriptor, p.path); !errors.Is(err, fs.ErrExist) {
			return err
		}
		// Only a rename can replace a name atomically.
		p.tempPath = newTempPath(parentDir(p.path))
		if err := linkUnnamedFile(p.descriptor, p.tempPath); err != nil {
			return err
		}
	}
	if err := os.Rename(p.tempPath, p.path); err != nil {
		return errors.Unwrap(err) // without the temporary name
	}
	p.tempPath = ""
	return nil
}

// release closes the file, and removes it unless it was committed.
func (p *pendingFile) release() {
	if p.tempPath != "" {
		_ = os.Remove(p.tempPath)
	}
	_ = p.file.Close() // it may be closed already
	_ = unix.Close(p.descriptor)
}

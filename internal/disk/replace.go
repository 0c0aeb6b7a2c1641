package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/job"
)

// Replace writes a file that appears whole or not at all. With durable it also survives a power
// cut. A device or a pipe is written to, and never replaced. Nor is a read-only file.
func Replace(path string, durable bool, fill func(io.Writer) error) error {
	write := func(file *os.File) error { return fill(file) }
	if !durable {
		_, err := replaceFile(path, false, write)
		return err
	}
	var batch DurableBatch
	if err := batch.Replace(path, write); err != nil {
		return err
	}
	return batch.Sync()
}

// A DurableBatch makes changes to the file system that are durable once Sync returns. The changes
// share one sync for each directory. All methods but Sync are safe for concurrent use.
type DurableBatch struct {
	changedDirs sync.Map // the keys are paths
}

// Replace is a durable [Replace] whose directory is synced by Sync.
func (b *DurableBatch) Replace(path string, write func(*os.File) error) error {
	dir, err := replaceFile(path, true, write)
	if dir != "" {
		b.changedDirs.Store(dir, true)
	}
	return err
}

// MakeParents creates the missing directories above path.
func (b *DurableBatch) MakeParents(path string) error {
	dir := parentDir(path)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == path {
		return err
	}
	if err := b.MakeParents(dir); err != nil {
		return err
	}
	b.changedDirs.Store(parentDir(dir), true)
	if err := os.Mkdir(dir, 0o777); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Remove removes a file, if it exists.
func (b *DurableBatch) Remove(path string) error {
	b.changedDirs.Store(parentDir(path), true)
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Sync syncs each directory that the batch has changed.
func (b *DurableBatch) Sync() error {
	var syncs errgroup.Group // a file system commits concurrent syncs together
	for dir := range b.changedDirs.Range {
		syncs.Go(func() error { return syncDirectory(dir.(string)) })
	}
	return syncs.Wait()
}

// syncDirectory is a variable so that tests can observe it.
var syncDirectory = func(dir string) error {
	file, err := os.Open(dir)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a write-only directory cannot be synced
	}
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Sync()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // some network file systems sync only files
	}
	return err
}

// parentDir is filepath.Dir without cleaning, because "link/.." is not ".".
func parentDir(path string) string {
	dir, _ := filepath.Split(path)
	for len(dir) > 1 && dir[len(dir)-1] == '/' {
		dir = dir[:len(dir)-1]
	}
	if dir == "" {
		return "."
	}
	return dir
}

// replaceFile returns the directory whose entry it replaced, or "" if it replaced none.
func replaceFile(path string, syncFile bool, write func(*os.File) error) (dir string, err error) {
	existing, err := os.Stat(path)
	exists := err == nil && !IsAttachmentLink(path)
	if exists && isLinkToStdout(path, existing) {
		return "", write(os.Stdout)
	}
	if exists && !existing.Mode().IsRegular() {
		return "", writeSpecialFile(path, write)
	}
	if exists {
		if err := unix.Access(path, unix.W_OK); err != nil { // a rename would not ask
			return "", fmt.Errorf("write %v: %w", job.Text(path), err)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return "", err
		}
	}
	pending, err := createPendingFile(path)
	if err != nil {
		return "", fmt.Errorf("write %v: %w", job.Text(path), Cause(err))
	}
	defer pending.release()
	if exists {
		if err := pending.file.Chmod(existing.Mode().Perm()); err != nil {
			return "", err
		}
	}
	if err := write(pending.file); err != nil {
		return "", err
	}
	if syncFile {
		if err := pending.file.Sync(); err != nil {
			return "", err
		}
	}
	return parentDir(path), pending.commit()
}

func writeSpecialFile(path string, write func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// isLinkToStdout recognizes a name such as /dev/stdout. A rename would detach the file that it leads to from
// the descriptor that the caller's shell also writes to.
func isLinkToStdout(path string, target fs.FileInfo) bool {
	stdout, err := os.Stdout.Stat()
	if err != nil || !os.SameFile(stdout, target) {
		return false
	}
	_, err = os.Readlink(path)
	return err == nil
}

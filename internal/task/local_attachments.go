package task

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/launch"
	"github.com/urmia/urmia/job"
)

// Local tasks run in the user's directory, and must find an attachment there by its base name, as
// they do on a cluster. An attachment from another directory gets a symbolic link while the job runs.

// attachLocalFiles makes a phase's attachments available by their base names. It returns a
// directory for PATH that has them and nothing else.
func (w *workspace) attachLocalFiles(p *phase) (programDirectory string, err error) {
	programDirectory, err = w.mkdir(true, fmt.Sprint("attachments", p.index))
	if err != nil {
		return "", err
	}
	for _, name := range p.Files {
		target, err := filepath.Abs(string(name))
		if err != nil {
			return "", err
		}
		if err := installProgram(target, programDirectory); err != nil {
			return "", fmt.Errorf("attach %v: %w", name, err)
		}
		if err := w.linkAttachment(name, target); err != nil {
			return "", err
		}
	}
	launch.AwaitStarts()
	return programDirectory, nil
}

// installProgram links target into directory. On a cluster every attachment is executable, so it
// copies a target that is not, if that is a script or if a system program would run in its place.
func installProgram(target, directory string) error {
	name := filepath.Base(target)
	installed := filepath.Join(directory, name)
	_ = os.Remove(installed) // an interrupted attempt may have created it
	info, err := os.Stat(target)
	if err != nil || !info.Mode().IsRegular() || unix.Access(target, unix.X_OK) == nil {
		return os.Symlink(target, installed)
	}
	original, err := os.Open(target)
	if err != nil {
		return err
	}
	defer original.Close()
	var header [2]byte
	_, _ = original.ReadAt(header[:], 0) // a shorter file is no script
	if _, err := exec.LookPath(name); err != nil && string(header[:]) != "#!" {
		return os.Symlink(target, installed) // a copied script finds its modules beside it
	}
	duplicate, err := os.OpenFile(installed, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(duplicate, original)
	return errors.Join(err, duplicate.Close())
}

// linkAttachment links target into the working directory, unless it is there. Another file with
// its base name is an error, because a command would read that file instead.
func (w *workspace) linkAttachment(name job.Text, target string) error {
	base := filepath.Base(target)
	if isSameFile(base, target) && !disk.IsAttachmentLink(base) {
		return nil
	}
	if w.redirectsOutputTo(base) {
		return fmt.Errorf("a command writes to %v, which is the name of attachment %v; write to another name",
			job.Text(base), name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.linkLock == nil {
		w.lockWorkingDirectory()
	}
	// Phases that attach different files under one name cannot share a link.
	if !w.isAmbiguous(base, target) && !slices.Contains(w.links, base) {
		// In a read-only directory the name stays free, and a command that opens it fails.
		_ = disk.CreateAttachmentLink(target, base)
		w.links = append(w.links, base)
	}
	if info, err := os.Stat(base); err != nil || info.IsDir() || isSameFile(base, target) {
		return nil
	}
	return fmt.Errorf("attachment %v clashes with another file named %v in the current directory; "+
		"rename one, or run from another directory", name, job.Text(base))
}

// redirectsOutputTo reports whether a command has "> base", which would write through the link.
func (w *workspace) redirectsOutputTo(base string) bool {
	name := regexp.QuoteMeta(strings.ToValidUTF8(base, "\uFFFD"))
	redirection := regexp.MustCompile(`>\|?\s*["']?(\./)?` + name + `($|["'\s;&|)])`)
	return slices.ContainsFunc(w.phases, func(p *phase) bool {
		return redirection.MatchString(p.Command() + "\n" + string(p.Init) + "\n" + string(p.Combine))
	})
}

func (w *workspace) isAmbiguous(base, target string) bool {
	return slices.ContainsFunc(w.phases, func(p *phase) bool {
		return slices.ContainsFunc(p.Files, func(name job.Text) bool {
			return path.Base(string(name)) == base && !isSameFile(string(name), target)
		})
	})
}

// lockWorkingDirectory takes a shared lock, which keeps other jobs from removing links. If no
// other job holds it, the links that exist are stale.
func (w *workspace) lockWorkingDirectory() {
	w.linkLock, _ = os.Open(".") // without it, links are removed regardless of other jobs
	w.removeUnusedLinks()
	_ = unix.Flock(int(w.linkLock.Fd()), unix.LOCK_SH|unix.LOCK_NB)
}

// removeUnusedLinks removes all attachment links from the working directory, unless another job
// holds the lock. That job then removes them when it ends.
func (w *workspace) removeUnusedLinks() {
	names := w.links
	err := unix.Flock(int(w.linkLock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return
	}
	if err == nil {
		entries, _ := os.ReadDir(".")
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				names = append(names, entry.Name())
			}
		}
	}
	for _, name := range names {
		if disk.IsAttachmentLink(name) {
			_ = os.Remove(name) // the next job tries again
		}
	}
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

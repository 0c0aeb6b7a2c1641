package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/urmia/urmia/job"
)

const (
	// The disk is checked once for each checkInterval of a file, and reserve is left to others.
	checkInterval = 16 << 20
	reserve       = 1 << 30
)

// CheckRoom fails if a temporary file that is about to grow from one size to another should not.
func CheckRoom(fd uintptr, before, after int64) error {
	if before/checkInterval == after/checkInterval {
		return nil
	}
	return CheckReserve(fd)
}

var errNearlyFull = errors.New("the disk is nearly full")

// Reserve returns the bytes that objects and tasks leave free on a disk of totalSize bytes.
func Reserve(totalSize int64) int64 { return min(reserve, totalSize/20) }

// ReportsFullDisk reports whether an error message, which may come from another process, is that of
// CheckReserve or of a write to a full disk.
func ReportsFullDisk(message string) bool {
	message = strings.ToLower(message)
	return strings.Contains(message, errNearlyFull.Error()) || strings.Contains(message, syscall.ENOSPC.Error())
}

// CheckReserve fails if the disk of an open file has no room but what is left to others.
func CheckReserve(fd uintptr) error {
	if free, total, err := Free(fd); err == nil && total > 0 && free < Reserve(total) {
		return fmt.Errorf("%w: it has %v left", errNearlyFull, job.Size(free))
	}
	return nil
}

// A Scratch is a temporary file that is appended to. It has no name, so no crash leaves it behind.
type Scratch struct {
	File *os.File
	End  int64
}

// NewScratch makes a file on the disk of dir.
func NewScratch(dir string) (*Scratch, error) {
	file, err := os.CreateTemp(dir, "urmia-output")
	if err != nil {
		return nil, fmt.Errorf("cannot store outputs: %w", err)
	}
	return &Scratch{File: file}, os.Remove(file.Name())
}

func (s *Scratch) Write(data []byte) (n int, err error) {
	if err := CheckRoom(s.File.Fd(), s.End, s.End+int64(len(data))); err != nil {
		return 0, err
	}
	n, err = s.File.WriteAt(data, s.End)
	if s.End += int64(n); err != nil {
		return n, fmt.Errorf("cannot store its output: %w", Cause(err))
	}
	return n, nil
}

// ReadAt implements io.ReaderAt.
func (s *Scratch) ReadAt(p []byte, offset int64) (int, error) { return s.File.ReadAt(p, offset) }

// CopyTo writes all that the file holds to w.
func (s *Scratch) CopyTo(w io.Writer) error { return Copy(w, io.NewSectionReader(s, 0, s.End)) }

// Close removes the file.
func (s *Scratch) Close() error { return s.File.Close() }

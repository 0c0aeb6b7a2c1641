package inplace

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/metadata"
)

var (
	errReplaced = errors.New("the file was replaced or truncated after the job listed it")
	// ErrUnfinished is for a file that has grown, and is of no use in part.
	ErrUnfinished = errors.New("the file is still being written")
	// ErrGrowing is not met again: a handle that has reported it stops at a whole line.
	ErrGrowing = errors.New("the file is being written, and was read up to the middle of a line")
)

// A Handle is an open input.
type Handle struct {
	*os.File
	// Path is where a task finds the same bytes.
	Path string
	// Grown, if not nil, must be read in place of the file: it is the file up to its last whole line.
	Grown io.ReadSeeker

	used   bool
	listed metadata.File
}

// Open opens a file that Match listed, and makes sure that it is still that file.
func Open(tree Tree, listed metadata.File) (*Handle, error) {
	file, err := tree.Open(listed.Name)
	if err != nil {
		return nil, disk.Cause(err)
	}
	h := &Handle{File: file, Path: tree.Path(listed.Name), listed: listed}
	size, err := h.currentSize()
	if err == nil && size > listed.Size {
		err = h.stopAtWholeLine(size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return h, nil
}

// OpenCopy opens a file that nobody else writes.
func OpenCopy(path string) (*Handle, error) {
	file, err := os.Open(path)
	return &Handle{File: file, Path: path}, err
}

// Copy closes the handle, and returns one on a copy that anyone may read. If the file grows, the copy
// ends at a whole line, unless all of it is needed.
func (h *Handle) Copy(path string, needsAll bool) (*Handle, error) {
	defer h.Close()
	err := ErrGrowing
	for try := 0; try < 2 && errors.Is(err, ErrGrowing); try++ {
		if h.Grown != nil && needsAll {
			return nil, ErrUnfinished
		}
		err = disk.Replace(path, false, func(w io.Writer) error { return cmp.Or(disk.Copy(w, h.Reader()), h.Verify()) })
	}
	if err == nil {
		err = os.Chmod(path, 0o444)
	}
	if err != nil {
		return nil, err
	}
	return OpenCopy(path)
}

func (h *Handle) stopAtWholeLine(size int64) error {
	end, err := lastLineEnd(h.File, size)
	h.Grown = io.NewSectionReader(h.File, 0, end)
	return err
}

// Only a file that was written within liveFor is likely to be a log that is about to be rotated.
const (
	liveFor         = 25 * time.Hour
	fingerprintSize = 256
)

// Fingerprint notes how files that may still be written end. A log that has been truncated and has
// grown back can then be told from one that has only grown.
func Fingerprint(tree Tree, files []metadata.File) {
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(files, 1000) {
		readers.Go(func() error {
			for i, listed := range some {
				if listed.Size == 0 || time.Since(time.Unix(listed.Modified, 0)) > liveFor {
					continue
				}
				if file, err := tree.Open(listed.Name); err == nil { // its task reports one that cannot be read
					some[i].Checksum = fingerprint(file, listed.Size)
					_ = file.Close()
				}
			}
			return nil
		})
	}
	_ = readers.Wait()
}

func fingerprint(file *os.File, size int64) uint32 {
	var end [fingerprintSize]byte
	n, _ := file.ReadAt(end[:min(size, fingerprintSize)], max(0, size-fingerprintSize))
	return disk.CRC(0, end[:n]) | 1
}

// ReadFrom writes a listed file from an offset on, until w fails.
func ReadFrom(tree Tree, w io.Writer, listed metadata.File, offset int64) error {
	h, err := Open(tree, listed)
	if err != nil {
		return err
	}
	defer h.Close()
	reader := h.Reader()
	if offset > 0 {
		if _, err := reader.(io.Seeker).Seek(offset, io.SeekStart); err != nil {
			return err
		}
	}
	if h.Grown == nil {
		reader = io.LimitReader(reader, listed.Size-offset) // what is added from now on may be half a line
	}
	err = disk.Copy(w, reader)
	return cmp.Or(h.Verify(), err)
}

// Once reports whether the input is a stream, which cannot be read again.
func (h *Handle) Once() bool { return h.listed.IsStream() }

// Reader returns what to read, from its start.
func (h *Handle) Reader() io.Reader {
	var reader io.ReadSeeker = h.File
	if h.Grown != nil {
		reader = h.Grown
	}
	if h.used {
		_, _ = reader.Seek(0, io.SeekStart) // only a stream cannot, and that is read once
	}
	h.used = true
	return reader
}

func (h *Handle) currentSize() (int64, error) {
	if h.listed.Inode == 0 {
		return 0, nil
	}
	info, err := h.Stat()
	if err != nil {
		return 0, err
	}
	now := describe("", info)
	if now.Inode != h.listed.Inode || now.Size < h.listed.Size ||
		h.listed.Checksum != 0 && now.Size > h.listed.Size && fingerprint(h.File, h.listed.Size) != h.listed.Checksum {
		return 0, errReplaced
	}
	return now.Size, nil
}

// Verify reports, after the reading, a change that may have cost lines or cut one in two.
func (h *Handle) Verify() error {
	size, err := h.currentSize()
	if err != nil || size == h.listed.Size || h.Grown != nil {
		return err
	}
	// A task shares the file's offset, so it shows where the task stopped.
	stopped, err := h.Seek(0, io.SeekCurrent)
	if err != nil || stopped == 0 || stopped < h.listed.Size {
		return err
	}
	if end, err := lastLineEnd(h.File, stopped); err != nil || end != stopped {
		return cmp.Or(h.stopAtWholeLine(size), ErrGrowing)
	}
	return nil
}

func lastLineEnd(file *os.File, end int64) (int64, error) {
	err := disk.WithBuffer(func(buffer []byte) error {
		for end > 0 {
			block := buffer[:min(int64(len(buffer)), end)]
			end -= int64(len(block))
			if _, err := file.ReadAt(block, end); err != nil {
				return errReplaced
			}
			if at := bytes.LastIndexByte(block, '\n'); at >= 0 {
				end += int64(at) + 1
				return nil
			}
		}
		return ErrGrowing
	})
	return end, err
}

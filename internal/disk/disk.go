// Package disk has the small facts about files and disks that several packages need.
package disk

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// CRC returns the CRC32C of data, continuing from sum.
func CRC(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// A Digest is the length and CRC32C of what was written to it.
type Digest struct {
	Size     int64
	Checksum uint32
}

func (d *Digest) Write(data []byte) (int, error) {
	d.Size += int64(len(data))
	d.Checksum = CRC(d.Checksum, data)
	return len(data), nil
}

// A Counter counts what is written through it.
type Counter struct {
	io.Writer
	Bytes int64
}

func (c *Counter) Write(data []byte) (int, error) {
	n, err := c.Writer.Write(data)
	c.Bytes += int64(n)
	return n, err
}

// BufferSize is large enough to make system calls cheap, and small enough to stay in the cache.
const BufferSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([BufferSize]byte) }}

// TakeBuffer lends a buffer of BufferSize bytes.
func TakeBuffer() []byte { return buffers.Get().(*[BufferSize]byte)[:] }

// ReturnBuffer takes back what TakeBuffer lent, whatever its length is now.
func ReturnBuffer(buffer []byte) { buffers.Put((*[BufferSize]byte)(buffer[:BufferSize])) }

// WithBuffer lends use a buffer of BufferSize bytes.
func WithBuffer(use func(buffer []byte) error) error {
	buffer := TakeBuffer()
	defer ReturnBuffer(buffer)
	return use(buffer)
}

// Copy copies r to w through a pooled buffer; io.Copy would allocate one for each small file.
func Copy(w io.Writer, r io.Reader) error {
	return WithBuffer(func(buffer []byte) error {
		_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, buffer)
		return err
	})
}

// Free returns the bytes that can still be written on the file system of an open file, and its size.
func Free(fd uintptr) (free, total int64, err error) {
	var stat unix.Statfs_t
	err = unix.Fstatfs(int(fd), &stat)
	block := uint64(stat.Bsize)
	return int64(stat.Bavail * block), int64(stat.Blocks * block), err
}

// RemoveAll is os.RemoveAll for a tree in which a task may have made directories read-only.
func RemoveAll(dir string) error {
	err := os.RemoveAll(dir)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the removal below reports what is still in the way
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Cause strips the operation and path from a file error, for a message that names the file itself.
func Cause(err error) error {
	if at, ok := errors.AsType[*fs.PathError](err); ok {
		return at.Err
	}
	return err
}

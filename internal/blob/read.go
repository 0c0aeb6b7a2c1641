package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/disk"
)

// The ways in which a copy can be of no use.
var (
	ErrMissing = errors.New("the copy is missing")
	ErrDamaged = errors.New("the copy is damaged")
)

// Read writes length bytes of a blob, from offset, to w. It verifies each block before it writes
// any of it, so what w got is right even after an error.
func (s *Store) Read(w io.Writer, version uuid.UUID, offset, length int64) error {
	meta, inline, err := s.lookup(version)
	if err != nil {
		return err
	}
	if offset < 0 || length < 0 || offset+length > meta.Size {
		return fmt.Errorf("%w: it has %d bytes", ErrDamaged, meta.Size)
	}
	var source io.ReaderAt = bytes.NewReader(inline)
	if !meta.inline() {
		file, err := os.Open(s.path(version))
		if errors.Is(err, fs.ErrPermission) && os.Chmod(s.path(version), 0o444) == nil {
			file, err = os.Open(s.path(version)) // a task of the runner's own user can change the mode
		}
		if errors.Is(err, fs.ErrNotExist) {
			return ErrMissing
		} else if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	return disk.WithBuffer(func(buffer []byte) error {
		for end := offset + length; offset < end; {
			start := offset - offset%blockSize
			block := buffer[:min(blockSize, meta.Size-start)]
			if _, err := source.ReadAt(block, start); err != nil {
				return fmt.Errorf("%w at byte %d: %v", ErrDamaged, start, disk.Cause(err))
			}
			if disk.CRC(0, block) != meta.Blocks[start/blockSize] {
				return fmt.Errorf("%w at byte %d: wrong checksum", ErrDamaged, start)
			}
			n, err := w.Write(block[offset-start : min(int64(len(block)), end-start)])
			if err != nil {
				return err
			}
			offset += int64(n)
		}
		return nil
	})
}

// Link verifies a blob and gives its file another name, at no cost in space. It fails for a blob
// that has no file of its own, and across file systems.
func (s *Store) Link(version uuid.UUID, size int64, path string) error {
	if (Meta{Size: size}).inline() {
		return errors.ErrUnsupported
	}
	if err := os.Link(s.path(version), path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil && info.Size() != size {
		err = ErrDamaged
	}
	if err == nil {
		err = s.Read(io.Discard, version, 0, size)
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

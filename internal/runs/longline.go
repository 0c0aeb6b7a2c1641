package runs

import (
	"io"

	"github.com/urmia/urmia/internal/disk"
)

// LongLine is the length from which a line is passed on without a copy, and has a block of its own.
const LongLine = 4 << 20

// AddLong adds the line that write writes, without its newline, as a run of its own. It buffers nothing.
func (s *Sorter) AddLong(write func(io.Writer) error) error {
	offset := s.file.End
	var digest disk.Digest
	var first keyRecorder
	if err := write(io.MultiWriter(s.file, &digest, &first)); err != nil {
		return err
	}
	if _, err := io.WriteString(io.MultiWriter(s.file, &digest), "\n"); err != nil {
		return err
	}
	run := s.newRun()
	run.addBlock(block{
		first: string(first), offset: offset, size: uint32(digest.Size), checksum: digest.Checksum,
		isLongLine: digest.Size > LongLine,
	})
	return nil
}

// A keyRecorder keeps the first maxKey bytes that are written to it.
type keyRecorder []byte

func (k *keyRecorder) Write(data []byte) (int, error) {
	*k = append(*k, data[:min(len(data), maxKey-len(*k))]...)
	return len(data), nil
}

// writeLongLine writes the buffered lines, and then line by itself.
func writeLongLine(w io.Writer, buffered, line []byte) error {
	if _, err := w.Write(buffered); err != nil {
		return err
	}
	_, err := w.Write(line)
	return err
}

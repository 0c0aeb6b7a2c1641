package decode

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// maxWindowSize is the largest history that the zstd and xz tools can be told to use.
const maxWindowSize = 1 << 31

var errTrailingData = errors.New("trailing data follows the compressed data")

func newZstdReader(source *bufio.Reader) (io.Reader, error) {
	// With one goroutine the decoder starts none of its own, and needs no closing.
	return zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowSize))
}

// newXZReader does not use the library that writes xz, which accepts some truncated files and has no BCJ filters.
func newXZReader(source *bufio.Reader) (io.Reader, error) {
	return xz.NewReader(source, maxWindowSize)
}

// A gzipReader reads all members, and then ignores zero padding as gzip does.
type gzipReader struct {
	source *bufio.Reader
	member gzip.Reader
}

func newGzipReader(source *bufio.Reader) (io.Reader, error) {
	r := &gzipReader{source: source}
	return r, r.openMember()
}

func (r *gzipReader) openMember() error {
	err := r.member.Reset(r.source)
	r.member.Multistream(false)
	return err
}

func (r *gzipReader) Read(p []byte) (int, error) {
	for {
		n, err := r.member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if next, _ := r.source.Peek(1); !hasPrefix(next, "\x1f") {
			return n, skipPadding(r.source)
		}
		if err := r.openMember(); err != nil || n > 0 {
			return n, err
		}
	}
}

// skipPadding returns io.EOF if the rest of source is zero bytes.
func skipPadding(source *bufio.Reader) error {
	for {
		b, err := source.ReadByte()
		if err != nil {
			return err
		}
		if b != 0 {
			return errTrailingData
		}
	}
}

// errNoNextStream is what compress/bzip2 returns if the two bytes after a complete stream are not "BZ".
const errNoNextStream = bzip2.StructuralError("bad magic value in continuation file")

// A bzip2Reader reads all streams, and then ignores zero padding as bzip2 does. The library does not
// report where a stream ends, so its input gets two more zero bytes: then every complete file ends in
// errNoNextStream, however long its padding is.
type bzip2Reader struct {
	input   paddedReader
	streams io.Reader
}

func newBzip2Reader(source *bufio.Reader) (io.Reader, error) {
	r := &bzip2Reader{input: paddedReader{Reader: source, paddingSize: 2}}
	r.streams = bzip2.NewReader(&r.input)
	return r, nil
}

func (r *bzip2Reader) Read(p []byte) (int, error) {
	n, err := r.streams.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		return n, io.ErrUnexpectedEOF
	case !errors.Is(err, errNoNextStream):
		return n, err
	case r.input.lastTwoBytes != 0:
		return n, errTrailingData
	}
	return n, skipPadding(r.input.Reader)
}

// A paddedReader's ReadByte returns paddingSize zero bytes before io.EOF.
type paddedReader struct {
	*bufio.Reader
	paddingSize  int
	lastTwoBytes uint16
}

func (r *paddedReader) ReadByte() (byte, error) {
	b, err := r.Reader.ReadByte()
	if err != nil && r.paddingSize > 0 && errors.Is(err, io.EOF) {
		r.paddingSize--
		err = nil
	}
	r.lastTwoBytes = r.lastTwoBytes<<8 | uint16(b)
	return b, err
}

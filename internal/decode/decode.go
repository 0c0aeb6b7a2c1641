// Package decode decompresses inputs and compresses saved outputs.
package decode

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/urmia/urmia/internal/disk"
)

// Needed reports whether a name says that its file is compressed.
func Needed(name string) bool { return findCodecByName(name) != nil }

// HeadSize is how many of a file's first bytes identify its format.
const HeadSize = 512

// IsCompressed reports whether data starts as one of the formats does. No text does.
func IsCompressed(head []byte) bool { return detectCodec(head) != nil }

// Reader returns the decoded bytes of the file with this name: all of its members, or an error.
func Reader(name string, r io.Reader) io.Reader {
	named := findCodecByName(name)
	if named == nil {
		return r
	}
	return newDecoder(named, r, func(cause error) error {
		return fmt.Errorf("the file is not whole %s data (--raw passes it on as it is): %w", getSuffix(name), cause)
	})
}

// Decompress returns data decoded if it starts with a codec's magic number, and otherwise unchanged.
func Decompress(data []byte) ([]byte, error) {
	detected := detectCodec(data[:min(len(data), HeadSize)])
	if detected == nil {
		return data, nil
	}
	return io.ReadAll(newDecoder(detected, bytes.NewReader(data), func(cause error) error {
		return fmt.Errorf("the compressed data is truncated or corrupt: %w", cause)
	}))
}

// A decoder decompresses its source, and tells errors of the source from errors in the data.
type decoder struct {
	source       errorRecorder
	codec        *codec
	describe     func(cause error) error // makes the error for truncated or corrupt data
	decompressed io.Reader
	err          error
}

// newDecoder returns a decoder that uses expected unless the data has another codec's magic number.
func newDecoder(expected *codec, r io.Reader, describe func(cause error) error) *decoder {
	return &decoder{source: errorRecorder{reader: r}, codec: expected, describe: describe}
}

func (d *decoder) Read(p []byte) (int, error) {
	if d.decompressed == nil && d.err == nil {
		d.err = d.explainError(d.open())
	}
	if d.err != nil {
		return 0, d.err
	}
	n, err := d.decompressed.Read(p)
	d.err = d.explainError(err)
	return n, d.err
}

func (d *decoder) open() (err error) {
	buffered := bufio.NewReaderSize(&d.source, disk.BufferSize/4)
	head, _ := buffered.Peek(HeadSize) // d.source records the error
	if len(head) == 0 {
		return io.ErrUnexpectedEOF
	}
	detected := detectCodec(head)
	if format := detectBinaryFormat(head); detected == nil && format != "" {
		return fmt.Errorf("its format is %s, which is not supported", format)
	}
	if !isSkippableFrame(head) || d.codec != lz4Codec {
		d.codec = cmp.Or(detected, d.codec)
	}
	d.decompressed, err = d.codec.newReader(buffered)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (d *decoder) explainError(err error) error {
	switch {
	case err == nil:
		return nil
	case d.source.err != nil:
		return d.source.err
	case errors.Is(err, io.EOF):
		return io.EOF
	case errors.Is(err, xz.ErrOptions):
		return errors.New("unsupported xz filter: the supported filters are LZMA2, delta, and BCJ for " +
			"x86, PowerPC, IA-64, ARM, ARM-Thumb and SPARC, but not ARM64 or RISC-V")
	case errors.Is(err, zstd.ErrUnknownDictionary):
		return errors.New("unsupported zstd feature: the data needs an external dictionary")
	}
	return d.describe(err)
}

// An errorRecorder keeps the first error of reader other than io.EOF, which a library may drop or replace.
type errorRecorder struct {
	reader io.Reader
	err    error
}

func (r *errorRecorder) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.reader.Read(p)
	if !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

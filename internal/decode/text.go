package decode

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/urmia/urmia/internal/disk"
)

// maxLayers bounds the nesting of codecs. A compressed file can contain itself.
const maxLayers = 4

// A textEncoding is a Unicode encoding that a byte-order mark identifies.
type textEncoding struct {
	name     string
	unitSize int64
	encoding encoding.Encoding
}

// detectTextEncoding returns the encoding whose byte-order mark starts head, or nil for UTF-8 and for no mark.
func detectTextEncoding(head []byte) *textEncoding {
	switch {
	case hasPrefix(head, "\xff\xfe\x00\x00", "\x00\x00\xfe\xff"):
		return &textEncoding{name: "UTF-32", unitSize: 4, encoding: utf32.UTF32(utf32.BigEndian, utf32.ExpectBOM)}
	case hasPrefix(head, "\xff\xfe", "\xfe\xff"):
		return &textEncoding{name: "UTF-16", unitSize: 2, encoding: unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM)}
	}
	return nil
}

// DetectFormat returns the name of the codec, encoding or binary format of data whose first [HeadSize] bytes
// are head. It returns "" for plain data, whose lines end at its newline bytes.
func DetectFormat(head []byte) string {
	if detected := detectCodec(head); detected != nil {
		return detected.name
	}
	if detected := detectTextEncoding(head); detected != nil {
		return detected.name
	}
	return detectBinaryFormat(head)
}

// CopyText writes the output of fill to w as plain text. It decompresses the codecs and converts UTF-16 and
// UTF-32 to UTF-8, all by their first bytes. An archive or another binary format is an error that names it.
func CopyText(w io.Writer, fill func(io.Writer) error) error {
	return copyText(w, fill, maxLayers)
}

// CopyFileText is CopyText for a fill that can be called again, and writes at least size bytes. It starts no
// coroutine for a plain file, which matters for small files.
func CopyFileText(w io.Writer, size int64, fill func(io.Writer) error) error {
	plain := &plainWriter{w: w, headSize: int(min(size, HeadSize))}
	if err := fill(plain); !plain.hasRefused {
		return err
	}
	return CopyText(w, fill)
}

var errNotPlain = errors.New("the first write does not show plain data")

// A plainWriter fails unless its first write has headSize bytes and is plain data.
type plainWriter struct {
	w                      io.Writer
	headSize               int
	hasStarted, hasRefused bool
}

func (p *plainWriter) Write(data []byte) (int, error) {
	if !p.hasStarted {
		p.hasStarted = true
		p.hasRefused = len(data) < p.headSize || DetectFormat(data[:min(len(data), HeadSize)]) != ""
	}
	if p.hasRefused {
		return 0, errNotPlain
	}
	return p.w.Write(data)
}

func copyText(w io.Writer, fill func(io.Writer) error, layersLeft int) error {
	source := newFillReader(fill)
	defer source.stop()
	head := source.peek(HeadSize)
	format := DetectFormat(head)
	if format == "" {
		return source.copyTo(w)
	}
	if detected := detectTextEncoding(head); detected != nil {
		return detected.copyAsUTF8(w, source)
	}
	detected := detectCodec(head)
	if detected == nil {
		return fmt.Errorf("the input is %s data, not text; convert it to text first", format)
	}
	if layersLeft == 0 {
		return fmt.Errorf("the input has more than %d layers of compression, the last being %s", maxLayers, format)
	}
	decompressed := newDecoder(detected, source, func(cause error) error {
		return fmt.Errorf("the input is not whole %s data: %w", format, cause)
	})
	return copyText(w, func(w io.Writer) error { return disk.Copy(w, decompressed) }, layersLeft-1)
}

func (e *textEncoding) copyAsUTF8(w io.Writer, r io.Reader) error {
	counter := &disk.Counter{Writer: io.Discard}
	if err := disk.Copy(w, e.encoding.NewDecoder().Reader(io.TeeReader(r, counter))); err != nil {
		return err
	}
	if counter.Bytes%e.unitSize != 0 {
		return fmt.Errorf("the %s input ends in the middle of a character", e.name)
	}
	return nil
}

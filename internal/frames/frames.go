// Package frames carries a sequence of files, each of unknown length, in one stream. It is how
// many small objects move in one request, and how an error is told after the first byte has gone.
//
// A frame is a tag byte, a big-endian 32-bit length and that many bytes:
//
//	H  a file begins; JSON that describes it
//	D  some of its bytes
//	E  the file is whole
//	X  the sender failed; a job.Error as JSON
//	Z  the stream is whole
package frames

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/urmia/urmia/job"
)

const (
	tagHeader, tagData, tagEnd, tagError, tagClose = 'H', 'D', 'E', 'X', 'Z'

	prefixSize = 5
	maxHeader  = 1 << 20
	maxData    = 1 << 30
	bufferSize = 32 << 10
)

// A Writer writes a stream. After an error, every call returns that error.
type Writer struct{ w *bufio.Writer }

// NewWriter starts a stream.
func NewWriter(w io.Writer) *Writer { return &Writer{bufio.NewWriterSize(w, bufferSize)} }

func (w *Writer) frame(tag byte, data []byte) error {
	prefix := binary.BigEndian.AppendUint32(append(w.w.AvailableBuffer(), tag), uint32(len(data)))
	_, _ = w.w.Write(prefix) // the error stays
	_, err := w.w.Write(data)
	return err
}

func (w *Writer) jsonFrame(tag byte, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.frame(tag, data)
}

// Begin starts a file.
func (w *Writer) Begin(header any) error { return w.jsonFrame(tagHeader, header) }

// Write adds to the file.
func (w *Writer) Write(data []byte) (int, error) {
	for done := 0; done < len(data); done += maxData {
		if err := w.frame(tagData, data[done:min(done+maxData, len(data))]); err != nil {
			return done, err
		}
	}
	return len(data), nil
}

// End says that the file is whole.
func (w *Writer) End() error { return w.frame(tagEnd, nil) }

// File sends one whole file, which fill writes.
func (w *Writer) File(header any, fill func(io.Writer) error) error {
	if err := w.Begin(header); err != nil {
		return err
	}
	if err := fill(w); err != nil {
		return err
	}
	return w.End()
}

// Flush sends what is buffered.
func (w *Writer) Flush() error { return w.w.Flush() }

// Close ends the stream: whole if cause is nil, and otherwise with the cause.
func (w *Writer) Close(cause error) error {
	if cause == nil {
		_ = w.frame(tagClose, nil)
	} else {
		_ = w.jsonFrame(tagError, job.AsError(cause))
	}
	return w.w.Flush()
}

// A Reader reads a stream. A stream that stops short is an error, never io.EOF.
type Reader struct {
	r      *bufio.Reader
	inFile bool
	unread int // of the current data frame
}

// NewReader starts reading a stream.
func NewReader(r io.Reader) *Reader { return &Reader{r: bufio.NewReaderSize(r, bufferSize)} }

// Next skips to the next file and decodes its header. After the last it returns io.EOF.
func (r *Reader) Next(header any) error {
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	tag, size, err := r.prefix()
	switch {
	case err != nil:
		return err
	case tag == tagClose:
		// Reading up to the end lets an HTTP connection be used again.
		_, _ = r.r.Peek(1)
		return io.EOF
	case tag != tagHeader:
		return misplaced(tag)
	}
	r.inFile = true
	return r.decode(size, header)
}

// Read reads the current file.
func (r *Reader) Read(p []byte) (int, error) {
	for r.unread == 0 {
		if !r.inFile {
			return 0, io.EOF
		}
		tag, size, err := r.prefix()
		switch {
		case err != nil:
			return 0, err
		case tag == tagEnd:
			r.inFile = false
		case tag == tagData:
			r.unread = size
		default:
			return 0, misplaced(tag)
		}
	}
	n, err := io.ReadFull(r.r, p[:min(len(p), r.unread)]) // TLS gives little at a time, and the frame is on its way
	r.unread -= n
	return n, cutShort(err)
}

// Each calls visit for every remaining file, whose bytes visit may read from r.
func Each[H any](r *Reader, visit func(header H) error) error {
	for {
		var header H
		if err := r.Next(&header); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(header); err != nil {
			return err
		}
	}
}

func (r *Reader) prefix() (tag byte, size int, err error) {
	prefix, err := r.r.Peek(prefixSize)
	if err != nil {
		return 0, 0, cutShort(err)
	}
	tag, size = prefix[0], int(binary.BigEndian.Uint32(prefix[1:]))
	_, _ = r.r.Discard(prefixSize)
	if tag != tagError {
		return tag, size, nil
	}
	var sent job.Error
	if err := r.decode(size, &sent); err != nil {
		return 0, 0, err
	}
	return 0, 0, &sent
}

func (r *Reader) decode(size int, into any) error {
	if size > maxHeader {
		return job.Errorf(job.Invalid, "a frame's header has %d bytes, and the limit is %d", size, maxHeader)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r.r, data); err != nil {
		return cutShort(err)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return job.Errorf(job.Invalid, "a frame's header: %v", err)
	}
	return nil
}

func misplaced(tag byte) error { return job.Errorf(job.Invalid, "unexpected frame %q", tag) }

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the stream stopped short: %w", io.ErrUnexpectedEOF)
	}
	return err
}

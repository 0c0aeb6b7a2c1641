// Package lines moves records between the built-in phases, many at a time and without copying.
//
// A [Cutter] turns bytes into batches of lines. A built-in map picks other records out of the same
// text, and [Join] makes text of them again.
package lines

import (
	"bytes"
	"fmt"
	"io"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/job"
)

const (
	// batchSize keeps a batch and its spans in the processor's cache.
	batchSize = 32 << 10
	// maxLine is the longest line.
	maxLine = 1 << 30
)

// A Span is where a record is in a batch's text.
type Span struct{ Start, End uint32 }

// A Batch is some records, none of which holds a newline.
type Batch struct {
	Text []byte
	// whole means that the records are the text's lines, each of which has its newline.
	whole bool
	spans []Span
}

// A Sink takes batches, each of which is valid during the call only.
type Sink func(*Batch) error

// Records returns where the records are.
func (b *Batch) Records() []Span {
	if b.whole && len(b.spans) == 0 {
		for start := 0; start < len(b.Text); {
			end := start + bytes.IndexByte(b.Text[start:], '\n')
			b.spans, start = append(b.spans, Span{uint32(start), uint32(end)}), end+1
		}
	}
	return b.spans
}

// At returns a record.
func (b *Batch) At(s Span) []byte { return b.Text[s.Start:s.End] }

// Size returns the bytes that the records have as lines.
func (b *Batch) Size() (size int64) {
	if b.whole {
		return int64(len(b.Text))
	}
	for _, s := range b.spans {
		size += int64(s.End - s.Start)
	}
	return size + int64(len(b.spans))
}

// A Cutter passes the lines of what is written to it to a sink.
type Cutter struct {
	Sink    Sink
	batch   Batch
	partial offheap.Buffer // the start of a line that a later write ends
}

func (c *Cutter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		end := 0
		if len(c.partial.Bytes) == 0 {
			end = bytes.LastIndexByte(rest[:min(len(rest), batchSize)], '\n') + 1
		}
		if end == 0 {
			end = bytes.IndexByte(rest, '\n') + 1
		}
		if end == 0 {
			return len(data), c.appendPartial(rest)
		}
		if err := c.send(rest[:end]); err != nil {
			return 0, err
		}
		rest = rest[end:]
	}
	return len(data), nil
}

func (c *Cutter) appendPartial(text []byte) error {
	if len(c.partial.Bytes)+len(bytes.TrimSuffix(text, []byte{'\n'})) > maxLine {
		return fmt.Errorf("a line is longer than %v", job.Size(maxLine))
	}
	return c.partial.Append(text)
}

// send passes on the partial line and text, which ends in a newline.
func (c *Cutter) send(text []byte) error {
	if len(c.partial.Bytes) > 0 {
		if err := c.appendPartial(text); err != nil {
			return err
		}
		text = c.partial.Bytes
		defer c.partial.Discard(len(text))
	}
	c.batch = Batch{Text: text, whole: true, spans: c.batch.spans[:0]}
	return c.Sink(&c.batch)
}

// Cut passes on all that feed writes. A last line counts even without its newline.
func (c *Cutter) Cut(feed func(io.Writer) error) error {
	defer c.partial.Free()
	err := feed(c)
	if err == nil && len(c.partial.Bytes) > 0 {
		_, err = c.Write([]byte{'\n'})
	}
	return err
}

// Join returns a sink that writes each record as a line.
func Join(w io.Writer) Sink {
	var joined []byte
	return func(b *Batch) error {
		if b.whole {
			_, err := w.Write(b.Text)
			return err
		}
		joined = joined[:0]
		for _, s := range b.spans {
			record := b.At(s)
			if len(record) > batchSize { // written without a copy
				if err := writeAll(w, joined, record); err != nil {
					return err
				}
				joined, record = joined[:0], nil
			}
			joined = append(append(joined, record...), '\n')
		}
		return writeAll(w, joined)
	}
}

func writeAll(w io.Writer, parts ...[]byte) error {
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

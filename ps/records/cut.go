package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/urmia/urmia/job"
)

// chunkSize keeps a chunk and its rows in the processor's cache.
const chunkSize = 256 << 10

// Cut gives each chunk of the inputs to take, which may keep it. take returns a buffer that it has
// no more use for, or nil. Where the chunks end depends on nothing but the text.
func (f *Format) Cut(inputs Inputs, take func(Chunk) (spare []byte, err error)) error {
	c := cutter{format: f, take: take}
	return inputs(func(name string, fill func(io.Writer) error) error {
		c.next, c.window, c.returnsOnly = Chunk{Input: name, FirstLine: 1}, chunkSize, false
		decoded := transform.NewWriter(&c, unicode.BOMOverride(transform.Nop))
		err := fill(decoded)
		if err == nil {
			err = decoded.Close()
		}
		if err != nil || len(c.text) == 0 {
			return err
		}
		c.text = append(c.text, '\n')
		return c.cut(c.text, true)
	})
}

type cutter struct {
	format     *Format
	take       func(Chunk) ([]byte, error)
	next       Chunk
	text, rest []byte
	// window is how much of the text a chunk may take. It grows for a long record.
	window      int
	returnsOnly bool // lines end in CR alone
}

func (c *cutter) Write(data []byte) (int, error) {
	for c.text = append(c.text, data...); len(c.text) > c.window; {
		if err := c.cut(c.text[:c.window], false); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// reserveLongRecord moves a record of several chunks to a buffer that fits any record. Its unused pages take
// no memory, whereas growth by append would leave several times the record as garbage.
func (c *cutter) reserveLongRecord() {
	const longRecord, capacity = 16 * chunkSize, MaxRecord + 2*chunkSize
	if c.window > longRecord && cap(c.text) < capacity {
		c.text = append(make([]byte, 0, capacity), c.text...)
	}
}

// cut passes on the whole records at the start of the text.
func (c *cutter) cut(text []byte, last bool) (err error) {
	chunk := c.next
	chunk.Last = last
	if chunk.Text = text; chunk.Layout == nil && bytes.IndexByte(text[:len(text)-1], '\n') < 0 {
		c.returnsOnly = bytes.IndexByte(text[:len(text)-1], '\r') >= 0
	}
	if c.returnsOnly {
		copy(text, bytes.ReplaceAll(text, []byte{'\r'}, newline))
	}
	if chunk.FirstLine == 1 && bytes.HasPrefix(text, []byte("PK\x03\x04")) {
		return chunk.errorAt(text, errors.New("this is a spreadsheet or a zip archive; save it as CSV"))
	} else if at := bytes.IndexByte(text, 0); at >= 0 {
		return chunk.errorAt(text[at:], errors.New("this is not text: it has a NUL byte"))
	}
	start, end := 0, bytes.LastIndexByte(text, '\n')+1
	if chunk.Layout == nil && end > 0 {
		if chunk.Layout, start, err = c.format.layOut(text[:end]); err != nil {
			return chunk.errorAt(text[start:], err)
		} else if chunk.Layout != nil {
			chunk.Layout.FirstLine = chunk.FirstLine + bytes.Count(text[:start], newline)
		}
	}
	if !last && end > 0 && c.format.Kind != Sparse {
		end = start + chunk.Layout.wholeRecords(text[start:end])
	}
	if end == 0 {
		if c.window *= 2; c.window > MaxRecord {
			return chunk.errorAt(text, fmt.Errorf("the record is longer than %v; is a quote left open?", job.Size(MaxRecord)))
		}
		c.reserveLongRecord()
		return nil
	}
	c.next.Layout, c.next.FirstLine = chunk.Layout, chunk.FirstLine+bytes.Count(text[:end], newline)
	c.rest, c.window = append(c.rest[:0], c.text[end:]...), chunkSize
	chunk.FirstLine, chunk.Text = chunk.FirstLine+bytes.Count(text[:start], newline), text[start:end]
	spare, err := c.take(chunk)
	if cap(spare) < chunkSize {
		spare = make([]byte, 0, chunkSize+chunkSize/8)
	}
	c.text = spare[:0]
	c.text = append(c.text, c.rest...)
	return err
}

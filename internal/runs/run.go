// Package runs sorts more lines than fit in memory, in plain byte order.
//
// A [Sorter] writes sorted runs to a file. A run has a sparse index, so any [Range] of it can be
// read by itself, and [Merge] makes one sorted stream of many. That is all of the shuffle: a reducer
// is a range. Other orders, keys and partitions are encoded into the lines (package builtin).
package runs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/offheap"
)

// maxKey is how much of a line the index keeps. No bound of a range is longer.
const maxKey = 256

// A Space is what one task may use.
type Space struct {
	// Memory is for buffers. A single line may go beyond it.
	Memory int64
	// Dir is for temporary files.
	Dir string
}

func (s Space) blockSize() int { return int(min(s.Memory/64, 32<<10)) + 1 }

// A Run is sorted lines in a file.
type Run struct {
	file   *disk.Scratch
	blocks []block
	Size   int64
	// maxBlockSize is the memory that reading the run takes.
	maxBlockSize int64
}

func (r *Run) addBlock(b block) {
	r.blocks = append(r.blocks, b)
	r.Size += int64(b.size)
	r.maxBlockSize = max(r.maxBlockSize, int64(b.size))
}

// A block is whole lines.
type block struct {
	// first is as much of its first line as tells that from the line before, up to maxKey.
	first    string
	offset   int64
	size     uint32
	checksum uint32
	// isLongLine marks a block that is one long line. Its first has maxKey bytes.
	isLongLine bool
}

// A runWriter appends one run to a file. Each write must be whole lines.
type runWriter struct {
	*Run
	blockSize int
	last      []byte // the start of the last line
}

func (w *runWriter) Write(text []byte) (int, error) {
	for at := 0; at < len(text); {
		end := min(at+w.blockSize, len(text))
		end += bytes.IndexByte(text[end-1:], '\n')
		lines := text[at:end]
		first, _, _ := bytes.Cut(lines[:min(len(lines), maxKey)], []byte{'\n'})
		last := lines[bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1 : len(lines)-1]
		isLongLine := len(last) >= LongLine && len(last) == len(lines)-1
		if len(w.blocks) > 0 && !isLongLine {
			first = first[:min(len(first), commonPrefix(w.last, first)+1)]
		}
		w.last = append(w.last[:0], last[:min(len(last), maxKey)]...)
		w.addBlock(block{
			first: string(first), offset: w.file.End + int64(at), size: uint32(len(lines)),
			checksum: disk.CRC(0, lines), isLongLine: isLongLine,
		})
		at = end
	}
	return w.file.Write(text)
}

// A Range is the lines from From up to but not including To. An empty To is no bound.
type Range struct{ From, To string }

// A Feed returns the next of some sorted lines, which are valid until the next call. After the last
// it returns none.
type Feed func() ([]byte, error)

// ErrDamaged means that a run was not read back as it was written.
var ErrDamaged = errors.New("sorted lines changed on the disk")

// feed reads a range of the run into buffer.
func (r *Run) feed(within Range, buffer *offheap.Buffer) Feed {
	before := func(bound string) int {
		return sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].first >= bound })
	}
	blocks := r.blocks
	if within.To != "" {
		blocks = blocks[:before(within.To)]
	}
	blocks, fresh := blocks[min(len(blocks), max(0, before(within.From)-1)):], true
	if len(blocks) > 0 && blocks[0].isLongLine && blocks[0].first < within.From {
		blocks = blocks[1:] // or each later range would read it
	}
	return func() (text []byte, err error) {
		buffer.Discard(0)
		for ; len(text) == 0 && len(blocks) > 0; blocks, fresh = blocks[1:], false {
			if err := buffer.Grow(int(blocks[0].size)); err != nil {
				return nil, err
			}
			text = buffer.Bytes[:blocks[0].size]
			if _, err := r.file.ReadAt(text, blocks[0].offset); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
			} else if disk.CRC(0, text) != blocks[0].checksum {
				return nil, ErrDamaged
			}
			if len(blocks) == 1 && within.To != "" {
				text = text[:seek(text, within.To)]
			}
			if fresh {
				text = text[seek(text, within.From):]
			}
		}
		return text, nil
	}
}

// seek returns where the first line that is not before bound starts.
func seek(text []byte, bound string) int {
	low, high := 0, len(text)
	for low < high {
		middle := (low + high) / 2
		start := low + bytes.LastIndexByte(text[low:middle], '\n') + 1
		if end := middle + bytes.IndexByte(text[middle:], '\n'); string(text[start:end]) < bound {
			low = end + 1
		} else {
			high = start
		}
	}
	return low
}

// Stream reads sorted lines that come from elsewhere into buffer.
func Stream(r io.Reader, space Space, buffer *offheap.Buffer) Feed {
	readSize, given := space.blockSize(), 0
	return func() ([]byte, error) {
		buffer.Discard(given)
		for {
			if err := buffer.Grow(readSize); err != nil {
				return nil, err
			}
			start := len(buffer.Bytes)
			n, err := r.Read(buffer.Bytes[start : start+readSize])
			buffer.Bytes = buffer.Bytes[:start+n]
			newline := bytes.LastIndexByte(buffer.Bytes[start:], '\n')
			given = start + newline + 1
			switch ended := errors.Is(err, io.EOF); {
			case err != nil && !ended:
				return nil, err
			case newline >= 0:
				return buffer.Bytes[:given], nil
			case ended:
				given = 0
				return nil, nil
			}
		}
	}
}

// A Sample stands for some bytes of lines that are near its key.
type Sample struct {
	_     struct{} `cbor:",toarray"`
	Key   string
	Bytes int64
}

// Samples describes runs in at most about count samples.
func Samples(runs []*Run, count int) []Sample {
	blocks := 0
	for _, run := range runs {
		blocks += len(run.blocks)
	}
	samples := make([]Sample, 0, blocks)
	for _, run := range runs {
		for _, b := range run.blocks {
			samples = append(samples, Sample{Key: b.first, Bytes: int64(b.size)})
		}
	}
	return thin(samples, count)
}

// thin merges neighbouring samples into at most count that are about as heavy as each other.
func thin(samples []Sample, count int) (fewer []Sample) {
	slices.SortFunc(samples, func(a, b Sample) int { return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Bytes, b.Bytes)) })
	var total, passed int64
	for _, sample := range samples {
		total += sample.Bytes
	}
	for _, sample := range samples {
		if passed*int64(count) >= total*int64(len(fewer)) {
			fewer = append(fewer, Sample{Key: sample.Key})
		}
		fewer[len(fewer)-1].Bytes += sample.Bytes
		passed += sample.Bytes
	}
	return fewer
}

// Divide cuts all lines into at most count ranges of about equal size. Lines that agree up to
// their first NUL stay together.
func Divide(samples []Sample, count int) []Range {
	ranges := []Range{{}}
	for i, sample := range thin(samples, count) {
		if bound, _, _ := strings.Cut(sample.Key, "\x00"); i > 0 && bound > ranges[len(ranges)-1].From {
			ranges[len(ranges)-1].To = bound
			ranges = append(ranges, Range{From: bound})
		}
	}
	return ranges
}

package lines

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sort"
)

// A csvScanner finds the CSV records that span several lines, in one pass and constant memory.
//
// A quoted field opens with a quote at the start of a field, doubles the quotes inside it, and closes with a
// quote at the end of a field, as in RFC 4180. An opening quote that is not closed in this way is ordinary
// data, so text that is not CSV keeps one record on each line.
type csvScanner struct {
	// visit is called for each record that has a newline inside a quoted field.
	visit func(start, end int64)
	// offset is the number of bytes scanned.
	offset int64
	// recordStart is where the current record starts. All earlier records have been visited.
	recordStart int64
	isMultiline bool // a closed field of the current record has a newline
	isMidField  bool // the current field has a byte other than a space

	// quoteCount is the length of the run of quotes that ends at offset.
	quoteCount int
	// isQuoted is true inside a quoted field. firstLineEnd and lastLineEnd are then the offsets after its
	// first and last newline, or 0.
	isQuoted                  bool
	firstLineEnd, lastLineEnd int64
}

const byteOrderMark = "\uFEFF"

func isDelimiter(b byte) bool { return b == ',' || b == '\t' || b == ';' || b == '|' || b == '\n' }

func (s *csvScanner) scan(data []byte) {
	if s.offset == 0 && bytes.HasPrefix(data, []byte(byteOrderMark)) {
		data = data[len(byteOrderMark):]
		s.offset = int64(len(byteOrderMark))
	}
	for len(data) > 0 {
		size := bytes.IndexByte(data, '"')
		if size < 0 {
			size = len(data)
		}
		if size == 0 {
			s.quoteCount++
			size = 1
		} else {
			s.endQuoteRun(data[0])
			s.scanText(data[:size])
		}
		s.offset += int64(size)
		data = data[size:]
	}
}

// finish handles the end of the file.
func (s *csvScanner) finish() {
	s.endQuoteRun('\n')
	if s.isQuoted {
		s.rejectOpeningQuote()
	}
	s.endRecord(s.offset, s.offset)
}

// endQuoteRun handles the quotes before the byte next.
func (s *csvScanner) endQuoteRun(next byte) {
	count := s.quoteCount
	s.quoteCount = 0
	switch {
	case count == 0:
		return
	case count%2 == 0: // escaped quotes, or a complete field
	case s.isQuoted && (isDelimiter(next) || next == '\r'):
		s.isQuoted = false
		s.isMultiline = s.isMultiline || s.firstLineEnd > 0
	default:
		if s.isQuoted {
			s.rejectOpeningQuote()
		}
		s.isQuoted = !s.isMidField
		s.firstLineEnd, s.lastLineEnd = 0, 0
	}
	s.isMidField = true
}

// rejectOpeningQuote makes the newlines since the opening quote record ends. The bytes need no second scan:
// all of their runs of quotes have an even length, so none opens a field.
func (s *csvScanner) rejectOpeningQuote() {
	s.isQuoted = false
	if s.firstLineEnd > 0 {
		s.endRecord(s.firstLineEnd, s.lastLineEnd)
	}
}

// scanText handles bytes that have no quote.
func (s *csvScanner) scanText(text []byte) {
	if trimmed := bytes.TrimRight(text, " "); len(trimmed) > 0 {
		s.isMidField = !isDelimiter(trimmed[len(trimmed)-1])
	}
	first := bytes.IndexByte(text, '\n')
	if first < 0 {
		return
	}
	firstLineEnd := s.offset + int64(first) + 1
	lastLineEnd := s.offset + int64(bytes.LastIndexByte(text, '\n')) + 1
	if !s.isQuoted {
		s.endRecord(firstLineEnd, lastLineEnd)
		return
	}
	if s.firstLineEnd == 0 {
		s.firstLineEnd = firstLineEnd
	}
	s.lastLineEnd = lastLineEnd
}

// endRecord ends the current record at end. The lines from there to nextStart are one record each.
func (s *csvScanner) endRecord(end, nextStart int64) {
	if s.isMultiline {
		s.visit(s.recordStart, end)
	}
	s.recordStart = nextStart
	s.isMultiline = false
}

// A RecordIndex moves the boundaries of a CSV file's byte ranges out of records that span several lines. It
// scans the file once, and only as far as it is asked. It is not safe for concurrent use.
type RecordIndex struct {
	scanner    csvScanner
	isFinished bool
	// records are the multi-line records that contain a boundary, in order, and the header if it is one.
	records []byteRange
}

type byteRange struct{ start, end int64 }

// NewRecordIndex returns an index for boundaries at the multiples of rangeSize, and at offset 1.
func NewRecordIndex(rangeSize int64) *RecordIndex {
	index := &RecordIndex{}
	index.scanner.visit = func(start, end int64) {
		if start == 0 || start/rangeSize != (end-1)/rangeSize {
			index.records = append(index.records, byteRange{start: start, end: end})
		}
	}
	return index
}

// AlignBoundary returns the end of the multi-line record that boundary is inside, or else boundary. read
// writes the file from an offset on, until its writer fails.
func (x *RecordIndex) AlignBoundary(boundary int64, read func(w io.Writer, offset int64) error) (int64, error) {
	if !x.isFinished && x.scanner.recordStart < boundary {
		err := read(&scanWriter{scanner: &x.scanner, until: boundary}, x.scanner.offset)
		if err == nil {
			x.scanner.finish()
			x.isFinished = true
		} else if !errors.Is(err, errEnough) {
			return 0, err
		}
	}
	i := sort.Search(len(x.records), func(i int) bool { return x.records[i].end > boundary })
	if i < len(x.records) && x.records[i].start < boundary {
		return x.records[i].end, nil
	}
	return boundary, nil
}

// A scanWriter fails with errEnough once all records that start before until have been visited.
type scanWriter struct {
	scanner *csvScanner
	until   int64
}

func (w *scanWriter) Write(data []byte) (int, error) {
	w.scanner.scan(data)
	if w.scanner.recordStart >= w.until {
		return len(data), errEnough
	}
	return len(data), nil
}

// maxHeaderRest bounds the bytes after a header's first line that are buffered while a quote is open.
const maxHeaderRest = 1 << 20

// CopyWithoutHeader writes the output of fill to w, except for its first CSV record.
func CopyWithoutHeader(w io.Writer, fill func(io.Writer) error) error {
	skipper := &headerSkipper{w: w}
	skipper.scanner.visit = func(start, end int64) {
		if start == 0 {
			skipper.headerEnd = end
		}
	}
	if err := fill(skipper); err != nil || skipper.isPastHeader {
		return err
	}
	skipper.scanner.finish()
	return skipper.flush()
}

type headerSkipper struct {
	w            io.Writer
	scanner      csvScanner
	headerEnd    int64 // 0 until the first line has ended
	isPastHeader bool
	buffered     []byte // the scanned bytes after the first line
}

func (h *headerSkipper) Write(data []byte) (int, error) {
	const scanSize = 1 << 10 // keeps the scan from going far beyond the header
	rest := data
	for part := range slices.Chunk(data, scanSize) {
		if h.isPastHeader {
			break
		}
		rest = rest[len(part):]
		h.scan(part)
		if h.scanner.recordStart == 0 && len(h.buffered) <= maxHeaderRest {
			continue
		}
		if err := h.flush(); err != nil {
			return 0, err
		}
	}
	if len(rest) == 0 {
		return len(data), nil
	}
	_, err := h.w.Write(rest)
	return len(data), err
}

func (h *headerSkipper) scan(part []byte) {
	if h.headerEnd > 0 {
		h.buffered = append(h.buffered, part...)
	} else if line, after, found := bytes.Cut(part, []byte{'\n'}); found {
		h.headerEnd = h.scanner.offset + int64(len(line)) + 1
		h.buffered = slices.Clone(after)
	}
	h.scanner.scan(part)
}

// flush writes the buffered bytes that follow the header.
func (h *headerSkipper) flush() error {
	h.isPastHeader = true
	if h.headerEnd == 0 {
		return nil
	}
	bodySize := int(h.scanner.offset - h.headerEnd)
	_, err := h.w.Write(h.buffered[len(h.buffered)-bodySize:])
	return err
}

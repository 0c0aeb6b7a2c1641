package lines

import (
	"bytes"
	"errors"
	"io"
)

var errEnough = errors.New("the piece has ended")

// Piece writes the lines of a file that start in the bytes from start up to end, so that adjacent
// pieces have each line once. read writes the file from an offset on, until its writer fails.
func Piece(w io.Writer, start, end int64, read func(w io.Writer, offset int64) error) error {
	// A line starts at a byte if the one before it is a newline.
	from := max(0, start-1)
	err := read(&pieceWriter{w: w, skipping: start > 0, left: end - 1 - from}, from)
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

type pieceWriter struct {
	w        io.Writer
	skipping bool
	left     int64 // bytes before the first in which a newline ends the piece
}

func (p *pieceWriter) Write(data []byte) (int, error) {
	inside, from, to := int(min(max(p.left, 0), int64(len(data)))), 0, len(data)
	p.left -= int64(len(data))
	var ended error
	if p.skipping {
		if from = bytes.IndexByte(data[:inside], '\n') + 1; from == 0 && inside < len(data) {
			return 0, errEnough
		} else if from == 0 {
			return len(data), nil
		}
		p.skipping = false
	}
	if at := bytes.IndexByte(data[inside:], '\n'); at >= 0 {
		to, ended = inside+at+1, errEnough
	}
	if _, err := p.w.Write(data[from:to]); err != nil {
		return 0, err
	}
	return to, ended
}

// AsText returns a writer that passes on all but a UTF-8 byte-order mark at the start, and refuses
// text that would pass for one line because its lines end in CR alone.
func AsText(w io.Writer) io.Writer { return &textWriter{w: w} }

type textWriter struct {
	w     io.Writer
	begun bool
}

func (t *textWriter) Write(data []byte) (int, error) {
	text := data
	if !t.begun && len(data) > 0 {
		if t.begun = true; bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(data[:len(data)-1], '\r') >= 0 {
			return 0, errors.New("its lines end in CR alone; they must end in LF or CRLF")
		}
		text = bytes.TrimPrefix(data, []byte(byteOrderMark))
	}
	_, err := t.w.Write(text)
	return len(data), err
}

package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/urmia/urmia/internal/vector"
)

func (f *Format) parseSparse(chunk Chunk, rows *Rows) error {
	for text := chunk.Text; len(text) > 0; {
		end := bytes.IndexByte(text, '\n')
		if err := f.parseSparseRow(text, end, rows); err != nil {
			return chunk.errorAt(text, err)
		}
		text = text[end+1:]
	}
	return nil
}

func isSpace(b byte) bool { return b == ' ' || b-'\t' <= '\r'-'\t' }

// word returns the next word of a line, which is empty at the line's end or its comment, and where that ends.
func word(line []byte, at int) (_ []byte, end int) {
	for at < len(line) && isSpace(line[at]) {
		at++
	}
	for end = at; end < len(line) && !isSpace(line[end]) && line[at] != '#'; {
		end++
	}
	return line[at:end], end
}

// parseSparseRow reads the line that ends at text[end].
func (f *Format) parseSparseRow(text []byte, end int, rows *Rows) error {
	line := text[:end]
	if at := bytes.IndexByte(line, '\r'); at >= 0 && len(bytes.TrimSpace(line[at:])) > 0 {
		return errors.New("a carriage return is in the middle of the line")
	}
	// Files that were joined have their marks in the middle.
	label, at := word(line, len(line)-len(bytes.TrimPrefix(line, byteOrderMark)))
	switch {
	case len(label) == 0:
		return nil
	case !utf8.Valid(label):
		return notUTF8(label)
	case bytes.IndexByte(label, ':') >= 0 || f.Use == Predicting && !f.IsLabel(label) && !isNumber(string(label)):
		if label, at = nil, at-len(label); f.Use != Predicting {
			return errors.New("the row has no label")
		}
	}
	if first, _ := word(line, 0); bytes.ContainsAny(first, ",;") {
		return fmt.Errorf("%.40q is not a label: rows are \"label index:value ...\", and a table needs --label COLUMN", first)
	}
	for least := uint64(0); ; {
		at, least = rows.addAscending(text, at, least)
		feature, next := word(line, at)
		if at = next; len(feature) == 0 {
			rows.endRow(label, text)
			return nil
		}
		key, value, err := rows.feature(feature)
		if err != nil {
			return err
		} else if value != 0 {
			rows.add(key, value)
			rows.MayRepeat, least = rows.MayRepeat || key < least, max(least, key+1)
		}
	}
}

// addAscending is the quick way through " index:value", while each index is short and above those
// before. It returns where it stopped.
func (r *Rows) addAscending(text []byte, at int, least uint64) (int, uint64) {
	const ones = 0x0101010101010101
	keys, values := slices.Grow(r.Keys, 64), r.Values
	if count, length := vector.Indices(keys[len(keys):cap(keys)], text[at:], least); count > 0 {
		keys, values, at = keys[:len(keys)+count], append(values, r.ones.Take(count)...), at+length
		least = keys[len(keys)-1] + 1
	}
	for at+16 < len(text) && text[at] == ' ' {
		// This reads up to seven digits at once.
		digits := binary.LittleEndian.Uint64(text[at+1:]) ^ '0'*ones
		length := bits.TrailingZeros64((digits+0x76*ones|digits)&(0x80*ones)) / 8
		digits <<= (64 - 8*length) & 63
		digits = digits * (10<<8 + 1) >> 8 & 0x00FF00FF00FF00FF
		digits = digits * (100<<16 + 1) >> 16 & 0x0000FFFF0000FFFF
		index, colon := digits*(10000<<32+1)>>32, at+1+length
		value, size := plainNumber(text[colon+1:])
		if length == 0 || length == 8 || index < least || text[colon] != ':' || size == 0 || !isSpace(text[colon+1+size]) {
			break
		}
		if at, least = colon+1+size, index+1; value != 0 {
			keys, values = append(keys, index), append(values, float32(value))
		}
	}
	r.Keys, r.Values = keys, values
	return at, least
}

// feature reads "name:value", or a name alone, whose value is 1.
func (r *Rows) feature(text []byte) (key uint64, _ float32, err error) {
	name, value := text, 1.0
	if colon := bytes.LastIndexByte(text, ':'); colon >= 0 {
		if name = text[:colon]; string(name) == "qid" {
			return 0, 0, nil
		} else if value, err = number(text[colon+1:], ' '); err != nil {
			return 0, 0, fmt.Errorf("in %.40q, %w", text, err)
		} else if colon == 0 {
			return 0, 0, fmt.Errorf("%.40q has no index or name", text)
		}
	}
	if !utf8.Valid(name) {
		return 0, 0, notUTF8(name)
	} else if name[0] == '0' {
		if index, err := strconv.ParseUint(string(name), 10, 63); err == nil {
			return index, single(value), nil
		}
	}
	return r.Names.Add(name), single(value), nil
}

// refuseTable keeps a column of numbers from being taken for the names of features.
func refuseTable(head []line) error {
	var rows [][]string
	for _, line := range head[1:] {
		rows = append(rows, strings.Fields(string(line.text)))
	}
	for column := 1; len(rows) > 1 && column < len(rows[0]); column++ {
		if !slices.ContainsFunc(rows, func(row []string) bool {
			return len(row) != len(rows[0]) || !isNumber(row[column]) || strings.Contains(strings.Join(row[:column], ""), "#")
		}) {
			return fmt.Errorf("column %d has numbers with no index or name: write them as name:value, or give a table a header and --label COLUMN", column+1)
		}
	}
	return nil
}

package records

import (
	"bytes"
	"errors"
	"slices"
)

// fieldsOf splits a record, and returns nothing if it is broken.
func fieldsOf(text []byte, separator byte) (fields []string, length int) {
	split, rest, err := (&Layout{Separator: separator}).split(text, nil)
	if err != nil {
		return nil, 0
	}
	for _, field := range split {
		fields = append(fields, string(field))
	}
	return fields, len(text) - len(rest)
}

func (l *Layout) isPadding(b byte) bool {
	return b == ' ' || b == '\r' || b == '\t' && l.Separator != '\t'
}

var (
	errOpenQuote  = errors.New("a quote is never closed")
	errTotal      = errors.New("the last row is a total, and not a record; remove it")
	errAfterQuote = errors.New(`a field goes on after its closing quote; within quotes, a quote is written ""`)
	errLongID     = errors.New(`an id in quotes goes on past the end of its line; if the quote is part of it, write it as in "5"" disk"`)
	unquoter      = [][2][]byte{{[]byte(`""`), []byte(`"`)}, {[]byte("\r\n"), []byte(" ")}, {newline, []byte(" ")}}
)

// split returns the fields of the record that text starts with, as RFC 4180 has them, but without
// the white space around them and with spaces for their line ends. The text ends in a newline.
func (l *Layout) split(text []byte, fields [][]byte) (_ [][]byte, rest []byte, err error) {
	separator, other := l.Separator, l.Separator
	if separator == ' ' {
		other = '\t'
	}
	for at := 0; ; at++ {
		for l.isPadding(text[at]) {
			at++
		}
		start := at
		if text[at] == '"' {
			if at = closingQuote(text, at) + 1; at == 0 {
				return nil, nil, errOpenQuote
			}
			field, closed := text[start+1:at-1], at
			if l.hasIDAt(len(fields)) && bytes.Contains(bytes.TrimSpace(field), newline) { // two stray quotes would swallow the rows between them
				return nil, nil, errLongID
			}
			for i := 0; i < len(unquoter) && bytes.ContainsAny(field, "\"\n"); i++ {
				field = bytes.ReplaceAll(field, unquoter[i][0], unquoter[i][1])
			}
			for fields = append(fields, bytes.TrimSpace(field)); l.isPadding(text[at]); {
				at++
			}
			if separator == ' ' && at > closed && text[at] != '\n' {
				at--
			} else if text[at] != '\n' && !l.separates(text, at) {
				return nil, nil, errAfterQuote
			}
		} else {
			for b := text[at]; b != '\n' && (b != separator && b != other || separator == ':' && text[at+1] != ':'); b = text[at] {
				at++
			}
			end := at
			for end > start && l.isPadding(text[end-1]) {
				end--
			}
			fields = append(fields, text[start:end])
		}
		if text[at] == '\n' {
			return fields, text[at+1:], nil
		} else if separator == ':' {
			at++
		}
	}
}

func (l *Layout) separates(text []byte, at int) bool {
	return text[at] == l.Separator && (l.Separator != ':' || text[at+1] == ':')
}

// closingQuote returns where the field that a quote opens is closed, or -1.
func closingQuote(text []byte, at int) int {
	for {
		next := bytes.IndexByte(text[at+1:], '"')
		if next < 0 {
			return -1
		} else if at += 1 + next; text[at+1] != '"' {
			return at
		}
		at++
	}
}

// wholeRecords returns how much of some lines is records that have ended.
func (l *Layout) wholeRecords(text []byte) (end int) {
	for from := 0; ; {
		quote := bytes.IndexByte(text[from:], '"')
		if quote < 0 {
			return len(text)
		}
		if at := bytes.LastIndexByte(text[from:from+quote], '\n'); at >= 0 {
			end = from + at + 1
		}
		quote, from = from+quote, from+quote+1
		before := quote
		for before > 0 && l.isPadding(text[before-1]) {
			before--
		}
		if before == 0 || text[before-1] == '\n' || text[before-1] == l.Separator || l.Separator == ' ' && before < quote {
			if from = closingQuote(text, quote) + 1; from == 0 {
				return end
			}
		}
	}
}

// eachRecord visits the records of a chunk that are neither blank nor the header again, as they are
// in files that were joined. It adds the place to an error.
func (r *Rows) eachRecord(chunk Chunk, visit func(fields [][]byte, from []byte) error) error {
	for text, hadTotal := chunk.Text, false; len(text) > 0; {
		fields, rest, err := chunk.Layout.split(bytes.TrimPrefix(text, byteOrderMark), r.fields[:0])
		if r.fields = fields; err == nil && !isBlank(fields) && !chunk.Layout.isHeader(fields) {
			isTotal := len(fields[0]) == len("total") && bytes.EqualFold(fields[0], []byte("total"))
			if err = errTotal; !isTotal || hadTotal || !chunk.Last || len(rest) > 2 || chunk.Layout.Header == nil {
				err = visit(fields, text)
			}
			hadTotal = hadTotal || isTotal
		}
		if err != nil {
			return chunk.errorAt(text, err)
		}
		text = rest
	}
	return nil
}

func isBlank(fields [][]byte) bool {
	return !slices.ContainsFunc(fields, func(field []byte) bool { return len(field) > 0 })
}

func (l *Layout) isHeader(fields [][]byte) bool {
	return slices.EqualFunc(fields, l.Header, func(field []byte, name string) bool { return string(field) == name })
}

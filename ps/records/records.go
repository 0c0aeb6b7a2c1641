// Package records reads training data: sparse rows, tables with a header, and ratings.
//
// [Format.Cut] finds out how an input is laid out, and cuts it into chunks of whole records that
// remember where they came from. Several workers can then parse one input, and still name the line
// of an error. Features, users and items come out as 64-bit keys, which a [Vocabulary] numbers.
package records

import (
	"bytes"
	"fmt"
	"io"

	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/job"
)

// The limits of the data.
const (
	MaxRecord = 64 << 20
	maxValue  = 1e30
)

// A Kind is a way to write examples down.
type Kind int

// The kinds.
const (
	Sparse  Kind = iota // "label index:value name:value name", as libsvm has it
	Table               // CSV or TSV with a header
	Ratings             // user, item, value
)

// A Format says what to read.
type Format struct {
	Kind Kind
	// Label and Columns are a table's.
	Label   string
	Columns []Column
	// Implicit ratings need no value, and theirs counts as 1 if it is above 0.
	Implicit bool
	// SkipFirst passes over each input's first line, unless it is a table's.
	SkipFirst bool
	// Use says what the rows are for.
	Use Use
	// IsLabel tells a sparse row's label from a named feature, where a row need not have one.
	IsLabel func([]byte) bool
}

// A Use is what rows are read for.
type Use int

// The uses.
const (
	Training   Use = iota
	Scoring        // passes over the columns that the model does not have
	Predicting     // also needs no labels or ratings
)

// Inputs calls visit with each input's name, and a function that writes its bytes.
type Inputs func(visit func(name string, fill func(io.Writer) error) error) error

// Texts returns inputs that are in memory. They are called text1, text2 and so on.
func Texts(texts ...string) Inputs {
	return func(visit func(string, func(io.Writer) error) error) (err error) {
		for i := 0; i < len(texts) && err == nil; i++ {
			err = visit(fmt.Sprint("text", i+1), func(w io.Writer) error {
				_, err := io.WriteString(w, texts[i])
				return err
			})
		}
		return err
	}
}

// A Chunk is consecutive records of one input. Its text ends in a newline.
type Chunk struct {
	Input     string
	FirstLine int // from 1
	Text      []byte
	Layout    *Layout
	Last      bool // of its input
}

// errorAt adds the place of the record that rest starts with.
func (c Chunk) errorAt(rest []byte, err error) error {
	return fmt.Errorf("%v:%d: %w", job.Text(c.Input), c.FirstLine+bytes.Count(c.Text[:len(c.Text)-len(rest)], newline), err)
}

// notUTF8 refuses a name in some other encoding, which would pass for a different name.
func notUTF8(name []byte) error {
	return fmt.Errorf("%.60q is not UTF-8; save the file as UTF-8 (in a spreadsheet, \"CSV UTF-8\"; or iconv -f cp1252 -t utf-8)", name)
}

var (
	newline       = []byte{'\n'}
	byteOrderMark = []byte("\uFEFF")
)

// Rows is the records of a chunk, parsed. It refers to the chunk's text.
type Rows struct {
	// Row i has the keys and values up to Ends[i]. A rating is the key of its user and that of its
	// item, with one value and no end.
	Keys   []uint64
	Values []float32
	Ends   []int
	Labels [][]byte
	Names  Names
	// MayRepeat says that a row may have a key more than once.
	MayRepeat bool

	chunk  Chunk
	lefts  []int // the text left at the start of each row
	ones   vector.Ones
	fields [][]byte
	name   []byte
}

// Parse replaces rows with those of a chunk. After an error it has those before the bad one.
func (f *Format) Parse(chunk Chunk, rows *Rows) error {
	*rows = Rows{
		Keys: rows.Keys[:0], Values: rows.Values[:0], Ends: rows.Ends[:0], Labels: rows.Labels[:0], Names: rows.Names[:0],
		chunk: chunk, lefts: rows.lefts[:0], ones: rows.ones, fields: rows.fields, name: rows.name,
	}
	switch f.Kind {
	case Table:
		return f.parseTable(chunk, rows)
	case Ratings:
		return f.parseRatings(chunk, rows)
	}
	return f.parseSparse(chunk, rows)
}

// ErrorAt adds to an error the place of a labelled row.
func (r *Rows) ErrorAt(row int, err error) error {
	return r.chunk.errorAt(r.chunk.Text[len(r.chunk.Text)-r.lefts[row]:], err)
}

func (r *Rows) add(key uint64, value float32) {
	if value != 0 {
		r.Keys, r.Values = append(r.Keys, key), append(r.Values, value)
	}
}

func (r *Rows) endRow(label, from []byte) {
	r.Ends, r.Labels, r.lefts = append(r.Ends, len(r.Keys)), append(r.Labels, label), append(r.lefts, len(from))
}

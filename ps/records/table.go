package records

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/urmia/urmia/job"
)

// layOutTable finds the header: the first line that names a column that is wanted. Above it is a title.
func (f *Format) layOutTable(text []byte, head []line) (best *Layout, start int, _ error) {
	for _, line := range head {
		most := 0
		for _, separator := range []byte(",\t;|") {
			fields, length := fieldsOf(text[line.start:], separator)
			known := 0
			for _, name := range fields {
				if strings.EqualFold(name, f.Label) || columnNamed(f.Columns, name) >= 0 {
					known++
				}
			}
			if known > most {
				best, start, most = &Layout{Separator: separator, Header: fields}, line.start+length, known
			}
		}
		if best == nil {
			continue
		}
		seen := map[string]bool{}
		for _, name := range best.Header {
			if !utf8.ValidString(name) {
				return nil, line.start, notUTF8([]byte(name))
			} else if seen[strings.ToLower(name)] && name != "" {
				return nil, line.start, fmt.Errorf("two columns are called %q", name)
			}
			seen[strings.ToLower(name)] = true
		}
		return best, start, nil
	}
	wanted := f.Label
	if at := slices.IndexFunc(f.Columns, func(c Column) bool { return c.Type != Skip }); at >= 0 && f.Use == Predicting {
		wanted = string(f.Columns[at].Name)
	}
	return nil, head[0].start, fmt.Errorf("no header has the column %q; the first line is %.200q", wanted, bytes.TrimSpace(head[0].text))
}

// places returns the field of the label, which may be -1, and of each column.
func (f *Format) places(header []string) (label int, places []int, err error) {
	byName := make(map[string]int, len(header))
	for place, name := range header {
		byName[strings.ToLower(name)] = place + 1
	}
	take := func(name string, needed bool) int {
		place := byName[strings.ToLower(name)] - 1
		if delete(byName, strings.ToLower(name)); place < 0 && needed && err == nil {
			err = fmt.Errorf("the header has no column %q", name)
		}
		return place
	}
	label = take(f.Label, f.Use != Predicting)
	for _, column := range f.Columns {
		places = append(places, take(string(column.Name), column.Type != Skip))
	}
	for _, name := range header {
		if f.Use == Training && name != "" {
			if take(name, false) >= 0 && err == nil {
				err = fmt.Errorf("the first input has no column %q; pass it over with --columns '%[1]s:skip'", name)
			}
		}
	}
	return label, places, err
}

func (f *Format) parseTable(chunk Chunk, rows *Rows) error {
	if len(chunk.Text) == 0 {
		return nil
	}
	layout := chunk.Layout
	label, places, err := f.places(layout.Header)
	if err != nil {
		return fmt.Errorf("%v: %w", job.Text(chunk.Input), err)
	}
	allText := utf8.Valid(chunk.Text)
	return rows.eachRecord(chunk, func(fields [][]byte, from []byte) error {
		if err := layout.checkWidth(fields); err != nil {
			return err
		}
		for i, column := range f.Columns {
			if column.Type == Skip {
				continue
			} else if !allText && !utf8.Valid(fields[places[i]]) {
				return notUTF8(fields[places[i]])
			} else if err := rows.addCell(&f.Columns[i], fields[places[i]], layout.Separator); err != nil && f.Use == Training {
				return fmt.Errorf("column %q: %w; if it has categories, give --columns '%[1]s:cat'", string(column.Name), err)
			} else if err != nil {
				return fmt.Errorf("column %q: %w", string(column.Name), err)
			}
		}
		switch {
		case f.Use == Predicting:
			rows.endRow(nil, from)
		case len(fields[label]) == 0:
			return errors.New("the row has no label")
		case !allText && !utf8.Valid(fields[label]):
			return notUTF8(fields[label])
		case string(fields[label]) == layout.Header[label]:
			return errors.New("this is a header with other columns than the first; give each table as a file of its own")
		default:
			rows.endRow(fields[label], from)
		}
		return nil
	})
}

// checkWidth allows for the empty cells that spreadsheets leave at the right.
func (l *Layout) checkWidth(fields [][]byte) error {
	named := len(l.Header)
	for l.Header[named-1] == "" {
		named--
	}
	if len(fields) < named || !isBlank(fields[named:]) {
		return fmt.Errorf("the row has %d fields, and the header %d", len(fields), named)
	}
	return nil
}

var missingMarks = []string{"", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "?", "-", `\N`}

// IsMissing reports whether a cell says that it has no value.
func IsMissing(cell []byte) bool {
	return (len(cell) == 0 || cell[0]-'0' > 9) && slices.Contains(missingMarks, string(cell))
}

// addCell adds a number as the feature COLUMN, and a category as COLUMN=CELL. A missing number is
// the empty category.
func (r *Rows) addCell(column *Column, cell []byte, separator byte) error {
	r.name = append(append(r.name[:0], column.Name...), '=')
	switch {
	case column.Type == Category && column.AnyCase:
		r.name = appendLower(r.name, asSpeltByAll(cell))
	case column.Type == Category:
		r.name = append(r.name, asSpeltByAll(cell)...)
	case !IsMissing(cell):
		value, err := number(cell, separator)
		if err != nil {
			return err
		}
		if r.add(r.Names.Add(r.name[:len(column.Name)]), single(value-column.Center)); column.Type == Number {
			return nil
		}
		r.name = strconv.AppendFloat(r.name, value+0, 'f', -1, 64)
	}
	r.add(r.Names.Add(r.name), 1)
	return nil
}

// asSpeltByAll undoes what programs do differently to a category: TRUE or True, and 7 or 7.0.
func asSpeltByAll(cell []byte) []byte {
	switch string(cell) {
	case "TRUE", "True", "FALSE", "False":
		return bytes.ToLower(cell)
	}
	if whole, cut := bytes.CutSuffix(cell, []byte(".0")); cut && IsIndex(Key(whole)) {
		return whole
	}
	return cell
}

// appendLower appends text in lower case, and with its accents composed.
func appendLower(to, text []byte) []byte {
	start := len(to)
	for _, b := range text {
		if b >= utf8.RuneSelf {
			return norm.NFC.Append(to[:start], bytes.ToLower(text)...)
		} else if b-'A' <= 'Z'-'A' {
			b += 'a' - 'A'
		}
		to = append(to, b)
	}
	return to
}

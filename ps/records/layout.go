package records

import (
	"bytes"
)

// A Layout is how one input is written.
type Layout struct {
	// Separator is between fields. A space stands for any run of spaces and tabs, and ':' for "::".
	Separator byte
	Header    []string
	// FirstLine is where the records start.
	FirstLine int
	// Places has the fields of a rating's user, item and value. The last is -1 if there is none.
	Places [3]int
	// A rating has at least LeastFields, and none but blank ones after MostFields, unless that is 0.
	LeastFields, MostFields int
}

// hasIDAt reports whether a field is a rating's user or item. Other formats leave Places zero.
func (l *Layout) hasIDAt(field int) bool {
	return l.Places[0] != l.Places[1] && (field == l.Places[0] || field == l.Places[1])
}

// headLines is how many lines are looked at for a title, a header and the separator.
const headLines = 30

// A line is one of an input's first that are not blank.
type line struct {
	text       []byte
	start, end int
}

// layOut returns an input's layout, and where its records start; or where an error is.
func (f *Format) layOut(text []byte) (layout *Layout, start int, err error) {
	if f.SkipFirst && f.Kind == Sparse {
		start = bytes.IndexByte(text, '\n') + 1
	}
	var head []line
	for at := start; at < len(text) && len(head) < headLines; {
		end := at + bytes.IndexByte(text[at:], '\n') + 1
		if len(bytes.Trim(text[at:end], " \t\r\n,;")) > 0 {
			head = append(head, line{text[at:end], at, end})
		}
		at = end
	}
	switch {
	case len(head) == 0:
		return nil, len(text), nil
	case f.Kind == Table:
		return f.layOutTable(text, head)
	case f.Kind == Ratings:
		return f.layOutRatings(text, head)
	}
	return &Layout{}, start, refuseTable(head)
}

package records

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// ratingNames are what headers call the user, the item and the value, the surest names first.
var ratingNames = [3][]*regexp.Regexp{
	{regexp.MustCompile(`(?i)^#? ?(user|customer|member|visitor|reviewer|client|u)[-_ ]?(id|name)?$`), regexp.MustCompile(`(?i)^(buyer|shopper|reader|viewer|listener|player)[-_ ]?(id|name)?$`)},
	{regexp.MustCompile(`(?i)^((item|movie|film|product|book|song|track|artist|game|anime|business|article|i)[-_ ]?(id|name)?|isbn|sku|(parent_)?asin|(sku|item|product)[-_ ]?(code|no|number))$`)},
	{regexp.MustCompile(`(?i)^(\w+[-_ ])?(rating|stars|overall)$`), regexp.MustCompile(`(?i)^(\w+[-_ ])?(score|value|count|plays|weight)$`)},
}

var (
	namesATime = regexp.MustCompile(`(?i)time|date|^ts$|_at$`)
	// namesAThing shows a header, but not which column is the item: a review has a title too.
	namesAThing = regexp.MustCompile(`(?i)^(title|name|url|page)$`)
)

func (f *Format) layOutRatings(text []byte, head []line) (_ *Layout, start int, _ error) {
	needsValue := !f.Implicit && f.Use != Predicting
	separator, err := ratingsSeparator(head, needsValue)
	if err != nil {
		return nil, head[0].start, err
	}
	layout := &Layout{Separator: separator, Places: [3]int{0, 1, 2}}
	rows := make([][]string, len(head))
	for i, line := range head {
		rows[i], _ = fieldsOf(line.text, layout.Separator)
	}
	first := 0
	for i := 0; i < len(rows) && layout.Header == nil && (f.SkipFirst || !isRating(rows[i])); i++ {
		switch isTitle := isOneText(rows[i]) || head[i].text[0] == '#' && !f.Implicit; {
		case f.SkipFirst || f.isRatingsHeader(rows[i], rows[i+1:]):
			if first = i + 1; !layout.takeHeader(rows[i], needsValue) {
				return nil, head[i].start, fmt.Errorf("the header %q leaves open which columns to take; call them user, item and rating", rows[i])
			}
		case isTitle && first == i && i+1 < len(rows):
			first++
		}
	}
	if value := layout.Places[2]; f.Implicit && value >= 0 {
		given := slices.IndexFunc(rows[first:], func(row []string) bool { return value < len(row) && row[value] != "" })
		if given >= 0 && !isNumber(rows[first+given][value]) {
			layout.Places[2] = -1
		}
	}
	if len(layout.Header) > 1 { // a field beyond it may be the rest of a decimal, or show that rows start with their number
		layout.MostFields = len(layout.Header)
	} else if first < len(head) {
		row, _ := fieldsOf(text[head[first].start:], layout.Separator)
		f.takeWidth(layout, row)
	}
	if first == 0 {
		return layout, head[0].start, nil
	}
	return layout, head[first-1].end, nil
}

// takeWidth holds the rows of an input with no header to its first. A value that is not needed may come and go.
func (f *Format) takeWidth(layout *Layout, first []string) {
	layout.MostFields = max(len(first), len(layout.Places))
	if len(first) < 2 {
		layout.MostFields = 0
	}
	for i := len(layout.Places); i < len(first) && f.Use != Predicting; i++ {
		if first[i] != "" {
			layout.LeastFields = i + 1
		}
	}
}

// isOneText reports whether only the first field is filled, and not with a number. A spreadsheet pads a title so.
func isOneText(fields []string) bool {
	return len(fields) > 0 && !isNumber(fields[0]) && strings.Join(fields[1:], "") == ""
}

// isRating reports whether a line is surely neither a title nor a header.
func isRating(fields []string) bool {
	return len(fields) > 1 && (isNumber(fields[0]) || len(fields) == 3 && isNumber(fields[1]) && isNumber(fields[2]))
}

// namedPlaces returns where a header has the user, the item and the value, or -1.
func namedPlaces(header []string) (places [3]int) {
	for role, names := range ratingNames {
		places[role] = -1
		for i := 0; i < len(names) && places[role] < 0; i++ {
			places[role] = slices.IndexFunc(header, names[i].MatchString)
		}
	}
	return places
}

// isRatingsHeader recognises a header by its names, or by words where the rows below have numbered
// ids. An implicit rating may be all words, so it takes more to pass one over.
func (f *Format) isRatingsHeader(fields []string, below [][]string) bool {
	if len(fields) < 2 || fields[1] == "" || slices.ContainsFunc(fields, isNumber) {
		return false
	}
	named := namedPlaces(fields)
	numbered := func(column int) bool {
		return len(below) > 0 && !slices.ContainsFunc(below, func(row []string) bool { return len(row) != len(fields) || !isNumber(row[column]) })
	}
	if f.Implicit {
		return min(named[0], named[1]) >= 0 || len(below) >= 5 && numbered(0) && numbered(1) ||
			slices.ContainsFunc(fields, func(name string) bool {
				return (namesAnID.MatchString(name) || namesAThing.MatchString(name)) && slices.Max(named[:]) >= 0
			})
	}
	return slices.Max(named[:]) >= 0 || numbered(0) || numbered(1)
}

// takeHeader gives what a header does not name the other columns, in order. It reports false if there
// is a choice among those.
func (l *Layout) takeHeader(fields []string, needsValue bool) bool {
	if l.Header = append([]string{}, fields...); len(fields) < 2 {
		return true
	}
	l.Places = namedPlaces(fields)
	var others []int
	for place, name := range fields {
		if !slices.Contains(l.Places[:], place) && name != "" && !namesATime.MatchString(name) {
			others = append(others, place)
		}
	}
	named, choices := l.Places, len(others)
	for role, place := range named {
		if place < 0 && len(others) > 0 {
			l.Places[role], others = others[0], others[1:]
		}
	}
	user, item := l.Places[0], l.Places[1]
	if min(user, item) < 0 {
		return false
	}
	usual := user == 0 && item == 1
	isID := func(role int) bool { return named[role] >= 0 || usual && namesAnID.MatchString(fields[role]) }
	sureOfIDs := isID(0) && isID(1) || named == [3]int{0, -1, 2}
	return sureOfIDs && (named[2] >= 0 || !needsValue) || choices <= 1 || usual && len(others) == 0
}

// guess says which columns of a header are taken for the user and the item, if it names neither.
func (l *Layout) guess() string {
	if named := namedPlaces(l.Header); len(l.Header) < 2 || max(named[0], named[1]) >= 0 {
		return ""
	}
	return fmt.Sprintf("took %q for the users, and %q for the items", l.Header[l.Places[0]], l.Header[l.Places[1]])
}

func (f *Format) parseRatings(chunk Chunk, rows *Rows) error {
	if len(chunk.Text) == 0 {
		return nil
	}
	layout := chunk.Layout
	user, item, place := layout.Places[0], layout.Places[1], layout.Places[2]
	allText := utf8.Valid(chunk.Text)
	return rows.eachRecord(chunk, func(fields [][]byte, _ []byte) (err error) {
		value := 1.0
		switch {
		case len(fields) <= max(user, item) || len(fields[user]) == 0 || len(fields[item]) == 0:
			return errors.New("a rating needs a user and an item, separated as on the first lines")
		case !allText && (!utf8.Valid(fields[user]) || !utf8.Valid(fields[item])):
			return notUTF8(slices.Concat(fields[user], []byte(" "), fields[item]))
		case len(fields) < layout.LeastFields || len(fields) > layout.MostFields && layout.MostFields > 0 && !isBlank(fields[layout.MostFields:]):
			return fmt.Errorf("the row has %d fields, and those above it %d; put a field in quotes if the separator is part of it", len(fields), layout.MostFields)
		case f.Use == Predicting:
		case place < 0 || len(fields) <= place || len(fields[place]) == 0:
			if !f.Implicit {
				return errors.New("the rating has no value; for clicks or purchases, train with --implicit")
			}
		default:
			if value, err = number(fields[place], layout.Separator); err != nil && len(rows.Values) == 0 && chunk.FirstLine == 1 {
				return fmt.Errorf("%w; if this line is a header, give --header", err)
			} else if err != nil {
				return err
			} else if f.Implicit && value != 0 {
				value = max(0, value/max(value, -value))
			}
		}
		rows.Keys, rows.Values = append(rows.Keys, rows.Names.Add(fields[user]), rows.Names.Add(fields[item])), append(rows.Values, single(value))
		return nil
	})
}

package records

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/urmia/urmia/job"
)

// A Type says what a column's cells mean.
type Type string

// The types.
const (
	Number   Type = "num"
	Category Type = "cat"
	// Both suits a few whole numbers, which may be magnitudes or codes.
	Both Type = "num+cat"
	Skip Type = "skip"
)

// A Column is one of a table's features.
type Column struct {
	Name job.Text `json:"name"`
	Type Type     `json:"type"`
	// Center is taken from each number, so that years and times are as easy to learn from as ages.
	Center float64 `json:"center,omitempty"`
	// AnyCase makes one category of Oslo and OSLO. It is not for ids, in which case can matter.
	AnyCase bool `json:"any_case,omitempty"`
}

// ParseColumns reads "name:type,name:type".
func ParseColumns(text string) (columns []Column, err error) {
	for item := range strings.SplitSeq(text, ",") {
		colon := strings.LastIndexByte(item, ':')
		column := Column{Name: job.Text(strings.TrimSpace(item[:max(colon, 0)])), Type: Type(strings.ToLower(strings.TrimSpace(item[colon+1:])))}
		if column.Name == "" || !slices.Contains([]Type{Number, Category, Both, Skip}, column.Type) {
			return nil, fmt.Errorf("%q is not a column's name, a colon, and num, cat, num+cat or skip", item)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// DescribeColumns writes what ParseColumns reads.
func DescribeColumns(columns []Column) string {
	items := make([]string, len(columns))
	for i, column := range columns {
		items[i] = fmt.Sprintf("%v:%s", column.Name, column.Type)
	}
	return strings.Join(items, ",")
}

func columnNamed(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(string(c.Name), name) })
}

const (
	// The sample is well within a chunk, so it is the same however a table is saved.
	sampleRows, sampleBytes = 1000, chunkSize / 2
	// fewCodes is the most distinct whole numbers that are taken as categories too.
	fewCodes = 32
)

var (
	namesAnID = regexp.MustCompile(`(?i:(^|[^a-z])(id|uid|uuid|key|code|zip|zipcode|postcode|sku|isbn|ip)$|^id[^a-z]|(user|item|ad|site|app|campaign|product|customer|session|order|device|store|account|category|event|movie)id$)|[a-z]I[dD]$`)
	// dressedNumber is refused with its place, which is better than a price taken for a category.
	dressedNumber = regexp.MustCompile(`^[-+(]?[$€£]? ?\d{1,3}(\d*|([,' \x{a0}]\d{3})*|(\.\d{3}){0,2})([.,]\d+)? ?[%$€£)]?$`)

	errSampled = errors.New("enough rows")
)

// Infer gives a table's format the columns of a chunk that it lacks, with the types that were
// chosen, or else those that the first rows suggest.
func (f *Format) Infer(chunk Chunk, chosen []Column) error {
	header := chunk.Layout.Header
	cells, rows, size := make([][]string, len(header)), 0, 0
	err := new(Rows).eachRecord(chunk, func(fields [][]byte, _ []byte) error {
		for i, cell := range fields[:min(len(fields), len(header))] {
			if size += 2 + len(cell); !IsMissing(cell) {
				cells[i] = append(cells[i], string(cell))
			}
		}
		if rows++; rows == sampleRows || size > sampleBytes {
			return errSampled
		}
		return nil
	})
	if err != nil && !errors.Is(err, errSampled) {
		return err
	}
	known := f.Columns
	f.Columns = slices.Clone(known)
	for i, name := range header {
		if name == "" || strings.EqualFold(name, f.Label) || columnNamed(known, name) >= 0 {
			continue
		}
		column := inferColumn(name, cells[i], chunk.Layout.Separator)
		if at := columnNamed(chosen, name); at >= 0 {
			column.Type = chosen[at].Type
		}
		if column.Type == Category || column.Type == Skip {
			column.Center = 0
		}
		column.AnyCase = column.Type == Category && !namesAnID.MatchString(name)
		f.Columns = append(f.Columns, column)
	}
	for _, choice := range chosen {
		switch at := columnNamed(f.Columns, string(choice.Name)); {
		case at >= 0:
			f.Columns[at].Type = choice.Type
		case choice.Type == Skip && !strings.EqualFold(string(choice.Name), f.Label): // a later input may have it
			f.Columns = append(f.Columns, choice)
		default:
			return fmt.Errorf("--columns: %v has no feature column %q", job.Text(chunk.Input), string(choice.Name))
		}
	}
	return nil
}

func inferColumn(name string, cells []string, separator byte) Column {
	column, numeric, whole := Column{Name: job.Text(name), Type: Number}, 0, true
	var values []float64
	for _, cell := range cells {
		if value, err := number([]byte(cell), separator); err == nil {
			values, whole = append(values, value), whole && value == math.Trunc(value)
		}
		if isNumber(cell) || dressedNumber.MatchString(cell) {
			numeric++
		}
	}
	if slices.Sort(values); len(values) > 0 {
		column.Center = values[len(values)/2]
	}
	switch distinct := len(slices.Compact(values)); {
	// A few words among numbers are more likely mistakes than categories.
	case 2*numeric <= len(cells), namesAnID.MatchString(name):
		column.Type = Category
	case whole && distinct > 2 && distinct <= min(fewCodes, len(cells)/10):
		column.Type = Both
	}
	return column
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

func jsonFlag(into *bool) cli.Flag { return toggle("json", "print one JSON object on each line", into) }

func printJSON[T any](w io.Writer, values ...T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return nil
}

// A table prints aligned columns, once it has all rows.
type table struct{ text strings.Builder }

func newTable(heading string) *table {
	t := new(table)
	if heading != "" {
		t.row(strings.ReplaceAll(heading, " ", "\t"))
	}
	return t
}

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprint(cell)
	}
	t.text.WriteString(strings.Join(texts, "\t") + "\n")
}

func (t *table) rowf(format string, args ...any) { t.row(fmt.Sprintf(format, args...)) }

func (t *table) print() error {
	var aligned, trimmed strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, t.text.String()) // neither can fail in memory
	_ = columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := fmt.Print(trimmed.String())
	return err
}

func printListing[T any](items []T, asJSON bool, heading string, cells func(T) []any) error {
	if asJSON {
		return printJSON(os.Stdout, items...)
	}
	t := newTable(heading)
	for _, item := range items {
		t.row(cells(item)...)
	}
	return t.print()
}

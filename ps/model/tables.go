package model

import (
	"fmt"
	"io"
	"slices"

	"github.com/urmia/urmia/ps"
)

// arraysOf gives a table the array of its name, with a last dimension for its width unless that is 1
// and it has a shape. One without a shape also has NAME.keys.
func arraysOf(table *ps.Saved) []array {
	if len(table.Shape) == 0 {
		return []array{of(table.Name+".keys", &table.Keys), of(table.Name, &table.Values, table.Width)}
	}
	row := slices.Clone(table.Shape[1:])
	if table.Width > 1 {
		row = append(row, table.Width)
	}
	return []array{of(table.Name, &table.Values, row...)}
}

// WriteTables writes a program's tables as a .npz file.
func WriteTables(w io.Writer, tables []ps.Saved) error {
	meta := Meta{Learner: Program}
	var arrays []array
	for _, table := range tables {
		meta.Tables, arrays = append(meta.Tables, table.Table), append(arrays, arraysOf(&table)...)
	}
	return write(w, meta, arrays)
}

// ReadTables reads what WriteTables wrote.
func ReadTables(data []byte) (tables []ps.Saved, err error) {
	file, meta, err := open(data)
	if err != nil {
		return nil, err
	} else if meta.Learner != Program {
		return nil, fmt.Errorf("the model is that of @%s, and has no tables", meta.Learner)
	}
	for _, table := range meta.Tables {
		saved := ps.Saved{Table: table}
		if err := file.read(arraysOf(&saved)...); err != nil {
			return nil, err
		} else if len(saved.Values) != (int(table.Size())+len(saved.Keys))*table.Width {
			return nil, errDamaged
		}
		tables = append(tables, saved)
	}
	return tables, nil
}

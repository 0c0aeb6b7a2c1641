package records

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/disk"
)

func TestCut_LongRecordAllocation(t *testing.T) {
	text := "a 1:1 #" + strings.Repeat("x", 40<<20)
	inputs := func(visit func(string, func(io.Writer) error) error) error {
		return visit("rows", func(w io.Writer) error { return disk.Copy(w, strings.NewReader(text)) })
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	size := 0
	check.OK(t, (&Format{Kind: Sparse}).Cut(inputs, func(chunk Chunk) ([]byte, error) {
		size += len(chunk.Text)
		return nil, nil
	}))
	runtime.ReadMemStats(&after)
	check.Equal(t, size, len(text)+len("\n"))
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 3*uint64(len(text)) {
		t.Fatalf("a record of %d bytes allocated %d bytes", len(text), allocated)
	}
}

package builtin

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/internal/runs"
	"github.com/urmia/urmia/job"
)

// reduce returns the result of a built-in reducer. Each input has its own collector, and the result is
// merged in several ranges.
func reduce(t *testing.T, command string, memory int64, inputs ...string) string {
	shuffle := check.Must(ParseShuffle(job.Phase{Reduce: job.Text(command)}))
	space := runs.Space{Memory: memory, Dir: t.TempDir()}
	file := check.Must(disk.NewScratch(space.Dir))
	defer file.Close()
	var sorted []*runs.Run
	for _, input := range inputs {
		collector := shuffle.NewCollector(file, space)
		cutter := lines.Cutter{Sink: collector.Add}
		check.OK(t, cutter.Cut(func(w io.Writer) error { return disk.Copy(w, strings.NewReader(input)) }))
		sorted = append(sorted, check.Must(collector.Runs())...)
		collector.Close()
	}
	ranges := shuffle.Ranges
	if ranges == nil {
		ranges = runs.Divide(runs.Samples(sorted, 100), 100)
	}
	var result strings.Builder
	for _, within := range ranges {
		check.OK(t, shuffle.Finish(&result, func(w io.Writer) error {
			return runs.Merge(t.Context(), w, sorted, nil, within, space)
		}))
	}
	return result.String()
}

func TestReducers_LongLines(t *testing.T) {
	long := "m\x00" + strings.Repeat("m", runs.LongLine)
	inputs := []string{
		fmt.Sprintf("z\t1\n%[1]sb\t2\n%[1]sa\t3\n", long),
		fmt.Sprintf("%sa\t3\na\t4\n", long),
	}
	for command, expected := range map[string]string{
		"@count": "a\t4\t1\nLONGa\t3\t2\nLONGb\t2\t1\nz\t1\t1\n",
		"@sum":   "a\t4\nLONGa\t6\nLONGb\t2\nz\t1\n",
		"@sort":  "a\t4\nLONGa\t3\nLONGa\t3\nLONGb\t2\nz\t1\n",
		"@top 2": "a\t4\nLONGa\t3\n",
	} {
		// The memory has room for two long lines, so the merge needs a second pass.
		actual := strings.ReplaceAll(reduce(t, command, 5*runs.LongLine, inputs...), long, "LONG")
		check.Equal(t, actual[:min(len(actual), 100)], expected)
	}
}

func TestOutput_EscapeAtChunkBoundary(t *testing.T) {
	for _, unit := range []string{"\x00", "\x01", "\x00\x01a"} {
		for offset := range 5 {
			key := []byte(strings.Repeat("a", offset) + strings.Repeat(unit, chunkSize))
			var written bytes.Buffer
			out := output{w: &written}
			out.flush(out.appendUnescaped(nil, appendEscaped(nil, key)))
			check.Equal(t, bytes.Equal(written.Bytes(), key), true)
		}
	}
}

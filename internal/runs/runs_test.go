package runs

import (
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/offheap"
)

// drawLines draws many lines with long common prefixes, repeats, and bytes on both sides of the newline.
func drawLines(t *rapid.T) []string {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	alphabet := rapid.SampledFrom([]string{"a", "\x00\x01", "\x00\t\vab\xff", "0123456789"}).Draw(t, "alphabet")
	prefix, longest := strings.Repeat("p", rapid.SampledFrom([]int{0, 5, 20, 300}).Draw(t, "prefix")), rapid.IntRange(1, 40).Draw(t, "longest")
	lines := make([]string, rapid.SampledFrom([]int{0, 1, 30, 500, 3000}).Draw(t, "lines"))
	for i := range lines {
		line := []byte(prefix)
		for range random.IntN(longest) {
			line = append(line, alphabet[random.IntN(len(alphabet))])
		}
		lines[i] = string(line)
	}
	return lines
}

func sortedText(lines []string) string {
	return strings.Join(append(slices.Sorted(slices.Values(lines)), ""), "\n")
}

func sortInto(t check.T, file *disk.Scratch, space Space, lines []string) []*Run {
	sorter := NewSorter(file, space)
	defer sorter.Close()
	for _, line := range lines {
		check.OK(t, sorter.Add([]byte(line)))
	}
	check.OK(t, sorter.Flush())
	return sorter.Runs
}

func TestRangesInAnyMemoryAddUpToTheSortedLines(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		file, lines := check.Must(disk.NewScratch(dir)), drawLines(t)
		defer file.Close()
		space := Space{rapid.SampledFrom([]int64{300, 4000, 50_000, 1 << 24}).Draw(t, "memory"), dir}
		here, there := sortInto(t, file, space, lines[:len(lines)/2]), sortInto(t, file, space, lines[len(lines)/2:])
		all, count := slices.Concat(here, there), rapid.IntRange(1, 9).Draw(t, "ranges")

		var merged, parallel strings.Builder
		for _, within := range Divide(Samples(all, 100), count) {
			var sent strings.Builder
			check.OK(t, Merge(ctx, &sent, there, nil, within, space))
			stream := Stream(iotest.HalfReader(strings.NewReader(sent.String())), space, new(offheap.Buffer))
			check.OK(t, Merge(ctx, &merged, here, []Feed{stream}, within, space))
		}
		check.Equal(t, merged.String(), sortedText(lines))
		space.Memory = max(space.Memory, 50_000)
		check.OK(t, InOrder(ctx, &parallel, all, count, space, func(ctx context.Context, w io.Writer, within Range) error {
			return Merge(ctx, w, all, nil, within, space)
		}))
		check.Equal(t, parallel.String(), sortedText(lines))
	})
}

func TestALargeRunIsSortedAndItsDamageIsNoticed(t *testing.T) {
	space, random := Space{1 << 26, t.TempDir()}, rand.New(rand.NewPCG(1, 0))
	file, lines := check.Must(disk.NewScratch(space.Dir)), make([]string, 100_000)
	defer file.Close()
	for i := range lines {
		lines[i] = strconv.Itoa(random.IntN(1 << 30))
	}
	runs := sortInto(t, file, space, lines)
	var merged strings.Builder
	check.OK(t, Merge(t.Context(), &merged, runs, nil, Range{}, space))
	check.Equal(t, merged.String() == sortedText(lines), true)

	check.Must(file.File.WriteAt([]byte("x"), 500_000))
	check.Is(t, Merge(t.Context(), io.Discard, runs, nil, Range{}, space), ErrDamaged)
}

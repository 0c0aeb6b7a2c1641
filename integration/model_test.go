package integration

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/runner"
)

// A trial is a job on random bytes, with the result that a plain model in memory gives.
type trial struct {
	phases []job.Phase
	files  []string
	want   string
}

func drawTrial(t *rapid.T) (tr trial) {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	reducer := rapid.SampledFrom([]string{"@count", "@sum", "@sort", "@uniq", "@top 7", "@bottom 300", "cat"}).Draw(t, "reducer")
	numeric := slices.Contains([]string{"@sum", "@top 7", "@bottom 300"}, reducer)
	alphabet := rapid.SampledFrom([]string{"ab", "\x00\x01\x02\t", "abcdefgh \t\xff\x00"}).Draw(t, "alphabet")
	longest, perFile := rapid.IntRange(1, 30).Draw(t, "longest"), rapid.SampledFrom([]int{1, 20, 1500}).Draw(t, "lines")
	var all []string
	total := 0
	for range rapid.IntRange(1, 4).Draw(t, "files") {
		var file []string
		for range random.IntN(perFile + 1) {
			line := make([]byte, random.IntN(longest))
			for i := range line {
				line[i] = alphabet[random.IntN(len(alphabet))]
			}
			if numeric {
				format := []string{"\t%d", "\t%d.50", "\t%de-05", "\t%d000000000000000000001", "\t%dE3"}[random.IntN(5)]
				line = fmt.Appendf(line, format, random.IntN(41)-20)
			}
			file = append(file, string(line))
		}
		text := strings.Join(append(file, ""), "\n")
		if len(file) > 0 && file[len(file)-1] != "" && random.IntN(2) == 0 {
			text = text[:len(text)-1]
		}
		all, tr.files, total = append(all, file...), append(tr.files, text), total+len(text)
	}

	switch mapper := job.Text(rapid.SampledFrom([]string{"", "cat", "@words", "@field 0"}).Draw(t, "map")); {
	case mapper == "" || numeric && mapper == "@words":
	case mapper == "@words":
		all = strings.FieldsFunc(strings.Join(all, " "), func(r rune) bool { return r == ' ' || r == '\t' })
		fallthrough
	default:
		tr.phases = []job.Phase{{Map: mapper, Split: job.Size(rapid.IntRange(1+total/12, 1+total).Draw(t, "split"))}}
	}
	reduce := job.Phase{Reduce: job.Text(reducer), Reducers: rapid.IntRange(0, 6).Draw(t, "reducers")}
	if reducer == "cat" {
		reduce.Key, reduce.Combine = rapid.IntRange(1, 2).Draw(t, "key"), rapid.SampledFrom([]job.Text{"", "tac"}).Draw(t, "combine")
	}
	tr.phases, tr.want = append(tr.phases, reduce), strings.Join(append(reduceInMemory(reduce, all), ""), "\n")
	return tr
}

func reduceInMemory(phase job.Phase, lines []string) []string {
	slices.Sort(lines)
	lastField := func(line string) (string, *big.Rat) {
		tab := strings.LastIndexByte(line, '\t')
		number, _ := new(big.Rat).SetString(line[tab+1:])
		return line[:tab], number
	}
	totals := func(of func(string) (string, *big.Rat)) (result []string) {
		sums := map[string]*big.Rat{}
		for _, line := range lines {
			key, number := of(line)
			sums[key] = number.Add(number, cmp.Or(sums[key], new(big.Rat)))
		}
		for _, key := range slices.Sorted(maps.Keys(sums)) {
			digits, _ := sums[key].FloatPrec()
			result = append(result, key+"\t"+sums[key].FloatString(digits))
		}
		return result
	}
	best := func(count, direction int) []string {
		numbers := map[string]*big.Rat{}
		for _, line := range lines {
			_, numbers[line] = lastField(line)
		}
		slices.SortStableFunc(lines, func(a, b string) int { return direction * numbers[a].Cmp(numbers[b]) })
		return lines[:min(len(lines), count)]
	}
	switch phase.Reduce {
	case "@count":
		return totals(func(line string) (string, *big.Rat) { return line, big.NewRat(1, 1) })
	case "@sum":
		return totals(lastField)
	case "@uniq":
		return slices.Compact(lines)
	case "@top 7":
		return best(7, -1)
	case "@bottom 300":
		return best(300, 1)
	case "cat":
		key := func(line string) string {
			fields := strings.Split(line, "\t")
			return strings.Join(fields[:min(len(fields), phase.Key)], "\t")
		}
		reducer := func(line string) uint64 { return xxhash.Sum64String(key(line)) % uint64(max(phase.Reducers, 1)) }
		slices.SortStableFunc(lines, func(a, b string) int { return cmp.Or(cmp.Compare(reducer(a), reducer(b)), cmp.Compare(key(a), key(b))) })
	}
	return lines
}

// write puts the trial's files in a new directory.
func (tr trial) write(t *rapid.T, parent string) string {
	dir := check.Must(os.MkdirTemp(parent, ""))
	for i, file := range tr.files {
		check.OK(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(file), 0o644))
	}
	return dir
}

func TestRunAgreesWithAModelInAnyMemory(t *testing.T) {
	t.Parallel()
	ctx, parent := t.Context(), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		tr := drawTrial(t)
		var got bytes.Buffer
		status, err := runner.Run(ctx, job.Request{Definition: job.Definition{Phases: tr.phases}, Inputs: job.Texts(tr.write(t, parent))}, runner.Local{
			Output: &got, Slots: rapid.IntRange(1, 3).Draw(t, "slots"), Memory: rapid.SampledFrom([]job.Size{0, 10_000, 200_000}).Draw(t, "memory"),
		})
		check.OK(t, cmp.Or(err, status.Err()))
		check.Equal(t, got.String(), tr.want)
	})
}

func TestClustersAgreeWithAModel(t *testing.T) {
	t.Parallel()
	ctx, parent := t.Context(), t.TempDir()
	clusters := []*cluster{
		startClusterAt(t, "", 1, "--memory", "100kB"), startClusterAt(t, zooKeeper.Addr, 2), startClusterAt(t, zooKeeper.Addr, 4, "--memory", "20kB"),
	}
	rapid.Check(t, func(t *rapid.T) {
		tr, api := drawTrial(t), clusters[rapid.IntRange(0, len(clusters)-1).Draw(t, "cluster")].api
		dir := tr.write(t, parent)
		check.Must(api.PutFiles(ctx, []string{dir}, filepath.Base(dir), 0))
		receipt, err := api.Submit(ctx, job.Request{Definition: job.Definition{Phases: tr.phases}, Inputs: job.Texts(filepath.Base(dir))})
		check.OK(t, err)
		var got bytes.Buffer
		check.OK(t, api.Result(ctx, check.Must(api.Wait(ctx, receipt.ID, nil)), &got))
		check.Equal(t, got.String(), tr.want)
	})
}

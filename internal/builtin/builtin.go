// Package builtin has the phases that need no process, and the keyed shuffle, which is their kin.
//
// Each reducer here is a way to write a line so that plain byte order is the order that it needs,
// and a way to read it back. A [Collector] does the first where the map ran, and all the work that
// can be done there; package runs sorts and merges; [Shuffle.Finish] does the second.
//
//	@sort                 LINE
//	@count, @sum, @uniq   KEY \0 NUMBER, one for each key in a table
//	@top, @bottom         RANK LINE, and only the best of them
//	--key                 REDUCER KEY \0 REST
//
// A key has \0 and \1 escaped, in a way that keeps its order.
package builtin

import (
	"fmt"
	"io"
	"strconv"

	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/internal/runs"
	"github.com/urmia/urmia/job"
)

// parseCall reads "@name" or "@name N". The forms say which names there are, with the least N
// of each that takes one, or noNumber.
func parseCall(text string, forms map[string]int, usage string) (name string, n int, err error) {
	words, err := command.Words(text)
	if err != nil {
		return "", 0, err
	}
	least, known := forms[words[0]]
	if known && least == noNumber && len(words) == 1 {
		return words[0], 0, nil
	}
	if n, err := strconv.Atoi(words[len(words)-1]); known && least != noNumber && len(words) == 2 && err == nil && n >= least {
		return words[0], n, nil
	}
	if known && least != noNumber && len(words) == 1 {
		usage = fmt.Sprintf("it takes a number, within the quotes: '%s 3'", words[0])
	} else if flag := phaseOf[words[0]]; !known && flag != "" {
		usage = "that built-in goes after " + flag
	}
	return "", 0, job.Errorf(job.Invalid, "%v: %s", job.Text(text), usage)
}

const noNumber = -1

var phaseOf = map[string]string{
	"@words": "-m", "@field": "-m", "@predict": "-m", "@logistic": "-t", "@pa": "-t", "@mf": "-t",
	"@count": "-r", "@sum": "-r", "@sort": "-r", "@uniq": "-r", "@top": "-r", "@bottom": "-r",
}

// A Map passes on other records than it is given.
type Map func(next lines.Sink) lines.Sink

// ParseMap reads the call of a built-in map.
func ParseMap(text string) (Map, error) {
	name, n, err := parseCall(text, map[string]int{"@words": noNumber, "@field": 0}, "the built-in maps are @words, @field N and @predict MODEL")
	if name == "@words" {
		return lines.Words, nil
	}
	return func(next lines.Sink) lines.Sink { return lines.Field(n, next) }, err
}

// A Shuffle is how a reducer's input gets to it sorted.
type Shuffle struct {
	// Ranges has one for each reducer. If it is nil, any ranges give the same result.
	Ranges []runs.Range
	// Parses says that lines are text to be understood, and not just bytes.
	Parses bool

	collect func(*Collector)
	finish  func(*output) finisher
}

// ParseShuffle returns the shuffle of a reduce phase that is [job.Phase.Sorted].
func ParseShuffle(phase job.Phase) (*Shuffle, error) {
	if !phase.BuiltIn() {
		return Keyed(phase.Key, phase.Reducers), nil
	}
	name, n, err := parseCall(phase.Command(),
		map[string]int{"@count": noNumber, "@sum": noNumber, "@sort": noNumber, "@uniq": noNumber, "@top": 1, "@bottom": 1},
		"the built-in reducers are @count, @sum, @sort, @uniq, @top N and @bottom N")
	switch name {
	case "@count", "@uniq":
		return counting(name == "@count"), nil
	case "@sum":
		return summing(), nil
	case "@top", "@bottom":
		return ranking(n, name == "@top"), nil
	}
	return &Shuffle{collect: func(c *Collector) { c.Add = eachLine(c.sorter.Add) }}, err
}

func eachLine(visit func(line []byte) error) lines.Sink {
	return func(b *lines.Batch) error {
		for _, span := range b.Records() {
			if err := visit(b.At(span)); err != nil {
				return err
			}
		}
		return nil
	}
}

// A Collector takes a reducer's input, in any order, on the node that wrote it.
type Collector struct {
	Add lines.Sink
	// Shares has the bytes for each reducer, if they have fixed ranges.
	Shares []int64

	space  runs.Space
	sorter *runs.Sorter
	table  *table
	record []byte
}

// NewCollector returns a collector that appends runs to file. The caller must close it.
func (s *Shuffle) NewCollector(file *disk.Scratch, space runs.Space) *Collector {
	c := &Collector{space: space, sorter: runs.NewSorter(file, space)}
	s.collect(c)
	return c
}

// Runs returns all that was added.
func (c *Collector) Runs() ([]*runs.Run, error) {
	if c.table != nil {
		if err := c.table.flush(); err != nil {
			return nil, err
		}
	}
	err := c.sorter.Flush()
	return c.sorter.Runs, err
}

// Close frees the collector's memory.
func (c *Collector) Close() {
	if c.sorter.Close(); c.table != nil {
		c.table.free()
	}
}

// A finisher appends to out what a sorted record comes to. It is given nil after the last.
type finisher func(out, record []byte) []byte

// Finish writes the result for the sorted records that merge writes.
func (s *Shuffle) Finish(w io.Writer, merge func(io.Writer) error) error {
	if s.finish == nil {
		return merge(w)
	}
	target := &output{w: w}
	finish := s.finish(target)
	var out []byte
	cutter := lines.Cutter{Sink: func(b *lines.Batch) error {
		for _, span := range b.Records() {
			out = finish(out, b.At(span))
		}
		if len(out) >= disk.BufferSize/2 {
			out = target.flush(out)
		}
		return target.err
	}}
	if err := cutter.Cut(merge); err != nil {
		return err
	}
	target.flush(finish(out, nil))
	return target.err
}

package runs

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/offheap"
)

// Merge writes the lines in a range of the runs, and those of other feeds, which must be in that
// range too, in order. Each write is whole lines.
func Merge(ctx context.Context, w io.Writer, runs []*Run, others []Feed, within Range, space Space) error {
	runs = slices.Clone(runs)
	if countRunsToPremerge(runs, space) > 0 {
		// There is no room for a block of each, so some are merged into longer ones first.
		file, err := disk.NewScratch(space.Dir)
		if err != nil {
			return err
		}
		defer file.Close()
		for n := countRunsToPremerge(runs, space); n > 0; n = countRunsToPremerge(runs, space) {
			longer := &Run{file: file}
			if err := Merge(ctx, &runWriter{Run: longer, blockSize: space.blockSize()}, runs[:n], nil, within, space); err != nil {
				return err
			}
			runs = append(runs[n:], longer)
		}
	}
	m := merger{shared: commonPrefix(within.From, within.To)}
	for _, run := range runs {
		buffer := new(offheap.Buffer)
		defer buffer.Free()
		m.cursors = append(m.cursors, cursor{feed: run.feed(within, buffer)})
	}
	for _, feed := range others {
		m.cursors = append(m.cursors, cursor{feed: feed})
	}
	if len(m.cursors) == 0 {
		return nil
	}
	return m.merge(ctx, w, 8*space.blockSize())
}

// countRunsToPremerge returns how many of the first runs to merge into one, or 0 if the largest blocks of all
// runs fit in half of the memory. Two runs are merged whatever they take.
func countRunsToPremerge(runs []*Run, space Space) (count int) {
	budget, blockSize := space.Memory/2, int64(space.blockSize())
	getCost := func(run *Run) int64 {
		if run.maxBlockSize < LongLine { // such lines are rarely at the front of many runs at once
			return blockSize
		}
		return run.maxBlockSize
	}
	var total, merged int64
	for _, run := range runs {
		total += getCost(run)
	}
	if total <= budget || len(runs) <= 2 {
		return 0
	}
	for ; count < len(runs); count++ {
		cost := getCost(runs[count])
		if count >= 2 && (merged+cost > budget || total-merged+blockSize <= budget) {
			break
		}
		merged += cost
	}
	return count
}

// A cursor is at a line of a feed.
type cursor struct {
	feed Feed
	// text starts with the line, whose newline is at end.
	text []byte
	end  int
}

// A merger is a tournament, in which each node keeps the loser of its match.
type merger struct {
	cursors []cursor
	losers  []player
	// shared is how many bytes all lines have in common.
	shared int
	err    error
}

type player struct{ key, cursor uint64 }

const exhausted = math.MaxUint64

// advance moves a cursor to its next line, and returns that line's key.
func (m *merger) advance(c *cursor) uint64 {
	if c.text = c.text[min(c.end+1, len(c.text)):]; len(c.text) == 0 {
		var err error
		if c.text, err = c.feed(); err != nil {
			m.err = err
		}
		if len(c.text) == 0 {
			return exhausted
		}
	}
	c.end = bytes.IndexByte(c.text, '\n')
	return keyOf(c.text[m.shared:c.end])
}

func (m *merger) beats(a, b player) bool {
	if a.key != b.key || byte(a.key) != goesOn {
		return a.key < b.key
	}
	x, y := &m.cursors[a.cursor], &m.cursors[b.cursor]
	return bytes.Compare(x.text[m.shared+keyBytes:x.end], y.text[m.shared+keyBytes:y.end]) < 0
}

// play plays the first matches below a node, and returns their winner.
func (m *merger) play(node int) player {
	if leaf := node - len(m.cursors); leaf >= 0 {
		return player{m.advance(&m.cursors[leaf]), uint64(leaf)}
	}
	a, b := m.play(2*node), m.play(2*node+1)
	if m.beats(b, a) {
		a, b = b, a
	}
	m.losers[node] = b
	return a
}

func (m *merger) merge(ctx context.Context, w io.Writer, writeSize int) error {
	m.losers = make([]player, len(m.cursors))
	var out []byte
	for winner := m.play(1); m.err == nil; {
		if len(out) >= writeSize || winner.key == exhausted {
			if _, err := w.Write(out); err != nil || winner.key == exhausted || ctx.Err() != nil {
				return cmp.Or(err, context.Cause(ctx))
			}
			out = out[:0]
		}
		c := &m.cursors[winner.cursor]
		if c.end < LongLine {
			out = append(out, c.text[:c.end+1]...)
		} else {
			if err := writeLongLine(w, out, c.text[:c.end+1]); err != nil {
				return err
			}
			out = out[:0]
		}
		winner.key = m.advance(c)
		for node := (int(winner.cursor) + len(m.losers)) / 2; node > 0; node /= 2 {
			// Who wins is a coin toss, so the swap is arithmetic and not a branch.
			loser := &m.losers[node]
			_, upset := bits.Sub64(loser.key, winner.key, 0)
			if loser.key == winner.key && m.beats(*loser, winner) {
				upset = 1
			}
			key, cursor := (loser.key^winner.key)&-upset, (loser.cursor^winner.cursor)&-upset
			*loser, winner = player{loser.key ^ key, loser.cursor ^ cursor}, player{winner.key ^ key, winner.cursor ^ cursor}
		}
	}
	return m.err
}

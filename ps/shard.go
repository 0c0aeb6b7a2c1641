package ps

import (
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"unsafe"

	"github.com/urmia/urmia/internal/offheap"
)

const (
	// scanPage is how many values one reply to a scan carries.
	scanPage = 1 << 18
	// groupSize keys are looked up together, so that their cache misses overlap.
	groupSize = 128
	// In a hash table each row comes after its key, in two cells.
	keyCells = 2
)

// A shard is one server's rows of a table.
type shard struct {
	Table
	mu sync.RWMutex
	// cells has the rows, stride apart, and state what the rule keeps for them, in the same order.
	cells, state       []float32
	stride, stateWidth int

	// A flat table has the keys from first on.
	flat        bool
	first, rows uint64
	// rounds has the pushes that the rule Mean has yet to average.
	rounds map[uint32]*tally
	spare  *tally

	// A hash table has rows slots, a power of two. Key 0 marks a free one, and has its row after the last.
	used    uint64
	hasZero bool
	mix     uint64
}

type tally struct{ sums, counts []float32 }

func newShard(table Table, server, servers int) *shard {
	s := &shard{Table: table, stride: table.Width, stateWidth: stateWidth[table.Rule], flat: table.Size() > 0, rounds: map[uint32]*tally{}}
	if p := table.partition(servers); s.flat {
		s.first = min(uint64(server)*p.span, p.size)
		s.allocate(min(p.span, p.size-s.first))
	} else {
		s.stride, s.mix = (keyCells+table.Width+1)&^1, rand.Uint64()|1
		s.allocate(4)
	}
	return s
}

func (s *shard) allocate(rows uint64) {
	if s.rows = rows; !s.flat {
		rows++
	}
	s.cells, s.state = offheap.Make[float32](int(rows)*s.stride), offheap.Make[float32](int(rows)*s.Width*s.stateWidth)
}

// free leaves a shard that refuses every key.
func (s *shard) free() {
	s.mu.Lock()
	defer s.mu.Unlock()
	offheap.Free(s.cells)
	offheap.Free(s.state)
	s.cells, s.state, s.flat, s.rows, s.rounds, s.spare = nil, nil, true, 0, map[uint32]*tally{}, nil
}

func (s *shard) keyAt(slot uint64) *uint64 {
	return (*uint64)(unsafe.Pointer(&s.cells[int(slot)*s.stride]))
}

func (s *shard) home(key uint64) uint64 {
	return (key ^ key>>32) * s.mix >> ((bits.LeadingZeros64(s.rows) + 1) & 63)
}

// slotOf returns a key's slot, or the free one where it would go.
func (s *shard) slotOf(key uint64) uint64 {
	if key == 0 {
		return s.rows
	}
	slot := s.home(key)
	for found := *s.keyAt(slot); found != key && found != 0; found = *s.keyAt(slot) {
		slot = (slot + 1) & (s.rows - 1)
	}
	return slot
}

// values returns the cells from the first row's first value on.
func (s *shard) values() []float32 {
	if s.flat {
		return s.cells
	}
	return s.cells[keyCells:]
}

func (s *shard) stateOf(row uint64) []float32 { return s.state[int(row)*s.Width*s.stateWidth:] }

func (s *shard) grow() {
	old := &shard{Table: s.Table, cells: s.cells, state: s.state, stride: s.stride, stateWidth: s.stateWidth, rows: s.rows}
	defer old.free()
	s.allocate(2 * s.rows)
	for from := range old.rows + 1 {
		if key := *old.keyAt(from); key != 0 || from == old.rows {
			to := s.slotOf(key)
			copy(s.cells[int(to)*s.stride:], old.cells[int(from)*s.stride:][:s.stride])
			copy(s.stateOf(to), old.stateOf(from)[:s.Width*s.stateWidth])
		}
	}
}

// locate finds the rows of up to groupSize keys, and starts to bring them into the cache. A key that
// a hash table lacks is added, or else gets a free row, which is all zeros.
func (s *shard) locate(keys, rows []uint64, adding bool) error {
	if s.flat {
		for i, key := range keys {
			if rows[i] = key - s.first; rows[i] >= s.rows {
				return s.noKey(key)
			}
		}
		touch(s.cells, rows, s.stride)
		return nil
	}
	for adding && 4*(s.used+uint64(len(keys))) > 3*s.rows {
		s.grow()
	}
	for i, key := range keys {
		rows[i] = s.home(key)
	}
	touch(s.cells, rows, s.stride)
	for i, key := range keys {
		if *s.keyAt(rows[i]) == key && key != 0 {
			continue
		}
		if rows[i] = s.slotOf(key); adding && *s.keyAt(rows[i]) == 0 {
			*s.keyAt(rows[i]), s.hasZero, s.used = key, s.hasZero || key == 0, s.used+min(key, 1)
		}
	}
	return nil
}

// touch has no branch, so the processor waits for many rows at once.
//
//go:noinline
func touch(cells []float32, rows []uint64, stride int) (sum uint32) { //nolint:unparam // the sum keeps the loads
	words := offheap.View[uint32](cells)
	for _, row := range rows {
		sum += words[int(row)*stride] + words[int(row)*stride+stride-1]
	}
	return sum
}

func (s *shard) noKey(key uint64) error {
	return fmt.Errorf("table %s has %d keys, and %d is not one of them", s.Name, s.Size(), key)
}

// each visits the rows that a message names, a group at a time. Each is followed by count-1 others,
// which is more than none only if the keys are runs.
func (s *shard) each(m *message, adding bool, visit func(rows []uint64, count int) error) (err error) {
	var group [groupSize]uint64
	for keys := m.keys; len(keys) > 0 && err == nil; {
		if m.Flags&asRuns == 0 {
			rows := group[:min(len(keys), groupSize)]
			if err = s.locate(keys[:len(rows)], rows, adding); err == nil {
				err = visit(rows, 1)
			}
			keys = keys[len(rows):]
		} else if group[0] = keys[0] - s.first; len(keys) < 2 || !s.flat || group[0] > s.rows || keys[1] > s.rows-group[0] {
			return s.noKey(max(keys[0], s.Size()))
		} else {
			err, keys = visit(group[:1], int(keys[1])), keys[2:]
		}
	}
	return err
}

func (s *shard) pull(m *message, into []float32) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.each(m, false, func(rows []uint64, count int) error {
		cells, stride, size, to := s.values(), s.stride, count*s.Width, into
		if into = into[len(rows)*size:]; size == 1 {
			for i, row := range rows {
				to[i] = cells[int(row)*stride]
			}
			return nil
		}
		for i, row := range rows {
			copy(to[i*size:], cells[int(row)*stride:][:size])
		}
		return nil
	})
}

func (s *shard) push(m *message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest, sets, averages := m.values, m.Flags&overwrite != 0, s.Rule == Mean
	return s.each(m, true, func(rows []uint64, count int) error {
		cells, stride, size, from := s.values(), s.stride, count*s.Width, rest
		if rest = rest[len(rows)*size:]; size == 1 && s.Rule == Sum && !sets {
			for i, row := range rows {
				cells[int(row)*stride] += from[i]
			}
			return nil
		}
		for i, row := range rows {
			switch values, pushed := cells[int(row)*stride:][:size], from[i*size:][:size]; {
			case m.Flags&ifNew != 0 && slices.ContainsFunc(values, func(value float32) bool { return value != 0 }):
			case sets:
				copy(values, pushed)
			case averages:
				s.tallyOf(m.Round).add(int(row)*s.Width, pushed)
			case !s.apply(values, s.stateOf(row), pushed):
				return fmt.Errorf("table %s: key %d was written twice", s.Name, s.twiceWritten(row))
			}
		}
		return nil
	})
}

func (s *shard) twiceWritten(from uint64) uint64 {
	if !s.flat {
		return *s.keyAt(from)
	}
	return s.first + from + uint64(slices.Index(s.stateOf(from), 2)/s.Width)
}

func (s *shard) tallyOf(round uint32) *tally {
	if s.rounds[round] == nil {
		if s.rounds[round], s.spare = s.spare, nil; s.rounds[round] == nil {
			s.rounds[round] = &tally{make([]float32, len(s.cells)), make([]float32, len(s.cells))}
		}
	}
	return s.rounds[round]
}

func (t *tally) add(at int, pushed []float32) {
	add(t.sums[at:], pushed)
	for i := range pushed {
		t.counts[at+i]++
	}
}

// average ends the rounds before one, and returns the most pushes that any value had.
func (s *shard) average(before uint32) (most int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, round := range slices.Sorted(maps.Keys(s.rounds)) {
		if t := s.rounds[round]; round < before {
			for i, count := range t.counts {
				if count > 0 {
					s.cells[i], t.sums[i], t.counts[i], most = t.sums[i]/count, 0, 0, max(most, int(count))
				}
			}
			delete(s.rounds, round)
			s.spare = t
		}
	}
	return most
}

// scan copies a page of rows, and returns the position of the next, or 0 after the last.
func (s *shard) scan(from uint64, reply *message) (next uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	end := s.rows
	if s.hasZero && !s.flat {
		end++
	}
	for row := from; row < end; row++ {
		key := s.first + row
		if len(reply.values) >= scanPage {
			return row
		} else if !s.flat {
			if key = *s.keyAt(row); key == 0 && row < s.rows {
				continue
			}
		}
		reply.keys, reply.values = append(reply.keys, key), append(reply.values, s.values()[int(row)*s.stride:][:s.Width]...)
	}
	return 0
}

// load stores this server's part of a saved table.
func (s *shard) load(saved Saved, server, servers int) error {
	m := &message{header: header{Flags: overwrite}}
	if s.flat {
		m.Flags, m.keys, m.values = overwrite|asRuns, []uint64{s.first, s.rows}, saved.Values[int(s.first)*s.Width:]
	}
	for i, key := range saved.Keys {
		if s.partition(servers).owner(key) == server {
			m.keys, m.values = append(m.keys, key), append(m.values, saved.Values[i*s.Width:][:s.Width]...)
		}
	}
	return s.push(m)
}

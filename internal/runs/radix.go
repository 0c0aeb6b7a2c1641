package runs

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// An entry is a line in a text, with enough of it for most comparisons.
type entry struct {
	key           uint64
	start, length uint32
}

const (
	entrySize = 16
	keySize   = 8
	// A key has keyBytes of a line, then how many it had left, up to goesOn.
	keyBytes = keySize - 1
	goesOn   = keySize
	// fewEntries are sorted by insertion.
	fewEntries = 24
	fetchAhead = 32
)

func (e entry) line(text []byte) []byte { return text[e.start:][:e.length] }

// keyOf returns a number that orders lines as their first bytes do.
func keyOf(line []byte) uint64 {
	if len(line) >= keySize {
		return binary.BigEndian.Uint64(line)&^0xff | goesOn
	}
	key := uint64(len(line))
	for i, c := range line {
		key |= uint64(c) << (56 - 8*i)
	}
	return key
}

// fetch touches lines, so that the processor waits for all of them at once and not for each in turn.
//
//go:noinline
func fetch(text []byte, entries []entry) (sum byte) {
	for _, e := range entries {
		sum += text[e.start] + text[e.start+e.length/2] + text[e.start+e.length]
	}
	return sum
}

// sortEntries is a radix sort, from the highest bit in which keys differ. The lines agree in their
// first depth bytes, and the keys are of what follows.
func sortEntries(text []byte, entries, spare []entry, depth int) {
	if len(entries) <= fewEntries {
		insertionSort(text, entries, depth)
		return
	}
	var differing uint64
	for _, e := range entries {
		differing |= e.key ^ entries[0].key
	}
	if differing == 0 {
		if byte(entries[0].key) == goesOn {
			sortEntries(text, entries, spare, rekey(text, entries, depth+keyBytes))
		}
		return
	}
	var small [1 << 8]uint32
	ends := small[:]
	if len(entries) > 1<<16 {
		ends = make([]uint32, 1<<15) // text uses few of the values that its bits could have
	}
	shift, mask := max(0, bits.Len64(differing)-bits.Len(uint(len(ends)-1)))&63, uint64(len(ends)-1)
	for _, e := range entries {
		ends[e.key>>shift&mask]++
	}
	start := uint32(0)
	for digit, count := range ends {
		ends[digit], start = start, start+count
	}
	for _, e := range entries {
		end := &ends[e.key>>shift&mask]
		spare[*end] = e
		*end++
	}
	copy(entries, spare)
	start = 0
	for _, end := range ends {
		if end > start+1 {
			sortEntries(text, entries[start:end], spare[:end-start], depth)
		}
		start = end
	}
}

// rekey gives entries keys from where their lines first differ, and returns that place.
func rekey(text []byte, entries []entry, depth int) int {
	shared := entries[0].line(text)[depth:]
	for _, e := range entries {
		rest := e.line(text)[depth:]
		if !bytes.HasPrefix(rest, shared) {
			if shared = shared[:commonPrefix(shared, rest)]; len(shared) == 0 {
				break
			}
		}
	}
	depth += len(shared)
	for i, e := range entries {
		entries[i].key = keyOf(e.line(text)[depth:])
	}
	return depth
}

func commonPrefix[T string | []byte](a, b T) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func insertionSort(text []byte, entries []entry, depth int) {
	for i := 1; i < len(entries); i++ {
		e, at := entries[i], i
		for ; at > 0; at-- {
			before := entries[at-1]
			if before.key < e.key || before.key == e.key && (byte(e.key) != goesOn || bytes.Compare(before.line(text)[depth:], e.line(text)[depth:]) <= 0) {
				break
			}
			entries[at] = before
		}
		entries[at] = e
	}
}

package records

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
)

const (
	// Keys below directKeys are looked up in an array.
	directKeys = 1 << 24
	// group keys are looked up together, so that their cache misses overlap.
	group = 64
)

// A Vocabulary numbers keys from 1, in the order in which it meets them, and keeps their names.
// Common keys come early, so what is kept by number is kind to the cache.
type Vocabulary struct {
	// Keys is by number. Number 0 is for a key that is not there.
	Keys []uint64

	direct []uint32
	slots  []slot // a power of two
	used   int
	// The hashed names are lines of text. nameAt has their starts, by number.
	text   []byte
	nameAt []int
}

type slot struct {
	key    uint64
	number uint32
}

// NewVocabulary returns one that is empty.
func NewVocabulary() *Vocabulary {
	return &Vocabulary{Keys: []uint64{NoName}, slots: make([]slot, 4*group), text: []byte{'\n'}}
}

func (v *Vocabulary) home(key uint64) int {
	return int((key ^ key>>32) * 0x9E3779B97F4A7C15 >> ((bits.LeadingZeros64(uint64(len(v.slots))) + 1) & 63))
}

func (v *Vocabulary) slotOf(key uint64) *slot {
	at := v.home(key)
	for v.slots[at].key != key && v.slots[at].key != 0 {
		at = (at + 1) & (len(v.slots) - 1)
	}
	return &v.slots[at]
}

// Find gives each key its number, or 0. Several goroutines may call it at once.
func (v *Vocabulary) Find(keys []uint64, numbers []uint32) {
	for ; len(keys) > 0; keys, numbers = keys[min(group, len(keys)):], numbers[min(group, len(keys)):] {
		some, direct, all := keys[:min(group, len(keys))], v.direct, uint64(0)
		for i, key := range some {
			if all |= key; key < uint64(len(direct)) {
				numbers[i] = direct[key]
			} else {
				numbers[i] = v.slots[v.home(key)].number // only a guess, which brings the slot in
			}
		}
		for i := 0; all >= uint64(len(direct)) && i < len(some); i++ {
			if some[i] >= uint64(len(direct)) {
				numbers[i] = v.slotOf(some[i]).number
			}
		}
	}
}

// Number is Find that adds the keys that are not there. names has theirs, and perhaps others between.
func (v *Vocabulary) Number(keys []uint64, numbers []uint32, names Names) {
	v.Find(keys, numbers)
	for i, number := range numbers[:len(keys)] {
		if number == 0 {
			numbers[i] = v.add(keys[i], &names)
		}
	}
}

func (v *Vocabulary) add(key uint64, names *Names) uint32 {
	var number *uint32
	if key < directKeys {
		if key >= uint64(len(v.direct)) {
			v.direct = append(offheap.OnHeap[uint32](1 << bits.Len64(key))[:0], v.direct...)[:1<<bits.Len64(key)]
		}
		number = &v.direct[key]
	} else {
		if 2*v.used >= len(v.slots) {
			v.grow()
		}
		s := v.slotOf(key)
		if number = &s.number; s.key == 0 {
			s.key, v.used = key, v.used+1
		}
	}
	if *number == 0 {
		if name := names.Take(key); name != nil {
			v.nameAt = append(append(v.nameAt, make([]int, len(v.Keys)-len(v.nameAt))...), len(v.text))
			v.text = append(append(doubled(v.text, len(name)+1), name...), '\n')
		}
		*number, v.Keys = uint32(len(v.Keys)), append(doubled(v.Keys, 1), key)
	}
	return *number
}

// doubled makes room with fewer copies than append does for long slices.
func doubled[T any](s []T, more int) []T {
	if len(s)+more <= cap(s) {
		return s
	}
	return append(offheap.OnHeap[T](2 * (len(s) + more))[:0], s...)
}

func (v *Vocabulary) grow() {
	old := v.slots
	v.slots = offheap.OnHeap[slot](2 * len(old))
	for _, s := range old {
		if s.key != 0 {
			*v.slotOf(s.key) = s
		}
	}
}

// AppendName appends the name of a number's key.
func (v *Vocabulary) AppendName(to []byte, number uint32) []byte {
	if key := v.Keys[number]; key < hashed {
		return appendName(to, key)
	} else if int(number) >= len(v.nameAt) {
		return to
	}
	name, _, _ := bytes.Cut(v.text[v.nameAt[number]:], newline)
	return append(to, name...)
}

// Names returns what another vocabulary needs to take over some of the keys.
func (v *Vocabulary) Names(first, count int) (names Names) {
	var name []byte
	for number := first; number < min(first+count, len(v.nameAt)); number++ {
		name = v.AppendName(name[:0], uint32(number))
		names.Keep(v.Keys[number], name)
	}
	return names
}

// Ascending returns the numbers in the order of their keys.
func (v *Vocabulary) Ascending() []uint32 {
	numbers, others := make([]uint32, 0, len(v.Keys)), make([]slot, 0, v.used)
	for _, number := range v.direct {
		if number != 0 {
			numbers = append(numbers, number)
		}
	}
	for _, s := range v.slots {
		if s.key != 0 {
			others = append(others, s)
		}
	}
	slices.SortFunc(others, func(a, b slot) int { return cmp.Compare(a.key, b.key) })
	for _, s := range others {
		numbers = append(numbers, s.number)
	}
	return numbers
}

// AppendLines appends the names of some numbers, each with a newline.
func (v *Vocabulary) AppendLines(to []byte, numbers []uint32) []byte {
	for _, number := range numbers {
		to = append(v.AppendName(to, number), '\n')
	}
	return to
}

// AddLines adds the names that AppendLines wrote, and returns how many there were.
func (v *Vocabulary) AddLines(text []byte) (count int) {
	var names Names
	for line := range bytes.Lines(text) {
		names = names[:0]
		key := names.Add(bytes.TrimSuffix(line, newline))
		own := names
		v.add(key, &own)
		count++
	}
	return count
}

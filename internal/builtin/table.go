package builtin

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/internal/offheap"
)

const (
	// groupSize keys are looked up together, so that their cache misses overlap.
	groupSize = 256
	// A key of up to maxShort bytes is in its entry, whose top byte is then the length plus 1.
	maxShort = 15
	// The entry of a longer key has its hash, then longKey and where it is in the arena.
	longKey = 0xff << 56
	// A cell of the index has an entry's number in its low bits, and some of its hash in the rest.
	numberMask = 1<<22 - 1
	// bytesPerKey allows for an entry, its cells, and a sum.
	bytesPerKey = 24 + 16 + 24
	maxArena    = 128 << 20
)

type entry struct{ low, high, count uint64 }

// A table numbers distinct keys, from 1. When it is full, it spills them all and starts again.
//
// Entries are in the order in which their keys came, so the frequent ones lie close together in the
// cache, and have the first cell that their hash leads to.
type table struct {
	spill func(key []byte, number int) error

	entries []entry
	index   []uint32
	arena   []byte // long keys, each after its length
	// The sizes at which it is full.
	maxKeys, arenaSize int

	seed maphash.Seed
	mix  [2]uint64

	// The current group.
	probes      [groupSize]entry // with the hash for a count
	found       [groupSize]uint32
	differences [groupSize]uint64
}

// useTable gives most of the collector's memory to a table.
func (c *Collector) useTable(spill func(key []byte, number int) error) {
	memory := c.space.Memory
	c.sorter.Shrink(memory / 4)
	c.table = &table{
		spill: spill, maxKeys: int(max(min(memory/2/bytesPerKey, numberMask), 2*groupSize)), arenaSize: int(min(memory/4, maxArena)),
		seed: maphash.MakeSeed(), mix: [2]uint64{rand.Uint64(), rand.Uint64()},
	}
	c.table.entries, c.table.index = offheap.Make[entry](c.table.maxKeys)[:1], offheap.Make[uint32](8*groupSize)
}

// shortMasks keep the first bytes of two words, for each length.
var shortMasks = func() (masks [maxShort + 1][2]uint64) {
	for length := range masks {
		masks[length] = [2]uint64{1<<(8*length) - 1, 1<<(8*max(0, length-8)) - 1}
	}
	return masks
}()

func (t *table) hashShort(low, high uint64) uint64 {
	high, low = bits.Mul64(low^t.mix[0], high^t.mix[1])
	return (high ^ low) * 0x9E3779B97F4A7C15
}

// shift takes a hash to its first cell.
func (t *table) shift() int { return (bits.LeadingZeros64(uint64(len(t.index))) + 1) & 63 }

func (t *table) longKeyOf(e *entry) []byte {
	stored := t.arena[e.high&^longKey:]
	return stored[4:][:binary.LittleEndian.Uint32(stored)]
}

// find returns the numbers of up to groupSize keys, which hold until the next call.
func (t *table) find(text []byte, keys []lines.Span) ([]uint32, error) {
	probes, found := t.probes[:len(keys)], t.found[:len(keys)]
	longBytes := 0
	for i, key := range keys {
		p, length := &probes[i], key.End-key.Start
		if from := text[key.Start:]; length <= maxShort && len(from) > maxShort {
			masks := &shortMasks[length]
			p.low, p.high = binary.LittleEndian.Uint64(from)&masks[0], binary.LittleEndian.Uint64(from[8:])&masks[1]|uint64(length+1)<<56
			p.count = t.hashShort(p.low, p.high)
		} else {
			*p, longBytes = t.probe(from[:length]), longBytes+4+int(length)
		}
	}
	if err := t.makeRoom(longBytes); err != nil {
		return nil, err
	}
	// Loads that may miss the cache have short loops of their own, so that many are in flight.
	index, entries, shift, differences := t.index, t.entries, t.shift(), t.differences[:len(keys)]
	for i := range probes {
		found[i] = index[probes[i].count>>shift] & numberMask
	}
	for i, number := range found {
		differences[i] = (entries[number].low ^ probes[i].low) | (entries[number].high ^ probes[i].high)
	}
	for i, difference := range differences {
		if difference != 0 {
			found[i] = t.search(probes[i], text[keys[i].Start:keys[i].End])
		}
	}
	return found, nil
}

// probe describes any key. That of a long one is equal to no entry.
func (t *table) probe(key []byte) entry {
	if len(key) > maxShort {
		hash := maphash.Bytes(t.seed, key)
		return entry{hash, 1<<64 - 1, hash}
	}
	var padded [maxShort + 1]byte
	padded[maxShort] = byte(copy(padded[:], key) + 1)
	low, high := binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])
	return entry{low, high, t.hashShort(low, high)}
}

// search finds a key's number, or gives it the next.
func (t *table) search(p entry, key []byte) uint32 {
	tag, isLong := uint32(p.count)&^numberMask, len(key) > maxShort
	at := int(p.count >> t.shift())
	for ; t.index[at] != 0; at = (at + 1) & (len(t.index) - 1) {
		if number := t.index[at] ^ tag; number <= numberMask {
			e := &t.entries[number]
			if e.low == p.low && (e.high == p.high || isLong && e.high >= longKey && bytes.Equal(t.longKeyOf(e), key)) {
				return number
			}
		}
	}
	if isLong {
		p.high = longKey | uint64(len(t.arena))
		t.arena = append(binary.LittleEndian.AppendUint32(t.arena, uint32(len(key))), key...)
	}
	number := uint32(len(t.entries))
	t.index[at], t.entries = tag|number, append(t.entries, entry{low: p.low, high: p.high})
	return number
}

// makeRoom makes sure that a whole group of new keys fits.
func (t *table) makeRoom(longBytes int) error {
	if len(t.entries)+groupSize > t.maxKeys || t.arena != nil && len(t.arena)+longBytes > cap(t.arena) {
		if err := t.flush(); err != nil {
			return err
		}
	}
	if longBytes > cap(t.arena) {
		offheap.Free(t.arena)
		arena, err := offheap.Allocate[byte](max(t.arenaSize, longBytes))
		t.arena = arena[:0]
		if err != nil {
			return err
		}
	}
	if 2*(len(t.entries)+groupSize) > len(t.index) {
		t.grow()
	}
	return nil
}

func (t *table) grow() {
	offheap.Free(t.index)
	// Beyond the cache, each rebuilding costs a miss for each key, so there are few.
	size := 2 * len(t.index)
	if size > 1<<18 {
		size = min(4*size, 2<<bits.Len(uint(t.maxKeys-1)))
	}
	t.index = offheap.Make[uint32](size)
	for number, e := range t.entries[1:] {
		hash := e.low
		if e.high < longKey {
			hash = t.hashShort(e.low, e.high)
		}
		at := int(hash >> t.shift())
		for t.index[at] != 0 {
			at = (at + 1) & (len(t.index) - 1)
		}
		t.index[at] = uint32(hash)&^numberMask | uint32(number+1)
	}
}

func (t *table) flush() error {
	short := make([]byte, 0, maxShort+1)
	for number := 1; number < len(t.entries); number++ {
		var key []byte
		if e := &t.entries[number]; e.high >= longKey {
			key = t.longKeyOf(e)
		} else {
			key = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(short, e.low), e.high)[:e.high>>56-1]
		}
		if err := t.spill(key, number); err != nil {
			return err
		}
	}
	clear(t.index)
	t.entries, t.arena = t.entries[:1], t.arena[:0]
	return nil
}

func (t *table) free() {
	offheap.Free(t.entries)
	offheap.Free(t.index)
	offheap.Free(t.arena)
	t.entries, t.index, t.arena = nil, nil, nil
}

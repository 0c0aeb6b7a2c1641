package records

import (
	"encoding/binary"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// A key below named is a whole number, as it is written. A name of up to seven bytes is in its key,
// and a longer one is hashed to 62 bits.
const (
	named  = 1 << 63
	hashed = named | 1<<62
	// NoName is the key of no feature, user or item.
	NoName = named
)

// Key returns the key of a feature, a user or an item.
func Key(name []byte) uint64 {
	if len(name) > 0 && len(name) < 20 && (name[0] != '0' || len(name) == 1) {
		index, at := uint64(0), 0
		for ; at < len(name) && name[at]-'0' <= 9; at++ {
			index = 10*index + uint64(name[at]-'0')
		}
		if at == len(name) && index < named {
			return index
		}
	}
	if len(name) > 7 {
		return xxhash.Sum64(name) | hashed
	}
	key := uint64(named)
	for i, b := range name {
		key |= uint64(b) << (8 * i & 63)
	}
	return key
}

// IsIndex reports whether a key is a number, and not a name.
func IsIndex(key uint64) bool { return key < named }

// Names has the names that their keys do not hold, in the order in which the keys came.
type Names []byte

// Add returns a name's key, and keeps the name if need be.
func (n *Names) Add(name []byte) uint64 {
	key := Key(name)
	n.Keep(key, name)
	return key
}

// Keep is Add for a name whose key is known.
func (n *Names) Keep(key uint64, name []byte) {
	if key >= hashed {
		*n = append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(*n, key), uint32(len(name))), name...)
	}
}

// Take drops the names up to a key's, and returns that one. It returns nil if the key holds its name.
func (n *Names) Take(key uint64) []byte {
	for key >= hashed && len(*n) > 0 {
		entry := *n
		end := 12 + binary.LittleEndian.Uint32(entry[8:])
		if *n = entry[end:]; binary.LittleEndian.Uint64(entry) == key {
			return entry[12:end]
		}
	}
	return nil
}

// appendName appends the name that a key holds.
func appendName(to []byte, key uint64) []byte {
	if key < named {
		return strconv.AppendUint(to, key, 10)
	}
	for key -= named; key != 0; key >>= 8 {
		to = append(to, byte(key))
	}
	return to
}

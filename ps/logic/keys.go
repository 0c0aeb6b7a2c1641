package logic

import (
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// An Integer is a key that can lie in a range.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// A Key is any integer or string type.
type Key interface{ Integer | ~string }

// ByHash spreads keys evenly, and alike in every process.
func ByHash[K Key]() func(key K, servers int) int {
	isString := reflect.TypeFor[K]().Kind() == reflect.String
	return func(key K, servers int) int {
		var hash uint64
		if isString {
			hash = xxhash.Sum64String(*(*string)(unsafe.Pointer(&key)))
		} else {
			*(*K)(unsafe.Pointer(&hash)) = key
			hash *= 0x9E3779B97F4A7C15
		}
		server, _ := bits.Mul64(hash, uint64(servers))
		return int(server)
	}
}

// ByRange gives each server a run of the keys from first to last, both included. Keys outside go to
// the first or the last server.
func ByRange[K Integer](first, last K) func(key K, servers int) int {
	return func(key K, servers int) int {
		if servers == 1 {
			return 0
		}
		span := (uint64(last)-uint64(first))/uint64(servers) + 1
		return int((uint64(min(max(key, first), last)) - uint64(first)) / span)
	}
}

package logic

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// An Entry is a key and its value, as a [Store] emits it.
type Entry[K Key, V any] struct {
	Key   K
	Value V
}

func (e Entry[K, V]) String() string { return fmt.Sprintf("%v\t%v", e.Key, e.Value) }

// A Store is the usual server logic: a value for each key. Give its Open as a program's Server.
type Store[K Key, V, D any] struct {
	// Init gives a key's value before its first pull or push, unless one was loaded. By default it is zero.
	Init   func(key K) V
	Update func(value V, delta D) V

	// EmitUpdates emits an [Entry] after each push, and EmitAtClose one for each key at the end, in order.
	EmitUpdates, EmitAtClose bool
	// Lock makes a pull hold its key until that worker pushes to it, or ends. Other pulls wait their turn.
	Lock bool

	// flat, if set, has the values in place of a map.
	flat func() storage[K, V]
}

type storage[K Key, V any] interface {
	// find returns where a key's value is, and whether it was there before; or nil if it cannot be.
	find(key K) (value *V, known bool)
	keys() []K
}

// hashed keeps values together, and apart from the map, which then holds no pointers to follow.
type hashed[K Key, V any] struct {
	places map[K]uint32
	values []V
}

func (h *hashed[K, V]) keys() []K { return slices.Sorted(maps.Keys(h.places)) }

func (h *hashed[K, V]) find(key K) (*V, bool) {
	place, known := h.places[key]
	if !known {
		place, h.values = uint32(len(h.values)), append(h.values, *new(V))
		h.places[key] = place
	}
	return &h.values[place], known
}

// Flat returns a store that keeps the keys from first to last in an array, which is faster. Any
// other key is an error. [ByRange] suits it.
func Flat[K Integer, V, D any](store Store[K, V, D], first, last K) Store[K, V, D] {
	store.flat = func() storage[K, V] { return &array[K, V]{first, make([]cell[V], uint64(last)-uint64(first)+1)} }
	return store
}

type array[K Integer, V any] struct {
	first K
	cells []cell[V]
}

type cell[V any] struct {
	value V
	known bool
}

func (a *array[K, V]) keys() (keys []K) {
	for i := range a.cells {
		if a.cells[i].known {
			keys = append(keys, a.first+K(i))
		}
	}
	return keys
}

func (a *array[K, V]) find(key K) (*V, bool) {
	at := uint64(key) - uint64(a.first)
	if at >= uint64(len(a.cells)) {
		return nil, false
	}
	c := &a.cells[at]
	known := c.known
	c.known = true
	return &c.value, known
}

// Open opens the store on one server.
func (store Store[K, V, D]) Open(s *Server[K, V]) ServerLogic[K, V, D] {
	if store.Update == nil {
		s.Fail(errors.New("a Store needs an Update"))
	}
	values := storage[K, V](&hashed[K, V]{places: map[K]uint32{}})
	if store.flat != nil {
		values = store.flat()
	}
	valueOf := func(key K) *V {
		value, known := values.find(key)
		if value == nil {
			s.Fail(fmt.Errorf("key %v is outside the store's range", key))
			return new(V)
		} else if !known && store.Init != nil {
			*value = store.Init(key)
		}
		return value
	}
	logic := ServerLogic[K, V, D]{
		OnLoad: func(key K, value V) { *valueOf(key) = value },
		OnPull: func(pull Pull[K]) { s.Answer(pull, *valueOf(pull.Key)) },
		OnPush: func(_ int, key K, delta D) {
			value := valueOf(key)
			if *value = store.Update(*value, delta); store.EmitUpdates {
				s.Emit(Entry[K, V]{key, *value})
			}
		},
	}
	if store.EmitAtClose {
		logic.Close = func() {
			for _, key := range values.keys() {
				s.Emit(Entry[K, V]{key, *valueOf(key)})
			}
		}
	}
	if store.Lock {
		return locking(logic)
	}
	return logic
}

func locking[K Key, V, D any](inner ServerLogic[K, V, D]) ServerLogic[K, V, D] {
	queues := map[K][]int{} // of workers; the first holds the lock
	unlock := func(worker int, key K) {
		switch queue := queues[key]; {
		case len(queue) == 0 || queue[0] != worker:
		case len(queue) == 1:
			delete(queues, key)
		default:
			queues[key] = queue[1:]
			inner.OnPull(Pull[K]{queue[1], key})
		}
	}
	logic := inner
	logic.OnPull = func(pull Pull[K]) {
		if queues[pull.Key] = append(queues[pull.Key], pull.Worker); len(queues[pull.Key]) == 1 {
			inner.OnPull(pull)
		}
	}
	logic.OnPush = func(worker int, key K, delta D) {
		inner.OnPush(worker, key, delta)
		unlock(worker, key)
	}
	logic.OnLeave = func(worker int) {
		for key := range queues {
			unlock(worker, key)
		}
	}
	return logic
}

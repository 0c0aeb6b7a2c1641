package logic

import (
	"errors"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/ps"
)

// A Codec turns a batch of keys or values into bytes, and back.
type Codec[T any] interface {
	Encode([]T) ([]byte, error)
	Decode([]byte) ([]T, error)
}

func encode[T any](c Codec[T], items []T) ([]byte, error) {
	if c == nil {
		return codec.TryMarshal(items)
	}
	return c.Encode(items)
}

func decode[T any](c Codec[T], data []byte) ([]T, error) {
	if c == nil {
		return codec.Decode[[]T](data)
	}
	return c.Decode(data)
}

// The kinds of message.
const (
	kindPull   = iota
	kindPush   // with a delta
	kindLoad   // with a value, as are the rest
	kindAnswer // to a pull
	kindNews   // that nobody asked for
)

// left is the round of a worker that has ended, so that nobody waits for it.
const left = 1<<31 - 1

type envelope struct {
	Kinds []byte
	// Round is how many rounds its worker has finished after these messages, or all workers have
	// at its server. Loading is the first.
	Round, Server int
}

type codecs[K, V, D any] struct {
	keys   Codec[K]
	values Codec[V]
	deltas Codec[D]
}

// A batch is messages from one worker to one server, or back, in order.
type batch[K, V, D any] struct {
	envelope
	codecs[K, V, D]
	Keys   []K
	Values []V
	Deltas []D
}

type encodedBatch struct {
	Envelope             envelope
	Keys, Values, Deltas []byte
}

func (b *batch[K, V, D]) add(kind byte, key K) {
	b.Kinds, b.Keys = append(b.Kinds, kind), append(b.Keys, key)
}

// take returns the batch as a parcel, and leaves room for as much again.
func (b *batch[K, V, D]) take() ps.Parcel {
	taken := *b
	b.Kinds, b.Keys, b.Values, b.Deltas = make([]byte, 0, len(b.Kinds)), make([]K, 0, len(b.Keys)), make([]V, 0, len(b.Values)), make([]D, 0, len(b.Deltas))
	return &taken
}

func (b *batch[K, V, D]) AppendBinary(to []byte) ([]byte, error) {
	keys, keysErr := encode(b.keys, b.Keys)
	values, valuesErr := encode(b.values, b.Values)
	deltas, deltasErr := encode(b.deltas, b.Deltas)
	return append(to, codec.Marshal(encodedBatch{b.envelope, keys, values, deltas})...), errors.Join(keysErr, valuesErr, deltasErr)
}

func (c codecs[K, V, D]) open(parcel ps.Parcel) (*batch[K, V, D], error) {
	data, isEncoded := parcel.(ps.Encoded)
	if !isEncoded {
		return parcel.(*batch[K, V, D]), nil
	}
	encoded, err := codec.Decode[encodedBatch](data)
	b := &batch[K, V, D]{envelope: encoded.Envelope}
	var keysErr, valuesErr, deltasErr error
	b.Keys, keysErr = decode(c.keys, encoded.Keys)
	b.Values, valuesErr = decode(c.values, encoded.Values)
	b.Deltas, deltasErr = decode(c.deltas, encoded.Deltas)
	return b, errors.Join(err, keysErr, valuesErr, deltasErr)
}

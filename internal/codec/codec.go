// Package codec encodes the records that Urmia stores and that its processes send each other.
//
// The encoding is CBOR with Go strings as byte strings, because file names and commands need not
// be UTF-8.
package codec

import (
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoding = must(cbor.EncOptions{String: cbor.StringToByteString, Time: cbor.TimeRFC3339Nano}.EncMode())
	decoding = must(cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		ByteStringToTime:    cbor.ByteStringToTimeAllowed,
		MaxArrayElements:    math.MaxInt32,
		MaxMapPairs:         math.MaxInt32,
	}.DecMode())
)

// Marshal encodes a record. It panics on a type that has no encoding, which is a programming error.
func Marshal(record any) []byte { return must(encoding.Marshal(record)) }

// TryMarshal is Marshal for a type that a user has chosen.
func TryMarshal(record any) ([]byte, error) { return encoding.Marshal(record) }

// Unmarshal decodes data into the record that into points to.
func Unmarshal(data []byte, into any) error { return decoding.Unmarshal(data, into) }

// Decode decodes data as a T.
func Decode[T any](data []byte) (T, error) {
	var record T
	err := Unmarshal(data, &record)
	return record, err
}

// NewDecoder reads one record after another from r.
func NewDecoder(r io.Reader) *cbor.Decoder { return decoding.NewDecoder(r) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

package ps

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/urmia/urmia/internal/offheap"
)

// An op is what a message asks for. The Python client has the same numbers.
type op uint32

const (
	// These have no reply.
	opPush   op = iota
	opTick      // the worker has finished Round rounds
	opListen    // the worker takes parcels from now on
	opParcel    // for the service of server Table; or, from a server, for the worker
	opCancel    // ends an opWait

	opPull    // answered once every worker has finished Round rounds
	opWait    // the same with no rows; the reply's Round is 0 if it was cancelled
	opDeclare // a Table as JSON; the reply has its id
	opScan    // the page of a table at a position; the reply's Table is the next position, or 0
	opFlush   // answered when all before it has been handled
	opGather  // answered once every worker has sent its Round-th gather; keys are the items' lengths
	opTicket  // the reply's Table is how many were taken before
	opStatus  // the reply has a Status as JSON
	opDone

	opError // a reply, with the error's text
)

func (o op) hasReply() bool { return o >= opPull }

// The flags of a message.
const (
	asRuns     = 1 << iota // the keys are pairs: a first key, and how many
	overwrite              // a push stores its values, whatever the rule
	saysDone               // of a child's first message: it will end with opDone, or else has lost something
	compressed             // the values are in the data, and a reply's must be too
	ifNew                  // with overwrite: only rows that are all zeros take their values
)

// maxMessage is the most bytes of keys, values and data that one message may carry.
const maxMessage = 1 << 30

var errTooLarge = fmt.Errorf("a message may have at most %d bytes", maxMessage)

type header struct {
	Op                   op
	Worker, Round, Flags uint32
	Table                uint64
}

// A message is a request or its reply.
type message struct {
	header
	keys   []uint64
	values []float32
	data   []byte
	parcel Parcel
}

// rowCount returns how many rows the keys name, and does not overflow.
func (m *message) rowCount() (count uint64) {
	if m.Flags&asRuns == 0 {
		return uint64(len(m.keys))
	}
	for i := 1; i < len(m.keys); i += 2 {
		count += min(m.keys[i], MaxValues+1)
	}
	return count
}

// A frame is what comes first on the wire. The keys, the values and the data follow. All is as it
// is in the memory of a little-endian machine, so nothing is encoded.
type frame struct {
	header
	keys, values, data, _ uint32
}

// smallMessage is copied into one write. A larger one is written from where it is.
const smallMessage = 16 << 10

// A conn carries messages over a connection. Any goroutine may write, and one may read.
type conn struct {
	io.WriteCloser
	reader *bufio.Reader
	in     [1]frame

	mu           sync.Mutex
	out, encoded []byte
}

func newConn(c io.ReadWriteCloser) *conn {
	return &conn{WriteCloser: c, reader: bufio.NewReaderSize(c, smallMessage)}
}

func (c *conn) write(m *message) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	parts := [...][]byte{nil, offheap.View[byte](m.keys), offheap.View[byte](m.values), m.data}
	if m.parcel != nil {
		if c.encoded, err = m.parcel.AppendBinary(c.encoded[:0]); err != nil {
			return err
		}
		parts[3] = c.encoded
	} else if m.Flags&compressed != 0 && len(m.values) > 0 {
		c.encoded = compressor().EncodeAll(parts[2], c.encoded[:0])
		parts[2], parts[3] = nil, c.encoded
	}
	size := len(parts[1]) + len(parts[2]) + len(parts[3])
	if size > maxMessage {
		return errTooLarge
	}
	f := [1]frame{{header: m.header, keys: uint32(len(m.keys)), values: uint32(len(m.values)), data: uint32(len(parts[3]))}}
	if c.out = append(c.out[:0], offheap.View[byte](f[:])...); size > smallMessage {
		large := slices.DeleteFunc(net.Buffers{c.out, parts[1], parts[2], parts[3]}, func(part []byte) bool { return len(part) == 0 })
		_, err = large.WriteTo(c.WriteCloser)
		return err
	}
	c.out = append(append(append(c.out, parts[1]...), parts[2]...), parts[3]...)
	_, err = c.Write(c.out)
	return err
}

// read reuses m's keys and values, so that a reply can arrive where it is wanted.
func (c *conn) read(m *message) error {
	if _, err := io.ReadFull(c.reader, offheap.View[byte](c.in[:])); err != nil {
		return err
	}
	f := c.in[0]
	if 8*int64(f.keys)+4*int64(f.values)+int64(f.data) > maxMessage {
		return errTooLarge
	}
	*m = message{header: f.header, keys: offheap.Resized(m.keys, int(f.keys)), values: offheap.Resized(m.values, int(f.values)), data: make([]byte, f.data)}
	values, packed := offheap.View[byte](m.values), f.Flags&compressed != 0 && f.values > 0
	parts := [...][]byte{offheap.View[byte](m.keys), values, m.data}
	if packed {
		parts[1] = nil
	}
	for _, part := range parts {
		if _, err := io.ReadFull(c.reader, part); err != nil {
			return fmt.Errorf("a message stopped short: %v", err) // not wrapped: it is no clean end
		}
	}
	if m.Op == opParcel {
		m.parcel = Encoded(m.data)
	}
	if !packed {
		return nil
	}
	decoded, err := decompressor().DecodeAll(m.data, values[:0:len(values)])
	if m.data = nil; err == nil && len(decoded) != len(values) {
		return errors.New("a message's compressed values are too few")
	}
	return err
}

// Neither can fail with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

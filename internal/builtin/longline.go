package builtin

import (
	"bytes"
	"crypto/sha256"
	"io"
	"slices"

	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/internal/runs"
)

// chunkSize is how much of a long key is escaped or unescaped at a time.
const chunkSize = 64 << 10

// maxTableKey is the longest key that is worth a copy in a table, where its repeats are combined.
const maxTableKey = 4 * runs.LongLine

// bypassTable returns a sink that gives each record longer than maxTableKey to addLong, and the others to add.
func bypassTable(add func(text []byte, records []lines.Span) error, addLong func(record []byte) error) lines.Sink {
	return func(b *lines.Batch) error {
		records := b.Records()
		for len(b.Text) > maxTableKey {
			i := slices.IndexFunc(records, func(s lines.Span) bool { return s.End-s.Start > maxTableKey })
			if i < 0 {
				break
			}
			if err := add(b.Text, records[:i]); err != nil {
				return err
			}
			if err := addLong(b.At(records[i])); err != nil {
				return err
			}
			records = records[i+1:]
		}
		return add(b.Text, records)
	}
}

// addRecord adds the record that consists of prefix, the escaped key and suffix.
func (c *Collector) addRecord(prefix string, key, suffix []byte) error {
	c.record = append(c.record[:0], prefix...)
	if len(key) >= runs.LongLine {
		return c.addLongRecord(key, suffix)
	}
	c.record = append(appendEscaped(c.record, key), suffix...)
	return c.sorter.Add(c.record)
}

// addLongRecord adds the record that consists of c.record, the escaped key and the suffixes, without a copy.
func (c *Collector) addLongRecord(key []byte, suffixes ...[]byte) error {
	return c.sorter.AddLong(func(w io.Writer) error {
		out := output{w: w}
		c.record = out.flush(c.record)
		for chunk := range slices.Chunk(key, chunkSize) {
			c.record = out.flush(appendEscaped(c.record, chunk))
		}
		for _, suffix := range suffixes {
			out.flush(suffix)
		}
		return out.err
	})
}

// An output appends to a buffer, or writes the buffer and then the data if that is long.
type output struct {
	w   io.Writer
	err error // of the first write that failed
}

// flush writes buffer, and returns it empty.
func (o *output) flush(buffer []byte) []byte {
	if o.err == nil {
		_, o.err = o.w.Write(buffer)
	}
	return buffer[:0]
}

func (o *output) appendBytes(buffer, data []byte) []byte {
	if len(data) < runs.LongLine {
		return append(buffer, data...)
	}
	buffer = o.flush(buffer)
	o.flush(data)
	return buffer
}

func (o *output) appendUnescaped(buffer, key []byte) []byte {
	for len(key) > chunkSize {
		size := chunkSize
		// An odd number of escape bytes at the end means that the last one starts a pair.
		size += (size - len(bytes.TrimRight(key[:size], string(rune(escape))))) % 2
		buffer = o.flush(appendUnescaped(buffer, key[:size]))
		key = key[size:]
	}
	return appendUnescaped(buffer, key)
}

// A savedKey is a copy of a key or, for a long key, its SHA-256.
type savedKey struct {
	size int
	data []byte
}

func summarizeKey(key []byte) []byte {
	if len(key) < runs.LongLine {
		return key
	}
	hash := sha256.Sum256(key)
	return hash[:]
}

func (k *savedKey) set(key []byte) {
	k.size = len(key)
	k.data = append(k.data[:0], summarizeKey(key)...)
}

func (k *savedKey) equals(key []byte) bool {
	return k.size == len(key) && bytes.Equal(k.data, summarizeKey(key))
}

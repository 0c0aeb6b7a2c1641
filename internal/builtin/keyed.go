package builtin

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"github.com/urmia/urmia/internal/runs"
)

const (
	// endOfKey comes before any byte of an escaped key, so a key comes before those that it starts.
	endOfKey = 0
	escape   = 1
)

func appendEscaped(record, key []byte) []byte {
	for _, c := range key {
		if c <= escape {
			record, c = append(record, escape), c+1
		}
		record = append(record, c)
	}
	return record
}

func appendUnescaped(out, key []byte) []byte {
	for {
		at := bytes.IndexByte(key, escape)
		if at < 0 {
			return append(out, key...)
		}
		out, key = append(append(out, key[:at]...), key[at+1]-1), key[at+2:]
	}
}

// tagSize is the length of a reducer's number at the start of a record.
const tagSize = 2

func appendTag(record []byte, reducer int) []byte {
	return append(record, 0x80|byte(reducer>>7), 0x80|byte(reducer))
}

// Keyed is the shuffle that sorts lines by their first tab-separated fields, then as a whole, and
// gives each key to one reducer. Both numbers are at least 1, whatever is given.
func Keyed(fields, reducers int) *Shuffle {
	fields, reducers = max(fields, 1), max(reducers, 1)
	s := &Shuffle{finish: func(target *output) finisher { return target.restoreKeyed }}
	for reducer := range reducers {
		s.Ranges = append(s.Ranges, runs.Range{From: string(appendTag(nil, reducer)), To: string(appendTag(nil, reducer+1))})
	}
	s.collect = func(c *Collector) {
		c.Shares = make([]int64, reducers)
		c.Add = eachLine(func(line []byte) error {
			end := -1
			for i := 0; i < fields && end < len(line); i++ {
				if tab := bytes.IndexByte(line[end+1:], '\t'); tab >= 0 {
					end += 1 + tab
				} else {
					end = len(line)
				}
			}
			reducer := int(xxhash.Sum64(line[:end]) % uint64(reducers))
			c.Shares[reducer] += int64(len(line) + 1)
			c.record = appendTag(c.record[:0], reducer)
			switch {
			case len(line) < runs.LongLine:
			case end == len(line):
				return c.addLongRecord(line)
			default:
				return c.addLongRecord(line[:end], []byte{endOfKey}, line[end+1:])
			}
			c.record = appendEscaped(c.record, line[:end])
			if end < len(line) {
				c.record = append(append(c.record, endOfKey), line[end+1:]...)
			}
			return c.sorter.Add(c.record)
		})
	}
	return s
}

// restoreKeyed appends a record's line.
func (o *output) restoreKeyed(out, record []byte) []byte {
	if record == nil {
		return out
	}
	key, value, hasValue := bytes.Cut(record[tagSize:], []byte{endOfKey})
	out = o.appendUnescaped(out, key)
	if hasValue {
		out = o.appendBytes(append(out, '\t'), value)
	}
	return append(out, '\n')
}

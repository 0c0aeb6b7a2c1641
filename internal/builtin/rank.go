package builtin

import (
	"bytes"
	"strconv"

	"github.com/urmia/urmia/internal/runs"
)

// ranking is @top, or if the largest do not come first, @bottom.
func ranking(count int, largestFirst bool) *Shuffle {
	return &Shuffle{
		Ranges: []runs.Range{{}}, Parses: true,
		collect: func(c *Collector) {
			var n number
			c.sorter.Keep = count
			c.Add = eachLine(func(line []byte) error {
				if at, err := n.parseLastField(line); at < 0 {
					return err
				}
				n.negative = n.negative != largestFirst
				line = bytes.TrimSuffix(line, []byte{'\r'})
				c.record = n.appendRank(c.record[:0])
				if len(line) >= runs.LongLine {
					return c.addLongRecord(nil, line)
				}
				c.record = append(c.record, line...)
				return c.sorter.Add(c.record)
			})
		},
		finish: func(target *output) finisher {
			left := count
			return func(out, record []byte) []byte {
				if left--; left < 0 || record == nil {
					return out
				}
				return append(target.appendBytes(out, record[bytes.IndexAny(record, rankEnds)+1:]), '\n')
			}
		},
	}
}

// rankEnds end a rank: one comes before every digit, and the other after.
const rankEnds = "!~"

// appendRank appends text whose byte order is the order of the numbers: the sign, the place of the
// decimal point, and the digits, with the last two turned around below zero.
func (n *number) appendRank(rank []byte) []byte {
	const middle = 50_000 // of the numbers with five digits
	point, digits := int64(len(n.digits)+n.exponent), bytes.TrimRight(n.digits, "0")
	switch {
	case len(digits) == 0:
		return append(rank, '1', rankEnds[0])
	case !n.negative:
		return append(append(strconv.AppendInt(append(rank, '2'), middle+point, 10), digits...), rankEnds[0])
	}
	rank = strconv.AppendInt(append(rank, '0'), middle-point, 10)
	for _, digit := range digits {
		rank = append(rank, '9'-digit+'0')
	}
	return append(rank, rankEnds[1])
}

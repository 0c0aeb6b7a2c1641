package builtin

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/urmia/urmia/internal/lines"
)

// counting is @count, or without its numbers, @uniq.
func counting(withNumbers bool) *Shuffle {
	return &Shuffle{
		collect: func(c *Collector) {
			suffix := []byte{endOfKey}
			addCount := func(key []byte, count uint64) error {
				if withNumbers {
					suffix = strconv.AppendUint(suffix[:1], count, 10)
				}
				return c.addRecord("", key, suffix)
			}
			c.useTable(func(key []byte, number int) error { return addCount(key, c.table.entries[number].count) })
			addToTable := func(text []byte, records []lines.Span) error {
				for group := range slices.Chunk(records, groupSize) {
					numbers, err := c.table.find(text, group)
					if err != nil {
						return err
					}
					entries := c.table.entries
					for _, number := range numbers {
						entries[number].count++
					}
				}
				return nil
			}
			c.Add = bypassTable(addToTable, func(line []byte) error { return addCount(line, 1) })
		},
		finish: func(target *output) finisher {
			return totals(func(out, key []byte) []byte {
				out = target.appendUnescaped(out, key)
				if withNumbers {
					out = append(out, '\t')
				}
				return out
			})
		},
	}
}

// hasKey starts the key of a sum, which tells an empty key from a line that is only a number.
const hasKey = "="

// summing is @sum.
func summing() *Shuffle {
	return &Shuffle{
		Parses: true,
		collect: func(c *Collector) {
			// The table's keys end in their tabs.
			sums := []decimal{{}} // by number
			suffix := []byte{endOfKey}
			addSum := func(key []byte, sum *decimal) error {
				suffix = sum.append(suffix[:1])
				if len(key) == 0 {
					return c.addRecord("", nil, suffix)
				}
				return c.addRecord(hasKey, key[:len(key)-1], suffix)
			}
			c.useTable(func(key []byte, number int) error { return addSum(key, &sums[number]) })
			var keys []lines.Span
			var values []decimal
			var n number
			addToTable := func(text []byte, records []lines.Span) error {
				for group := range slices.Chunk(records, groupSize) {
					keys, values = keys[:0], values[:0]
					for _, span := range group {
						if at, err := n.parseLastField(text[span.Start:span.End]); err != nil {
							return err
						} else if at >= 0 {
							keys, values = append(keys, lines.Span{Start: span.Start, End: span.Start + uint32(at)}), append(values, n.decimal())
						}
					}
					numbers, err := c.table.find(text, keys)
					if err != nil {
						return err
					}
					for i, number := range numbers {
						if seen := &c.table.entries[number].count; *seen == 0 {
							*seen, sums = 1, append(sums[:number], values[i])
						} else {
							sums[number].add(values[i])
						}
					}
				}
				return nil
			}
			c.Add = bypassTable(addToTable, func(line []byte) error {
				keySize, err := n.parseLastField(line)
				if keySize < 0 {
					return err
				}
				return addSum(line[:keySize], new(n.decimal()))
			})
		},
		finish: func(target *output) finisher {
			return totals(func(out, key []byte) []byte {
				if len(key) == 0 {
					return out
				}
				return append(target.appendUnescaped(out, key[len(hasKey):]), '\t')
			})
		},
	}
}

// totals adds up the numbers of each key's records. appendKey appends the part of the line before the total.
func totals(appendKey func(out, key []byte) []byte) finisher {
	var key savedKey
	var total []byte
	var sum decimal
	var n number
	records := 0
	return func(out, record []byte) []byte {
		next, value, _ := bytes.Cut(record, []byte{endOfKey})
		if records > 0 && record != nil && key.equals(next) {
			if len(value) > 0 {
				if records++; records == 2 {
					n.parse(total)
					sum = n.decimal()
				}
				n.parse(value)
				sum.add(n.decimal())
			}
			return out
		}
		if records > 1 {
			total = sum.append(total[:0])
		}
		if records > 0 {
			out = append(append(out, total...), '\n')
		}
		if record == nil {
			return out
		}
		key.set(next)
		total, records = append(total[:0], value...), 1
		return appendKey(out, next)
	}
}

package lines

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Words passes on each run of bytes between ASCII white space.
func Words(next Sink) Sink {
	var words Batch
	return func(b *Batch) error {
		words.Text, words.spans = b.Text, words.spans[:0]
		if len(b.Text) > 2*batchSize {
			return sendWordsInBatches(b, &words, next)
		}
		if b.whole {
			words.spans = appendWords(words.spans, b.Text, 0)
		} else {
			for _, s := range b.spans {
				words.spans = appendWords(words.spans, b.At(s), s.Start)
			}
		}
		return next(&words)
	}
}

// sendWordsInBatches is Words for long records, whose spans could take four times their text.
func sendWordsInBatches(b, words *Batch, next Sink) error {
	const maxSpans = batchSize / 8
	for _, s := range b.Records() {
		for s.Start < s.End {
			text := b.At(s)
			size := min(len(text), batchSize)
			for size < len(text) && text[size] != ' ' && (text[size] < '\t' || text[size] > '\r') {
				size++
			}
			words.spans = appendWords(words.spans, text[:size], s.Start)
			s.Start += uint32(size)
			if len(words.spans) < maxSpans {
				continue
			}
			if err := next(words); err != nil {
				return err
			}
			words.spans = words.spans[:0]
		}
	}
	return next(words)
}

// appendWords finds the edges of words 64 bytes at a time, with no branch for each byte.
func appendWords(words []Span, text []byte, offset uint32) []Span {
	const block = 64
	starts, ends, inWord := len(words), len(words), uint64(0)
	for at := 0; at <= len(text); at += block {
		var letters uint64
		if rest := text[at:]; len(rest) >= block {
			letters = ^spaces((*[block]byte)(rest))
		} else {
			var padded [block]byte
			letters = 1<<copy(padded[:], rest) - 1
			letters &^= spaces(&padded)
		}
		before, base := letters<<1|inWord, offset+uint32(at)
		words = slices.Grow(words[:starts], block/2)[:starts+block/2]
		for edges := letters &^ before; edges != 0; edges &= edges - 1 {
			words[starts].Start = base + uint32(bits.TrailingZeros64(edges))
			starts++
		}
		for edges := before &^ letters; edges != 0; edges &= edges - 1 {
			words[ends].End = base + uint32(bits.TrailingZeros64(edges))
			ends++
		}
		inWord = letters >> (block - 1)
	}
	return words[:starts]
}

// spaces returns a bit for each byte that is a space, or from tab to carriage return.
func spaces(block *[64]byte) (mask uint64) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for i := 0; i < len(block); i += 8 {
		eight := binary.LittleEndian.Uint64(block[i:])
		low := eight &^ tops
		// Adding 128-n sets a byte's top bit if it is n or more.
		isControl := (low + (128-'\t')*ones) &^ (low + (128-'\r'-1)*ones)
		isNotSpace := (low ^ ' '*ones) + 127*ones
		found := (isControl | ^isNotSpace) &^ eight & tops
		mask = mask>>8 | found*0x0002040810204081&(0xff<<56)
	}
	return mask
}

// Field passes on field n of each record, as awk's $n: fields are apart by spaces and tabs, one
// that is missing is empty, and field 0 is all. A line may end in CRLF.
func Field(n int, next Sink) Sink {
	var fields Batch
	return func(b *Batch) error {
		fields.Text, fields.spans = b.Text, fields.spans[:0]
		for _, s := range b.Records() {
			record := bytes.TrimSuffix(b.At(s), []byte{'\r'})
			start, end := 0, 0
			for i := 0; i < n && start < len(record); i++ {
				for start = end; start < len(record) && (record[start] == ' ' || record[start] == '\t'); {
					start++
				}
				for end = start; end < len(record) && record[end] != ' ' && record[end] != '\t'; {
					end++
				}
			}
			if n == 0 {
				end = len(record)
			}
			fields.spans = append(fields.spans, Span{s.Start + uint32(start), s.Start + uint32(end)})
		}
		return next(&fields)
	}
}

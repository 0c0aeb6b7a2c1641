package lines

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
)

var anyText = rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom([]byte("ab \t\n\n\r\v\f\x08\x0e\x1f!\x89\xa0")), rapid.Byte()), 0, 400)

// dribble writes text a few bytes at a time.
func dribble(t *rapid.T, w io.Writer, text []byte) error {
	for part := range slices.Chunk(text, rapid.IntRange(1, 200).Draw(t, "write size")) {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func through(t *rapid.T, text []byte, mapper func(Sink) Sink) string {
	var out strings.Builder
	check.OK(t, (&Cutter{Sink: mapper(Join(&out))}).Cut(func(w io.Writer) error { return dribble(t, w, text) }))
	return out.String()
}

func fieldsOf(text, separators string) (fields []string) {
	start := 0
	for i, c := range []byte(text + separators[:1]) {
		if strings.IndexByte(separators, c) >= 0 {
			if i > start {
				fields = append(fields, text[start:i])
			}
			start = i + 1
		}
	}
	return fields
}

func TestWordsAndFields(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, n := anyText.Draw(t, "text"), rapid.IntRange(1, 4).Draw(t, "n")
		var words, fields string
		for _, word := range fieldsOf(string(text), " \t\n\r\v\f") {
			words += word + "\n"
		}
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			fields += append(fieldsOf(line, " \t"), "", "", "", "")[n-1] + "\n"
		}
		check.Equal(t, through(t, text, Words), words)
		check.Equal(t, through(t, text, func(next Sink) Sink { return Field(0, Words(next)) }), words)
		check.Equal(t, through(t, text, func(next Sink) Sink { return Field(n, next) }), fields)
	})
}

func TestPiecesOfEverySizeHaveEachLineOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, size := anyText.Draw(t, "text"), rapid.Int64Range(1, 50).Draw(t, "size")
		var joined []byte
		for start := int64(0); start < int64(len(text)); start += size {
			var piece bytes.Buffer
			check.OK(t, Piece(&piece, start, start+size, func(w io.Writer, offset int64) error { return dribble(t, w, text[offset:]) }))
			joined = append(joined, piece.Bytes()...)
			check.Equal(t, bytes.HasSuffix(joined, []byte("\n")) || len(joined) == len(text), true)
		}
		check.Equal(t, joined, text)
	})
}

package lines

import (
	"io"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

func TestWords_LongLine(t *testing.T) {
	text := "first\n" + strings.Repeat("a bc\tdef\r", batchSize) + strings.Repeat("x", 3*batchSize) + " last"
	expected := strings.Join(strings.Fields(text), "\n") + "\n"
	for _, chunkSize := range []int{1000, len(text)} {
		var words strings.Builder
		cutter := Cutter{Sink: Words(Words(Join(&words)))}
		file := &countingFile{text: []byte(text), chunkSize: chunkSize}
		check.OK(t, cutter.Cut(func(w io.Writer) error { return file.read(w, 0) }))
		check.Equal(t, words.String() == expected, true)
	}
}

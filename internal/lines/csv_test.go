package lines

import (
	"encoding/csv"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

// A countingFile counts the bytes that are read from it.
type countingFile struct {
	text                 []byte
	chunkSize, readCount int
}

func (f *countingFile) read(w io.Writer, offset int64) error {
	for chunk := range slices.Chunk(f.text[offset:], f.chunkSize) {
		f.readCount += len(chunk)
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// splitRecords returns the byte ranges of text, which it computes in random order.
func splitRecords(random *rand.Rand, text []byte, rangeSize int) []string {
	file := &countingFile{text: text, chunkSize: 3 + random.IntN(20)}
	index := NewRecordIndex(int64(rangeSize))
	ranges := make([]string, (len(text)+rangeSize-1)/rangeSize)
	for _, i := range random.Perm(len(ranges)) {
		start := check.Must(index.AlignBoundary(int64(i*rangeSize), file.read))
		end := check.Must(index.AlignBoundary(int64(min((i+1)*rangeSize, len(text))), file.read))
		var part strings.Builder
		if start < end {
			check.Must(0, Piece(&part, start, end, file.read))
		}
		ranges[i] = part.String()
	}
	return ranges
}

func generateText(random *rand.Rand, alphabet string, maxSize int) []byte {
	text := make([]byte, random.IntN(maxSize+1))
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return text
}

// generateRecords returns the text of each record of a CSV file.
func generateRecords(random *rand.Rand) []string {
	records := make([]string, 1+random.IntN(10))
	comma, useCRLF := rune(",;\t|"[random.IntN(4)]), random.IntN(2) == 0
	for i := range records {
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.Comma, writer.UseCRLF = comma, useCRLF
		record := []string{string(generateText(random, "a ,\"\n", 8)), string(generateText(random, "a;\"\n", 8))}
		check.Must(0, writer.WriteAll([][]string{record}))
		records[i] = text.String()
	}
	return records
}

func skipHeader(text string, chunkSize int) string {
	var body strings.Builder
	file := &countingFile{text: []byte(text), chunkSize: chunkSize}
	check.Must(0, CopyWithoutHeader(&body, func(w io.Writer) error { return file.read(w, 0) }))
	return body.String()
}

func TestRecordIndex_ValidCSV(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		records, rangeSize := generateRecords(random), 1+random.IntN(30)
		if random.IntN(4) == 0 {
			records[0] = byteOrderMark + records[0]
		}
		if last := &records[len(records)-1]; random.IntN(4) == 0 {
			*last = strings.TrimRight(*last, "\r\n")
		}
		text := strings.Join(records, "")
		expected, offset := make([]string, (len(text)+rangeSize-1)/rangeSize), 0
		for _, record := range records {
			expected[offset/rangeSize] += record
			offset += len(record)
		}
		check.Equal(t, splitRecords(random, []byte(text), rangeSize), expected)
		check.Equal(t, skipHeader(text, 3+random.IntN(20)), text[len(records[0]):])
	}
}

func TestRecordIndex_ArbitraryQuotes(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 500 {
		text := generateText(random, "a ,\"\"\n\n", 80)
		check.Equal(t, strings.Join(splitRecords(random, text, 1+random.IntN(20)), ""), string(text))
	}
}

func TestRecordIndex_StrayQuotes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	lines := []string{
		"\"never closed\n", "5\" disk\n", "said \"hi\n", "a,\"b\n", "plain\n", "\"c\" d\n", "\"open\n", "end\n",
	}
	text := strings.Join(lines, "")
	ranges := splitRecords(random, []byte(text), 1)
	check.Equal(t, slices.DeleteFunc(ranges, func(part string) bool { return part == "" }), lines)
	check.Equal(t, skipHeader(text, 5), text[len(lines[0]):])

	body := strings.Repeat("plain\n", maxHeaderRest/5)
	check.Equal(t, skipHeader(lines[0]+body, 1<<16) == body, true)
}

func TestRecordIndex_ReadsEachByteOnce(t *testing.T) {
	const rangeSize = 16
	for _, first := range []string{"id,text\n", "\"never closed\n"} {
		for _, line := range []string{"1,plain\n", "2,\"a\nb\"\n", "\"stray\n"} {
			file := &countingFile{text: []byte(first + strings.Repeat(line, 1000)), chunkSize: 64}
			index := NewRecordIndex(rangeSize)
			for boundary := 0; boundary < len(file.text); boundary += rangeSize {
				check.Must(index.AlignBoundary(int64(boundary), file.read))
			}
			check.Equal(t, file.readCount <= len(file.text), true)
		}
	}
}

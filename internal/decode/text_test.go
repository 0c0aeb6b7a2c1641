package decode_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/decode"
)

func readText(data []byte, chunkSize int) (string, error) {
	var text strings.Builder
	err := decode.CopyText(&text, writeBytes(data, chunkSize))
	return text.String(), err
}

func TestCopyText_EncodedInput(t *testing.T) {
	text := append(generateLines(1, 100), "école 😀"...)
	for _, command := range []string{
		"cat", "gzip", "bzip2", "xz -0", "zstd", "lz4", "gzip | zstd",
		"iconv -f UTF-8 -t UTF-16", "iconv -f UTF-8 -t UTF-32", "iconv -f UTF-8 -t UTF-16 | gzip",
	} {
		encoded := runShell(t, command, text)
		for _, chunkSize := range []int{1, 300, len(encoded)} {
			check.Equal(t, check.Must(readText(encoded, chunkSize)), string(text))

			var actual strings.Builder
			check.OK(t, decode.CopyFileText(&actual, int64(len(encoded)), writeBytes(encoded, chunkSize)))
			check.Equal(t, actual.String(), string(text))
		}
	}
}

func TestCopyText_TextThatStartsLikeAFormat(t *testing.T) {
	for _, text := range []string{"", "BZh9 and more", "PAR1\t2\n", "ORCL\x0112.5\n", "Obj\x01b\n", "070701,x\n"} {
		check.Equal(t, check.Must(readText([]byte(text), 2)), text)
	}
}

func TestCopyText_UnreadableInput(t *testing.T) {
	for command, expected := range map[string]string{
		"cat >a; tar cf - a":                    "tar",
		"cat >a; tar --format=posix -czf - a":   "tar",
		`printf 'PK\003\004'; cat`:              "zip",
		`printf '7z\274\257\047\034'; cat`:      "7z",
		`printf 'PAR1\025\000'; cat`:            "Parquet",
		"gzip | head -c 30":                     "not whole gzip",
		"gzip | gzip | gzip | gzip | gzip":      "more than 4 layers",
		"iconv -f UTF-8 -t UTF-16 | head -c 31": "UTF-16 input ends in the middle of a character",
	} {
		_, err := readText(runShell(t, command, generateLines(1, 10)), 100)
		check.Fails(t, err, expected)
	}
}

func TestCopyText_FillOrWriterFails(t *testing.T) {
	cause := errors.New("injected")
	for _, command := range []string{"cat", "head -1", "gzip", "iconv -f UTF-8 -t UTF-16"} {
		data := runShell(t, command, generateLines(1, 100))
		check.Is(t, decode.CopyText(failingWriter{cause}, writeBytes(data, 100)), cause)
		fill := func(w io.Writer) error { return errors.Join(writeBytes(data, 100)(w), cause) }
		check.Is(t, decode.CopyText(io.Discard, fill), cause)
	}
}

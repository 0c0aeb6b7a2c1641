package decode_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/decode"
)

func encodeBytes(name string, data []byte) ([]byte, error) {
	var encoded bytes.Buffer
	err := decode.EncodeForName(name, writeBytes(data, 7))(&encoded)
	return encoded.Bytes(), err
}

func TestEncodeForName_NoCodecSuffix(t *testing.T) {
	check.Equal(t, string(check.Must(encodeBytes("out.txt", []byte("a\n")))), "a\n")
}

func TestEncodeForName_PlainOutput(t *testing.T) {
	for _, tool := range tools {
		for _, text := range [][]byte{nil, []byte("a"), generateLines(1, 500)} {
			encoded := check.Must(encodeBytes("out"+tool.suffix, text))
			check.Equal(t, decode.IsCompressed(encoded), true)
			check.Equal(t, string(runShell(t, tool.command+" -dc", encoded)), string(text))
		}
	}
}

func TestEncodeForName_CompressedOutput(t *testing.T) {
	text := generateLines(2, 100)
	for _, source := range tools {
		member := runShell(t, source.command+" -c", text)
		output := slices.Concat(member, member)
		for _, target := range tools {
			encoded := check.Must(encodeBytes("out"+target.suffix, output))
			check.Equal(t, bytes.Equal(encoded, output), source == target)
			check.Equal(t, string(runShell(t, target.command+" -dc", encoded)), string(text)+string(text))
		}
	}
}

func TestEncodeForName_InvalidCompressedOutput(t *testing.T) {
	for _, tool := range tools {
		member := runShell(t, tool.command+" -c", generateLines(3, 100))
		for _, output := range [][]byte{member[:len(member)-1], slices.Concat(member, []byte("plain text\n"))} {
			for _, name := range []string{"out.gz", "out" + tool.suffix} {
				_, err := encodeBytes(name, output)
				check.Fails(t, err, "starts as "+tool.command+" data")
			}
		}
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestEncodeForName_FillOrWriterFails(t *testing.T) {
	cause := errors.New("injected")
	text := generateLines(4, 100)
	for _, output := range [][]byte{text, runShell(t, "gzip", text), runShell(t, "xz", text)} {
		check.Is(t, decode.EncodeForName("out.gz", writeBytes(output, 100))(failingWriter{cause}), cause)
		fill := func(w io.Writer) error { return errors.Join(writeBytes(output, 100)(w), cause) }
		check.Is(t, decode.EncodeForName("out.gz", fill)(io.Discard), cause)
	}
}

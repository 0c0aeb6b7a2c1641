package shuffle

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/peer"
)

// joinOutputs returns the join of task outputs, as it is saved under name.
func joinOutputs(t *testing.T, name string, newlines Newlines, outputs ...string) (string, error) {
	file := check.Must(disk.NewScratch(t.TempDir()))
	defer file.Close()
	output := Output{Parts: map[Part][]Segment{}}
	for i, text := range outputs {
		segment := Segment{Header: Header{Index: i}, File: file.File, Offset: file.End}
		check.Must(io.WriteString(io.MultiWriter(file, &segment.Digest), text))
		output.Parts[Lines] = append(output.Parts[Lines], segment)
	}
	exchange := &Exchange{Store: new(Store), Peers: new(peer.Client)}
	exchange.Store.Put(uuid.Nil, "attempt", output)
	sources := []Source{{Attempts: []string{"attempt"}, Sizes: output.Sizes()}}
	var joined strings.Builder
	err := decode.EncodeForName(name, func(w io.Writer) error {
		return exchange.Join(t.Context(), w, uuid.Nil, sources, Lines, newlines)
	})(&joined)
	return joined.String(), err
}

func TestJoin_OutputsThatAreNotPlainText(t *testing.T) {
	for _, output := range []string{
		"BZh9\x17rE8P\x90\x00\x00\x00\x00", "\x04\x22\x4d\x18data", "\x02\x21\x4c\x18data",
		"\x50\x2a\x4d\x18\x01\x00\x00\x00x", "LZIP\x01data", "\xff\x06\x00\x00sNaPpY", "\xff\xfea\x00\n\x00",
	} {
		check.Equal(t, check.Must(joinOutputs(t, "out", After, output, "", output)), output+output)
	}
}

func TestJoin_MixedOutputsIntoCompressedFile(t *testing.T) {
	var member bytes.Buffer
	writer := gzip.NewWriter(&member)
	_, err := io.WriteString(writer, "a\n")
	check.OK(t, errors.Join(err, writer.Close()))
	compressed := member.String()
	for _, newlines := range []Newlines{Never, Between} {
		joined := check.Must(joinOutputs(t, "out.gz", newlines, compressed, "", compressed))
		check.Equal(t, joined, compressed+compressed)
		_, err = joinOutputs(t, "out.gz", newlines, "plain", compressed)
		check.Fails(t, err, "task 0", "plain", "task 1", "gzip")
		_, err = joinOutputs(t, "out.gz", newlines, compressed, "plain")
		check.Fails(t, err, "starts as gzip data", "mixed")
	}
}

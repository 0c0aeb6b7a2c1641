package decode

import (
	"bufio"
	"fmt"
	"io"

	"github.com/urmia/urmia/internal/disk"
)

// EncodeForName returns a function that writes the output of fill in the codec that the suffix of name
// selects, or fill itself if the suffix selects none. Output that is already in that codec is verified
// and copied, and output in another codec is transcoded.
//
// If fill joins task outputs, it must pass its writer to the join unwrapped: see [RequiresOneFormat].
func EncodeForName(name string, fill func(io.Writer) error) func(io.Writer) error {
	target := findCodecByName(name)
	if target == nil {
		return fill
	}
	return func(w io.Writer) error {
		return runPipe(
			func(pipe io.Writer) error { return fill(encoderInput{pipe}) },
			func(pipe io.Reader) error { return encode(w, pipe, target) },
		)
	}
}

type encoderInput struct{ io.Writer }

// RequiresOneFormat reports whether w comes from [EncodeForName]. Such a writer detects the format from
// the first bytes, so the caller must not write both plain and compressed outputs to it.
func RequiresOneFormat(w io.Writer) bool {
	_, isEncoder := w.(encoderInput)
	return isEncoder
}

func encode(w io.Writer, r io.Reader, target *codec) error {
	output := bufio.NewReader(r)
	head, _ := output.Peek(HeadSize) // a pipe returns its error again
	actual := detectCodec(head)
	describe := func(cause error) error {
		return fmt.Errorf("the output starts as %s data, but is truncated or mixed with other data: %w",
			actual.name, cause)
	}
	switch actual {
	case nil:
		return compress(w, output, target)
	case target:
		return disk.Copy(io.Discard, newDecoder(actual, io.TeeReader(output, w), describe))
	}
	return compress(w, newDecoder(actual, output, describe), target)
}

func compress(w io.Writer, r io.Reader, target *codec) error {
	buffered := bufio.NewWriterSize(w, disk.BufferSize/4) // some compressors write a few bytes at a time
	compressor, err := target.newWriter(buffered)
	if err != nil {
		return err
	}
	if err := disk.Copy(compressor, r); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

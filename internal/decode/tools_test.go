package decode_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"testing"

	"github.com/urmia/urmia/internal/decode"
)

// A tool is the standard command of a codec.
type tool struct{ command, suffix string }

var tools = []tool{{"gzip", ".gz"}, {"bzip2", ".bz2"}, {"xz", ".xz"}, {"zstd", ".zst"}, {"lz4", ".lz4"}}

// runShell returns the output of script for input, and fails the test if script fails.
func runShell(t *testing.T, script string, input []byte) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), "sh", "-c", script)
	command.Dir = t.TempDir()
	command.Stdin = bytes.NewReader(input)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, &stderr)
	}
	return output
}

// generateLines returns lineCount lines that depend only on seed.
func generateLines(seed uint64, lineCount int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	for range lineCount {
		text = fmt.Appendf(text, "key%d\t%x\n", random.IntN(50), random.Uint32())
	}
	return text
}

func decodeBytes(name string, data []byte) (string, error) {
	decoded, err := io.ReadAll(decode.Reader(name, bytes.NewReader(data)))
	return string(decoded), err
}

// writeBytes returns a fill function that writes data in chunks of chunkSize bytes.
func writeBytes(data []byte, chunkSize int) func(io.Writer) error {
	return func(w io.Writer) error {
		for start := 0; start < len(data); start += chunkSize {
			if _, err := w.Write(data[start:min(start+chunkSize, len(data))]); err != nil {
				return err
			}
		}
		return nil
	}
}

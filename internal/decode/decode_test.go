package decode_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/decode"
)

// skippableFrame is metadata that zstd and lz4 ignore.
const skippableFrame = "\x5e\x2a\x4d\x18\x03\x00\x00\x00abc"

// compressors has, for each suffix, commands that use the features of its format.
var compressors = map[string][]string{
	".gz":  {"gzip -1", "cat >name && gzip -9c name"},
	".bz2": {"bzip2 -1"},
	".xz": {
		"xz -0", "xz -0 --block-size=60", "xz -0 -T2 --block-size=60", "xz -0 --check=none", "xz -0 --check=sha256",
		"xz --check=crc32 --x86 --lzma2=preset=0", "xz --delta=dist=2 --arm --lzma2=preset=0",
	},
	".zst": {"zstd", "zstd --no-check", "cat >name && zstd -c name"},
	".lz4": {"lz4", "lz4 --no-frame-crc", "cat >name && lz4 -c -BX -BD -B4 --content-size name"},
}

func TestReader_TruncatedAtEveryByte(t *testing.T) {
	for suffix, commands := range compressors {
		for seed, command := range commands {
			first, second := generateLines(uint64(seed), 10), generateLines(uint64(seed)+100, 2)
			members := [][]byte{runShell(t, command, first), runShell(t, command, nil), runShell(t, command, second)}
			file := slices.Concat(members...)
			expectedBySize := map[int]string{
				len(members[0]):                   string(first),
				len(members[0]) + len(members[1]): string(first),
				len(file):                         string(first) + string(second),
			}
			for size := range len(file) + 1 {
				actual, err := decodeBytes("a"+suffix, file[:size])
				expected, isComplete := expectedBySize[size]
				if isComplete != (err == nil) || isComplete && actual != expected {
					t.Fatalf("%s: the first %d of %d bytes give %q, %v", command, size, len(file), actual, err)
				}
			}
		}
	}
}

func TestReader_TruncatedSkippableFrame(t *testing.T) {
	for _, tool := range []tool{{"zstd", ".zst"}, {"lz4", ".lz4"}} {
		member := runShell(t, tool.command, []byte("a\n"))
		for size := 1; size < len(skippableFrame); size++ {
			_, err := decodeBytes("a"+tool.suffix, slices.Concat(member, []byte(skippableFrame[:size])))
			check.Fails(t, err, "not whole")
		}
	}
}

func TestReader_FilesThatTheToolAccepts(t *testing.T) {
	text := generateLines(1, 10_000) // several blocks
	for _, tool := range tools {
		var files [][]byte
		for _, command := range compressors[tool.suffix] {
			files = append(files, runShell(t, strings.ReplaceAll(command, "size=60", "size=60000"), text))
		}
		member := runShell(t, tool.command+" -1", text[:100])
		switch tool.command {
		case "gzip", "bzip2":
			for _, size := range []int{1, 2, 3, 512} {
				files = append(files, slices.Concat(member, make([]byte, size)))
			}
		case "xz":
			files = append(files, slices.Concat(member, make([]byte, 4), member, make([]byte, 512)))
		case "zstd":
			files = append(files, runShell(t, "zstd --long=24", text), runShell(t, "gzip", text))
		case "lz4":
			files = append(files, runShell(t, "lz4 -l", text))
		}
		if tool.command == "zstd" || tool.command == "lz4" {
			files = append(files, slices.Concat([]byte(skippableFrame), member, []byte(skippableFrame)))
		}
		for i, file := range files {
			actual, err := decodeBytes("a"+tool.suffix, file)
			if err != nil || actual != string(runShell(t, tool.command+" -dc", file)) {
				t.Errorf("%s file %d: %d bytes, %v", tool.command, i, len(actual), err)
			}
		}
	}
}

func TestReader_UnsupportedFeature(t *testing.T) {
	for _, test := range []struct{ name, command, feature string }{
		{"a.xz", "xz --arm64 --lzma2=preset=0", "ARM64"},
		{"a.xz", "xz -0 --format=lzma", "lzma"},
		{"a.gz", "gzip; echo text", "trailing data"},
		{"a.gz", "gzip </dev/null; head -c 8 /dev/zero; gzip", "trailing data"},
		{"a.bz2", "bzip2; echo text", "trailing data"},
		{"a.zst", "split -l 2 && zstd -q --train --maxdict=1000 -o d x* && zstd -c -D d xaa", "dictionary"},
	} {
		_, err := decodeBytes(test.name, runShell(t, test.command, generateLines(1, 200)))
		check.Fails(t, err, test.feature)
	}
}

func TestReader_SourceFails(t *testing.T) {
	cause := errors.New("injected")
	for _, tool := range tools {
		member := runShell(t, tool.command+" -1", generateLines(1, 100))
		for _, size := range []int{0, len(member) / 2, len(member)} {
			source := io.MultiReader(bytes.NewReader(member[:size]), iotest.ErrReader(cause))
			_, err := io.ReadAll(decode.Reader("a"+tool.suffix, source))
			check.Is(t, err, cause)
		}
	}
}

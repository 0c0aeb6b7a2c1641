package decode

import (
	"bufio"
	"encoding/binary"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

// A codec is a compression format in which concatenated files form a valid file.
type codec struct {
	name      string
	suffixes  []string
	newReader func(*bufio.Reader) (io.Reader, error)
	newWriter func(io.Writer) (io.WriteCloser, error)
}

var (
	gzipCodec = &codec{
		name:      "gzip",
		suffixes:  []string{".gz", ".gzip", ".bgz"},
		newReader: newGzipReader,
		newWriter: func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	}
	bzip2Codec = &codec{
		name:      "bzip2",
		suffixes:  []string{".bz2"},
		newReader: newBzip2Reader,
		newWriter: func(w io.Writer) (io.WriteCloser, error) {
			return bzip2.NewWriter(w, &bzip2.WriterConfig{Level: bzip2.BestCompression})
		},
	}
	xzCodec = &codec{
		name:      "xz",
		suffixes:  []string{".xz"},
		newReader: newXZReader,
		newWriter: func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) },
	}
	zstdCodec = &codec{
		name:      "zstd",
		suffixes:  []string{".zst", ".zstd"},
		newReader: newZstdReader,
		newWriter: func(w io.Writer) (io.WriteCloser, error) {
			return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		},
	}
	lz4Codec = &codec{
		name:      "lz4",
		suffixes:  []string{".lz4"},
		newReader: func(r *bufio.Reader) (io.Reader, error) { return lz4.NewReader(r), nil },
		newWriter: func(w io.Writer) (io.WriteCloser, error) { return lz4.NewWriter(w), nil },
	}
)

func getSuffix(name string) string { return strings.ToLower(path.Ext(name)) }

// findCodecByName returns the codec that the suffix of name selects, or nil.
func findCodecByName(name string) *codec {
	suffix := getSuffix(name)
	for _, c := range []*codec{gzipCodec, bzip2Codec, xzCodec, zstdCodec, lz4Codec} {
		if slices.Contains(c.suffixes, suffix) {
			return c
		}
	}
	return nil
}

// detectCodec returns the codec whose magic number starts head, or nil.
func detectCodec(head []byte) *codec {
	switch {
	case hasPrefix(head, "\x1f\x8b\x08"):
		return gzipCodec
	case hasPrefix(head, "\xfd7zXZ\x00"):
		return xzCodec
	case hasPrefix(head, "\x28\xb5\x2f\xfd"):
		return zstdCodec
	case hasPrefix(head, "\x04\x22\x4d\x18", "\x02\x21\x4c\x18"): // the frame format and the legacy format
		return lz4Codec
	case isBzip2(head):
		return bzip2Codec
	case isSkippableFrame(head):
		return detectAfterSkippableFrames(head)
	}
	return nil
}

// isBzip2 also requires the magic number of a block or of the stream's end, since "BZh9" could be text.
func isBzip2(head []byte) bool {
	return len(head) > 4 && hasPrefix(head, "BZh") && hasPrefix(head[4:], "1AY&SY", "\x17rE8P\x90")
}

// skippableHeaderSize covers the magic number and the length of a skippable frame.
const skippableHeaderSize = 8

// isSkippableFrame reports whether head starts with a metadata frame, which zstd and lz4 share.
func isSkippableFrame(head []byte) bool {
	return len(head) >= skippableHeaderSize && binary.LittleEndian.Uint32(head)&^0xf == 0x184d2a50
}

// detectAfterSkippableFrames returns lz4 if head shows an lz4 frame next, and otherwise zstd.
func detectAfterSkippableFrames(head []byte) *codec {
	for isSkippableFrame(head) {
		frameSize := skippableHeaderSize + int64(binary.LittleEndian.Uint32(head[4:]))
		head = head[min(frameSize, int64(len(head))):]
	}
	if detectCodec(head) == lz4Codec {
		return lz4Codec
	}
	return zstdCodec
}

func hasPrefix(data []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(data) >= len(prefix) && data[0] == prefix[0] && string(data[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}

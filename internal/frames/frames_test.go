package frames

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
)

func encode(t check.T, files [][]byte, cause error) []byte {
	var stream bytes.Buffer
	w := NewWriter(&stream)
	for i, file := range files {
		check.OK(t, w.File(i, func(w io.Writer) error {
			_, err := w.Write(file)
			return err
		}))
	}
	check.OK(t, w.Close(cause))
	return stream.Bytes()
}

func decode(stream []byte) (files [][]byte, err error) {
	r := NewReader(bytes.NewReader(stream))
	err = Each(r, func(int) error {
		file, err := io.ReadAll(r)
		files = append(files, file)
		return err
	})
	return files, err
}

func TestAStreamIsWholeOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "files")
		stream := encode(t, files, nil)
		got, err := decode(stream)
		check.OK(t, err)
		check.Equal(t, got, files)

		_, err = decode(stream[:rapid.IntRange(0, len(stream)-1).Draw(t, "cut")])
		check.Is(t, err, io.ErrUnexpectedEOF)
		_, err = decode(encode(t, files, job.Errorf(job.NotFound, "gone")))
		check.Is(t, err, job.NotFound)
	})
}

// FuzzReader insists that whatever is read as a whole stream is written and read back the same.
func FuzzReader(f *testing.F) {
	f.Add([]byte("H\x00\x00\x00\x03\"a\"D\x00\x00\x00\x02hiE\x00\x00\x00\x00Z\x00\x00\x00\x00"))
	f.Add([]byte("H\xff\xff\xff\xffX\x00\x00\x00\x02{}"))
	rewrite := func(stream []byte) ([]byte, error) {
		var out bytes.Buffer
		r, w := NewReader(bytes.NewReader(stream)), NewWriter(&out)
		err := Each(r, func(header string) error {
			content, err := io.ReadAll(r)
			return errors.Join(err, w.File(header, func(w io.Writer) error { return disk.Copy(w, bytes.NewReader(content)) }))
		})
		err = errors.Join(err, w.Close(nil))
		return out.Bytes(), err
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if once, err := rewrite(stream); err == nil {
			check.Equal(t, check.Must(rewrite(once)), once)
			_, err = rewrite(once[:len(once)-1])
			check.Fails(t, err, "stopped short")
		}
	})
}

package inplace

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/metadata"
)

// A hookedBuffer calls hook before its first write.
type hookedBuffer struct {
	content bytes.Buffer
	hook    func()
}

func (b *hookedBuffer) Write(data []byte) (int, error) {
	if b.content.Len() == 0 {
		b.hook()
	}
	return b.content.Write(data)
}

func overwriteAt(path string, offset int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte("x\n"), offset)
	return errors.Join(err, file.Close())
}

func TestSnapshot_FileChangesDuringRead(t *testing.T) {
	content := strings.Repeat("a\n", disk.BufferSize)
	appendLine := func(path string) error { return overwriteAt(path, int64(len(content))) }
	readers := map[string]func(io.Writer, metadata.File) error{
		"put":    CopyListedSnapshot,
		"export": func(w io.Writer, file metadata.File) error { return ReadSnapshotFrom(Local, w, file, 0) },
	}
	for _, test := range []struct {
		name     string
		change   func(path string) error
		expected string
	}{
		{"appended", appendLine, ""},
		{"chmod", func(path string) error { return os.Chmod(path, 0o600) }, ""},
		{"appended.gz", appendLine, "still being written"},
		{"truncated", func(path string) error { return os.Truncate(path, 0) }, "truncated"},
		{"rewritten", func(path string) error { return overwriteAt(path, 0) }, "rewritten"},
		{"rewritten and appended", func(path string) error {
			return errors.Join(overwriteAt(path, 0), appendLine(path))
		}, "rewritten"},
		{"rewritten with the old mtime", func(path string) error {
			modified := check.Must(os.Stat(path)).ModTime()
			return errors.Join(overwriteAt(path, 0), os.Chtimes(path, modified, modified))
		}, "rewritten"},
	} {
		for readerName, read := range readers {
			t.Run(readerName+"/"+test.name, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), test.name)
				check.OK(t, os.WriteFile(path, []byte(content), 0o644))
				listed, _, _ := FindLocal(path)
				buffer := &hookedBuffer{hook: func() { check.OK(t, test.change(path)) }}
				err := read(buffer, listed)
				if test.expected != "" {
					check.Fails(t, err, test.expected)
					return
				}
				check.OK(t, err)
				check.Equal(t, buffer.content.String() == content, true)
			})
		}
	}
}

func TestSnapshot_TruncatedAfterListing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	check.OK(t, os.WriteFile(path, []byte("a\n"), 0o644))
	listed, _, _ := FindLocal(path)
	check.OK(t, os.Truncate(path, 0))
	check.Is(t, CopyListedSnapshot(io.Discard, listed), errTruncatedDuringRead)
}

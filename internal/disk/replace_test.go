package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

func listNames(dir string) (names []string) {
	for _, entry := range check.Must(os.ReadDir(dir)) {
		names = append(names, entry.Name())
	}
	return names
}

func writeNew(w io.Writer) error {
	_, err := io.WriteString(w, "new")
	return err
}

func disableUnnamedFiles(t *testing.T) {
	openUnnamed = func(string) (int, error) { return 0, errors.ErrUnsupported }
	t.Cleanup(func() { openUnnamed = openUnnamedFile })
}

func TestReplace_NoNameWhileWriting(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("unnamed files need Linux")
	}
	dir := t.TempDir()
	check.OK(t, Replace(dir+"/file", true, func(w io.Writer) error {
		check.Equal(t, listNames(dir), nil)
		return writeNew(w)
	}))
	check.Equal(t, listNames(dir), []string{"file"})
}

func TestReplace_ExistingFile(t *testing.T) {
	test := func(t *testing.T) {
		dir := t.TempDir()
		file, link := dir+"/file", dir+"/link"
		check.OK(t, errors.Join(os.WriteFile(file, []byte("old"), 0o600), os.Symlink("file", link)))
		check.Is(t, Replace(link, true, func(w io.Writer) error { return errors.Join(writeNew(w), io.EOF) }), io.EOF)
		check.Equal(t, string(check.Must(os.ReadFile(file))), "old")
		check.OK(t, Replace(link, true, writeNew))
		check.Equal(t, string(check.Must(os.ReadFile(file))), "new")
		check.Equal(t, check.Must(os.Stat(file)).Mode(), 0o600)
		check.Equal(t, listNames(dir), []string{"file", "link"})
	}
	t.Run("default", test)
	disableUnnamedFiles(t)
	t.Run("portable", test)
}

func TestReplace_PortablePathRemovesOnlyAbandonedFiles(t *testing.T) {
	disableUnnamedFiles(t)
	dir := t.TempDir()
	check.OK(t, errors.Join(os.WriteFile(newTempPath(dir), nil, 0o644), os.WriteFile(dir+"/.urmia-mine", nil, 0o644)))
	check.OK(t, Replace(dir+"/outer", false, func(io.Writer) error {
		cleanedDirs.Clear() // as in another process
		return Replace(dir+"/inner", false, writeNew)
	}))
	check.Equal(t, listNames(dir), []string{".urmia-mine", "inner", "outer"})
}

func TestDurableBatch_SyncsEachChangedDirectoryOnce(t *testing.T) {
	root := check.Must(filepath.EvalSymlinks(t.TempDir()))
	var mu sync.Mutex
	var synced []string
	original := syncDirectory
	t.Cleanup(func() { syncDirectory = original })
	syncDirectory = func(dir string) error {
		mu.Lock()
		defer mu.Unlock()
		synced = append(synced, strings.Replace(dir, root, "root", 1))
		return original(dir)
	}

	var batch DurableBatch
	for _, path := range []string{root + "/a/b/1", root + "/a/b/2", root + "/a//c/3"} {
		check.OK(t, batch.MakeParents(path))
		check.OK(t, batch.Replace(path, func(file *os.File) error { return writeNew(file) }))
	}
	check.OK(t, batch.Sync())
	slices.Sort(synced)
	check.Equal(t, synced, []string{"root", "root/a", "root/a//c", "root/a/b"})

	synced = nil
	check.OK(t, Replace(root+"/a/b/1", true, writeNew))
	check.Equal(t, synced, []string{"root/a/b"})
}

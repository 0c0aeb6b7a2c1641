package inplace

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/metadata"
)

func write(t *testing.T, path, content string, flags int) {
	check.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file := check.Must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o644))
	check.Must(file.WriteString(content))
	check.OK(t, file.Close())
}

func TestExportsMatchAndFollowNoLinkOut(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"secret", "logs/a.gz", "logs/x[1]", "logs/x1", "logs/caf\xe9/b.gz", "logs/caf\xe9/c"} {
		write(t, filepath.Join(dir, name), "x", 0)
	}
	for link, target := range map[string]string{"in": "x1", "out": "../secret", "up": ".."} {
		check.OK(t, os.Symlink(target, filepath.Join(dir, "logs", link)))
	}
	check.OK(t, syscall.Mkfifo(filepath.Join(dir, "logs", "pipe"), 0o600))
	exports := check.Must(NewExports("n", map[string]string{"logs": filepath.Join(dir, "logs")}))

	all := "a.gz caf\xe9/b.gz caf\xe9/c in x1 x[1]"
	for input, want := range map[string]string{
		"/nodes": all, "/nodes/n/logs": all, "/nodes/**": all, "/nodes/*/*/**/*.gz": "a.gz caf\xe9/b.gz",
		"/nodes/n/logs/x[1]": "x[1]", "/nodes/n/logs/c*": "caf\xe9/b.gz caf\xe9/c", "/nodes/*/logs/x1": "x1",
		"/nodes/n/other": "", "/nodes/m/logs": "", "/nodes/n/logs/*/secret": "", "/nodes/n/logs/none/*": "",
	} {
		var names []string
		for _, file := range check.Must(Match(exports, input, true)).Files {
			names = append(names, strings.TrimPrefix(file.Name, "/nodes/n/logs/"))
		}
		check.Equal(t, input+": "+strings.Join(names, " "), input+": "+want)
	}
	check.Contains(t, strings.Join(check.Must(Match(exports, "/nodes", true)).Skipped, "\n"), "logs/out", "logs/up", "logs/pipe")
	for _, name := range []string{"/nodes/n/logs/out", "/nodes/n/logs/up/secret", "/nodes/n/logs/../secret"} {
		_, err := Match(exports, name, true)
		check.Fails(t, err, name, "escapes")
		_, err = Open(exports, metadata.File{Name: name})
		check.Fails(t, err, "escapes")
	}
}

func TestALogThatChanges(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	list := func() metadata.File {
		write(t, log, "one\n", os.O_TRUNC)
		return check.Must(Match(Local, log, true)).Files[0]
	}
	open := func(listed metadata.File) *Handle {
		h := check.Must(Open(Local, listed))
		t.Cleanup(func() { check.OK(t, h.Close()) })
		return h
	}

	listed := list()
	write(t, log, "two\nthr", os.O_APPEND)
	h := open(listed)
	check.Equal(t, string(check.Must(io.ReadAll(h.Reader()))), "one\ntwo\n")
	check.OK(t, h.Verify())

	for appended, want := range map[string]error{"two\n": nil, "tw": ErrGrowing} {
		h = open(list())
		write(t, log, appended, os.O_APPEND)
		check.Must(io.ReadAll(h.Reader()))
		check.Is(t, h.Verify(), want)
	}

	for needsAll, want := range map[bool]error{false: nil, true: ErrUnfinished} {
		h = check.Must(Open(Local, list()))
		write(t, log, "two\nthr", os.O_APPEND)
		copied, err := h.Copy(log+".copy", needsAll)
		if check.Is(t, err, want); err == nil {
			check.Equal(t, string(check.Must(io.ReadAll(copied.Reader()))), "one\ntwo\n")
			check.OK(t, copied.Close())
		}
	}

	h = open(list())
	write(t, log, "", os.O_TRUNC)
	check.Is(t, h.Verify(), errReplaced)

	listed = list()
	check.OK(t, os.Rename(log, log+".1"))
	write(t, log, "new\n", 0)
	_, err := Open(Local, listed)
	check.Is(t, err, errReplaced)
}

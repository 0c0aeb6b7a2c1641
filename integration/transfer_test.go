package integration

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

const (
	// transferSize exceeds all socket buffers, so a sender is still reading its file at pauseOffset.
	transferSize = 12 << 20
	pauseOffset  = 256 << 10
)

// A pausingProxy forwards connections. It pauses each direction after pauseOffset bytes, until resume is called.
type pausingProxy struct {
	addr   string
	paused chan struct{}
	resume func()
}

func startPausingProxy(t *testing.T, target string) *pausingProxy {
	listener := check.Must(net.Listen("tcp", "127.0.0.1:0"))
	resumed := make(chan struct{})
	proxy := &pausingProxy{addr: listener.Addr().String(), paused: make(chan struct{})}
	proxy.resume = sync.OnceFunc(func() { close(resumed) })
	reportPause := sync.OnceFunc(func() { close(proxy.paused) })
	t.Cleanup(proxy.resume)
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(to, from net.Conn) {
		defer to.Close()
		if _, err := io.CopyN(to, from, pauseOffset); err != nil {
			return
		}
		reportPause()
		<-resumed
		_, _ = io.Copy(to, from) // either end may have gone
	}
	go func() {
		for {
			downstream, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", target)
			if err != nil {
				_ = downstream.Close()
				continue
			}
			go forward(upstream, downstream)
			go forward(downstream, upstream)
		}
	}()
	return proxy
}

func createSparseFile(t *testing.T, path string) {
	check.OK(t, errors.Join(os.WriteFile(path, []byte("first\n"), 0o644), os.Truncate(path, transferSize)))
}

func TestPut_FileChangesDuringUpload(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1)
	upload := func(command, change string) outcome {
		dir := t.TempDir()
		createSparseFile(t, filepath.Join(dir, "source"))
		proxy := startPausingProxy(t, c.Addr())
		startShell := func(script string) func() outcome {
			shell := exec.Command("sh", "-c", script, binary)
			shell.Dir = dir
			shell.Env = slices.Concat(os.Environ(), c.Env(), []string{"URMIA_ADDR=" + proxy.addr})
			return begin(t, shell)
		}
		wait := startShell(`exec "$0" ` + command)
		check.Receive(t, proxy.paused)
		startShell(change)().succeeded(t)
		proxy.resume()
		return wait()
	}
	c.put("object", "old\n")
	for _, test := range []struct{ command, change string }{
		{"put source object", ": >source"},
		{"put source object", "echo other 1<>source"},
		{"put source object", "echo other >new; mv new source"},
		{"put - object <source", ": >source"},
		{"job submit -m cat -s source object", ": >source"},
	} {
		upload(test.command, test.change).failed(t, "source", "while it was read")
		check.Equal(t, c.urmia("cat", "object") == "old\n", true)
	}
	upload("put source object", "echo more >>source").succeeded(t)
	check.Contains(t, c.urmia("ls", "-l", "object"), fmt.Sprint(transferSize))
}

func TestGet_KilledDuringDownload(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1)
	c.put("object", strings.Repeat("x", 4*pauseOffset))
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		dir := t.TempDir()
		get := c.Command("get", "--addr", startPausingProxy(t, c.Addr()).addr, "object", dir)
		wait := begin(t, get)
		check.Eventually(t, "get has opened its output file", func() bool {
			descriptors := check.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", get.Process.Pid)))
			return slices.ContainsFunc(descriptors, func(descriptor string) bool {
				target, _ := os.Readlink(descriptor) // it may have been closed
				return strings.HasPrefix(target, dir+"/")
			})
		})
		check.OK(t, get.Process.Signal(signal))
		wait()
		check.Equal(t, get.ProcessState.Sys().(syscall.WaitStatus).Signal(), signal)
		check.Equal(t, len(check.Must(os.ReadDir(dir))), 0)
	}
}

func TestRun_SIGHUP(t *testing.T) {
	t.Parallel()
	hangUp := func(envOption, dir string, g *gate) (wait func() outcome) {
		run := exec.Command("env", envOption, "TMPDIR="+dir, binary, "run", "--range", "1:1",
			"-m", "cat", "-m", g.before("cat"), "--save", filepath.Join(dir, "out"))
		wait = begin(t, run)
		g.next()
		check.OK(t, run.Process.Signal(syscall.SIGHUP))
		return wait
	}
	dir := t.TempDir()
	check.Equal(t, hangUp("--default-signal=HUP", dir, newGate(t))().exit, -1)
	check.Equal(t, len(check.Must(os.ReadDir(dir))), 0)

	g := newGate(t)
	wait := hangUp("--ignore-signal=HUP", dir, g)
	g.open()
	wait().succeeded(t)
	check.Equal(t, string(check.Must(os.ReadFile(filepath.Join(dir, "out")))), "1\n")
}

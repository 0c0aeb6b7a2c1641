// Package launch runs tasks, and makes sure that they end.
//
// A launcher is a small child process, a copy of this program, that runs one task at a time. It is
// confined once, and its tasks inherit that, so a task costs one spawn. It holds no key. Whatever a
// task leaves running falls to the launcher, which kills it; and when the runner dies, the launcher
// sees its socket close, and kills the task.
//
// A program that imports this package becomes a launcher, before main, when it is started as one.
package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
)

const processName = "urmia-launcher"

// A Task is a pipeline to run.
type Task struct {
	Stages [][]string
	// IsScript gives the stages command.ReportDescriptor, and NeedsWait gives them command.WaitDescriptor.
	IsScript, NeedsWait bool
	// Env is the same for many tasks, and is sent once for them. Settings are added to it.
	Env, Settings []string
	// Dir is the working directory; empty means the runner's own.
	Dir string
	// Seed, if set, makes Dir a scratch directory: it is emptied, and given a link to each entry of Seed.
	Seed string

	// The limits. Zero means none.
	Timeout     time.Duration
	Memory      int64
	OutputLimit int64

	// Offset is where in the output file standard output starts.
	Offset int64
}

// A Result is how a task ended.
type Result struct {
	// Statuses has each stage's exit status, or 128 plus its signal.
	Statuses []int
	// Reported has the distinct statuses that a script wrote to command.ReportDescriptor.
	Reported []int
	// DroppedMatches is set if a grep wrote that it omitted matching lines of a binary file.
	DroppedMatches bool
	// Stopped says why the launcher ended the task, or could not start it.
	Stopped string
	Output  disk.Digest
	Stderr  []byte     // its end
	Report  job.Report `cbor:",omitzero"`
}

// A Launcher is the runner's handle on a launcher process. It is for one goroutine at a time.
type Launcher struct {
	process *exec.Cmd
	conn    *net.UnixConn
	results *cbor.Decoder
	env     []string // what the process has
}

// starting is held for reading while a launcher is between fork and exec.
var starting sync.RWMutex

// AwaitStarts returns once no new process holds a copy of a file that was closed before the call.
// Until then, running a program that was just written fails with "text file busy".
func AwaitStarts() {
	starting.Lock()
	defer starting.Unlock()
}

// SocketPair returns a connection, and its other end for a child to inherit.
func SocketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	for _, end := range pair {
		_ = unix.SetsockoptInt(end, unix.SOL_SOCKET, unix.SO_SNDBUF, 1<<20) // the system may allow less
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "child"), os.NewFile(uintptr(pair[1]), "parent")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}

// Start starts a launcher whose tasks are all confined so. It does not wait for it to be ready.
func Start(confinement *Confinement) (*Launcher, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	conn, theirs, err := SocketPair()
	if err != nil {
		return nil, fmt.Errorf("start a launcher: %w", err)
	}
	defer theirs.Close()
	// A session of its own keeps tasks from the terminal, and Ctrl-C from tasks.
	process := &exec.Cmd{
		Path: program, Args: []string{processName}, Env: []string{"GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1"},
		Stdin: theirs, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if confinement.PrivateSharedMemory {
		addMountNamespace(process.SysProcAttr)
	}
	starting.RLock()
	defer starting.RUnlock()
	if err := process.Start(); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("start a launcher: %w", err)
	}
	_, _ = conn.Write(codec.Marshal(confinement)) // Run reports a launcher that has died
	return &Launcher{process: process, conn: conn, results: codec.NewDecoder(conn)}, nil
}

// Run runs a task that reads stdin, and whose standard output goes to the file out. A socket,
// if there is one, is its descriptor 3. After an error the launcher is of no more use.
func (l *Launcher) Run(ctx context.Context, task Task, stdin, out, socket *os.File) (Result, error) {
	stopWatching := context.AfterFunc(ctx, func() { _ = l.conn.Close() })
	if slices.Equal(task.Env, l.env) {
		task.Env = nil
	} else {
		l.env = task.Env
	}
	fds := []int{int(stdin.Fd()), int(out.Fd())}
	if socket != nil {
		fds = append(fds, int(socket.Fd()))
	}
	message := codec.Marshal(task)
	sent, _, err := l.conn.WriteMsgUnix(message, unix.UnixRights(fds...), nil)
	if err == nil && sent < len(message) {
		_, err = l.conn.Write(message[sent:])
	}
	var result Result
	if err == nil {
		err = l.results.Decode(&result)
	}
	// Stop first: a cancellation after the test of ctx must not close a launcher that is then reused.
	stopWatching()
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	} else if err != nil {
		return result, fmt.Errorf("the task's launcher died: %w", err)
	}
	return result, nil
}

// Close returns once the launcher, and all that it started, has ended.
func (l *Launcher) Close() {
	_ = l.conn.Close()
	_ = l.process.Wait() // a launcher's death was reported by Run
}

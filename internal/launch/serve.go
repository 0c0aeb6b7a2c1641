package launch

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/disk"
)

// control is the launcher's socket to its runner.
const control = 0

func init() {
	if len(os.Args) == 1 && os.Args[0] == processName {
		serve()
		syscall.Exit(0) // os.Exit would run hooks that are meant for the program itself
	}
}

// A server is the launcher process. It is one thread of blocking calls, the fastest way to wait.
type server struct {
	received []int // descriptors that came with the request
	user     *User
	broken   error // why no task may run
	programs map[string]string
	buffer   []byte
	terse    bool // the last task wrote little
}

func serve() {
	runtime.LockOSThread() // tasks inherit this thread's capabilities and seccomp filter
	s := &server{programs: map[string]string{}, buffer: make([]byte, disk.BufferSize), broken: adoptOrphans()}
	requests, replies := codec.NewDecoder(s), os.Stdin
	var confinement Confinement
	if requests.Decode(&confinement) != nil {
		return
	}
	if s.user = confinement.User; confinement.Enforce && s.broken == nil {
		s.broken = confinement.enforce()
	}
	for env := []string(nil); ; {
		var task Task
		if requests.Decode(&task) != nil || len(s.received) < 2 {
			return
		}
		if task.Env != nil {
			env = task.Env
		}
		task.Env = slices.Concat(env, task.Settings)
		result := s.run(task, s.received[0], s.received[1])
		for _, fd := range s.received {
			_ = unix.Close(fd)
		}
		s.received = nil
		if _, err := replies.Write(codec.Marshal(result)); err != nil {
			return
		}
	}
}

// Read reads the control socket, and keeps the descriptors that arrive.
func (s *server) Read(p []byte) (int, error) {
	_, _ = poll([]unix.PollFd{{Fd: control, Events: unix.POLLIN}}, time.Second) // cheaper than to block below
	var attached [64]byte
	n, attachedSize, _, _, err := unix.Recvmsg(control, p, attached[:], 0)
	switch {
	case err == unix.EINTR:
		return s.Read(p)
	case err != nil || n == 0:
		return 0, io.EOF
	}
	messages, _ := unix.ParseSocketControlMessage(attached[:attachedSize])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			unix.CloseOnExec(fd)
		}
		s.received = append(s.received, fds...)
	}
	return n, nil
}

// spawn starts one stage. What cannot be started directly goes to bash, which knows its own
// commands, runs scripts that lack a #! line, and has the usual words for the rest.
func (s *server) spawn(args []string, attr *syscall.ProcAttr) (int, error) {
	if program, err := s.find(args[0], attr); err == nil {
		if pid, err := syscall.ForkExec(program, args, attr); err == nil {
			return pid, nil
		}
	}
	bash, err := s.find("bash", attr)
	if err != nil {
		bash = "/bin/bash"
	}
	return syscall.ForkExec(bash, append([]string{"bash", "-c", `"$@"`, "bash"}, args...), attr)
}

func (s *server) find(name string, attr *syscall.ProcAttr) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	var path string
	for _, setting := range attr.Env {
		if value, isPath := strings.CutPrefix(setting, "PATH="); isPath {
			path = value
		}
	}
	key := name + "\x00" + path
	if program, known := s.programs[key]; known {
		return program, nil
	}
	// A relative directory would be looked up from here, and not from the task's directory.
	if slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) }) {
		return "", exec.ErrDot
	}
	if err := os.Setenv("PATH", path); err != nil {
		return "", err
	}
	program, err := exec.LookPath(name)
	if err == nil {
		s.programs[key] = program
	}
	return program, err
}

// resetScratch leaves dir with a link to each entry of seed, and nothing else.
func resetScratch(dir, seed string) error {
	wanted, err := os.ReadDir(seed)
	if err != nil {
		return err
	}
	present, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range present {
		path := filepath.Join(dir, entry.Name())
		target := ""
		if entry.Type() == fs.ModeSymlink {
			target, _ = os.Readlink(path)
		}
		if target == filepath.Join(seed, entry.Name()) {
			wanted = slices.DeleteFunc(wanted, func(e fs.DirEntry) bool { return e.Name() == entry.Name() })
		} else if err := disk.RemoveAll(path); err != nil {
			return err
		}
	}
	for _, entry := range wanted {
		if err := os.Symlink(filepath.Join(seed, entry.Name()), filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

package launch

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// MeasuresMemory says whether a task's memory can be limited here.
const MeasuresMemory = false

func ownProgram() (string, error) { return os.Executable() }

// newPipe need not be atomic: only one thread of a launcher starts processes.
func newPipe(ends []int) error {
	err := unix.Pipe(ends)
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return err
}

// WidenPipe does nothing: macOS sizes pipes by itself.
func WidenPipe(uintptr) {}

func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// exitDescriptor returns a descriptor that is readable once the process has exited, or -1 if it
// has exited already.
func exitDescriptor(pid int) (int, error) {
	queue, err := unix.Kqueue()
	if err != nil {
		return -1, err
	}
	exit := unix.Kevent_t{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}
	if _, err = unix.Kevent(queue, []unix.Kevent_t{exit}, nil, nil); err == nil {
		return queue, nil
	}
	_ = unix.Close(queue)
	if errors.Is(err, unix.ESRCH) {
		return -1, nil
	}
	return -1, err
}

// macOS gives orphans to launchd, so only the process group is ended.
func adoptOrphans() error      { return nil }
func killOrphans()             {}
func killBackgroundJobs() {}

func descendantsMemory() int64 { return 0 }

func (*Confinement) enforce() error { return errors.New("that needs Linux") }

func addMountNamespace(*syscall.SysProcAttr) {}

func poll(fds []unix.PollFd, limit time.Duration) (int, error) {
	return unix.Poll(fds, int((limit + time.Millisecond - 1).Milliseconds()))
}

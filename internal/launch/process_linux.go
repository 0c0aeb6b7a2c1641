package launch

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/command"
)

// MeasuresMemory says whether a task's memory can be limited here.
const MeasuresMemory = true

// ownProgram stays this very program, even after an upgrade has replaced its file.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

func newPipe(ends []int) error { return unix.Pipe2(ends, unix.O_CLOEXEC) }

// WidenPipe lets a pipe hold more, so that its two ends wake each other less often.
func WidenPipe(fd uintptr) {
	_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) // a narrow pipe works too
}

func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// exitDescriptor returns a descriptor that is readable once the process has exited.
func exitDescriptor(pid int) (int, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, fmt.Errorf("watch a process, which needs Linux 5.3: %w", err)
	}
	return fd, nil
}

// adoptOrphans makes every process that outlives its parent a child of this one.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killOrphans returns once this process has no child. It signals children only: their ids cannot
// be reused before they are waited for. Grandchildren become children in their turn.
func killOrphans() {
	for {
		ended, _, err := wait(-1, unix.WNOHANG)
		if err != nil {
			return
		}
		if ended > 0 {
			continue
		}
		killed := 0
		for _, child := range childrenByParent()[os.Getpid()] {
			if unix.Kill(child.pid, unix.SIGKILL) == nil {
				killed++
			}
		}
		if killed == 0 {
			return // what is left belongs to another user, as after sudo
		}
		for range killed {
			_, _, _ = wait(-1, 0)
		}
	}
}

// killBackgroundJobs kills the children that have closed command.WaitDescriptor. They could keep a
// process substitution from reading end of file.
func killBackgroundJobs() {
	for _, child := range childrenByParent()[os.Getpid()] {
		if _, err := os.Lstat(fmt.Sprintf("/proc/%d/fd/%d", child.pid, command.WaitDescriptor)); os.IsNotExist(err) {
			_ = unix.Kill(child.pid, unix.SIGKILL) // killOrphans waits for it
		}
	}
}

func descendantsMemory() (total int64) {
	children := childrenByParent()
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		total += queue[0].resident
		queue = append(queue, children[queue[0].pid]...)
	}
	return total
}

type process struct {
	pid      int
	resident int64
}

func childrenByParent() map[int][]process {
	// Positions in /proc/PID/stat, counted from the field after the name.
	const parentField, residentField = 1, 21
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > residentField {
			parent, _ := strconv.Atoi(string(fields[parentField]))
			pages, _ := strconv.ParseInt(string(fields[residentField]), 10, 64)
			children[parent] = append(children[parent], process{pid, pages * int64(os.Getpagesize())})
		}
	}
	return children
}

// poll is poll(2). A short wait is kept from Go's scheduler, which would otherwise wake two more
// threads for each one: a tenth of the cost of a small task.
func poll(fds []unix.PollFd, limit time.Duration) (int, error) {
	const short = 20 * time.Millisecond
	timeout := unix.NsecToTimespec(int64(min(limit, short)))
	ready, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	switch {
	case errno != 0:
		return 0, errno
	case ready > 0 || limit <= short:
		return int(ready), nil
	}
	return unix.Poll(fds, int((limit-short).Milliseconds()+1))
}

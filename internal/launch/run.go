package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
)

const (
	usageInterval = 100 * time.Millisecond
	modestScratch = 16 << 20
	// After a task that wrote less than a pipe holds, the next has terseWait to end unwatched.
	pipeSize  = 16 << 10
	terseWait = 5 * time.Millisecond
)

var errAbandoned = errors.New("the runner has gone")

// The first entries of a run's polled descriptors. One for each stage's exit follows.
const (
	pollControl = iota
	pollStdout
	pollStderr
	pollReport
	pollExits
)

// A run is one task in progress.
type run struct {
	*server
	Task
	Result
	out    int
	pids   []int
	polled []unix.PollFd
	line   []byte // the start of the current line of standard error
	// reportedStatus has the digits so far of the current line of command.ReportDescriptor.
	reportedStatus int
}

func (s *server) run(task Task, stdin, out int) Result {
	r := &run{server: s, Task: task, out: out, polled: []unix.PollFd{{Fd: control}, {Fd: -1}, {Fd: -1}, {Fd: -1}}}
	err := s.broken
	if err == nil && task.Seed != "" {
		err = resetScratch(task.Dir, task.Seed)
	}
	if err == nil {
		err = r.start(stdin)
	}
	if err == nil {
		err = r.watch()
	}
	r.reap()
	if err == nil {
		err = r.drain()
	}
	for i := pollStdout; i < len(r.polled); i++ {
		r.forget(i)
	}
	if r.listen([]byte{'\n'}); err != nil {
		r.Stopped = err.Error()
	}
	r.Stderr, s.terse = r.Stderr[max(0, len(r.Stderr)-job.StderrKept):], r.Output.Size < pipeSize
	return r.Result
}

func (r *run) forget(i int) {
	if r.polled[i].Fd >= 0 {
		_ = unix.Close(int(r.polled[i].Fd))
		r.polled[i].Fd = -1
	}
}

// pipe makes a pipe that the task's user may open again, as writing to /dev/stderr does.
func (r *run) pipe() (ends [2]int, err error) {
	if err = newPipe(ends[:]); err == nil && r.user != nil {
		err = unix.Fchown(ends[0], int(r.user.UID), int(r.user.GID))
	}
	return ends, err
}

// start starts the stages, in one new process group.
func (r *run) start(stdin int) error {
	var handedOn []int
	defer func() {
		for _, fd := range handedOn {
			_ = unix.Close(fd)
		}
	}()
	stderr, err := r.pipe()
	if err != nil {
		return err
	}
	r.polled[pollStderr].Fd, handedOn = int32(stderr[0]), append(handedOn, stderr[1])
	for i, args := range r.Stages {
		stdout, err := r.pipe()
		if err != nil {
			return err
		}
		if handedOn = append(handedOn, stdout[1]); i == len(r.Stages)-1 {
			r.polled[pollStdout].Fd = int32(stdout[0])
		} else {
			handedOn = append(handedOn, stdout[0])
		}
		attr := processAttributes()
		if attr.Setpgid = true; i > 0 {
			attr.Pgid = r.pids[0]
		}
		if r.user != nil {
			attr.Credential = &syscall.Credential{Uid: r.user.UID, Gid: r.user.GID, Groups: r.user.Groups}
		}
		files := []uintptr{uintptr(stdin), uintptr(stdout[1]), uintptr(stderr[1])}
		for _, socket := range r.received[2:] {
			files = append(files, uintptr(socket))
		}
		if r.IsScript {
			scriptFiles, err := r.openScriptPipes()
			handedOn = append(handedOn, scriptFiles...)
			if err != nil {
				return err
			}
			files = appendScriptFiles(files, scriptFiles)
		}
		pid, err := r.spawn(args, &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Files: files, Sys: attr})
		if err != nil {
			return fmt.Errorf("cannot start %.200v: %w", job.Text(args[0]), err)
		}
		r.pids, stdin = append(r.pids, pid), stdout[0]
		exit, err := exitDescriptor(pid)
		if err != nil {
			return err
		}
		r.polled = append(r.polled, unix.PollFd{Fd: int32(exit)})
	}
	for i := range r.polled {
		r.polled[i].Events = unix.POLLIN
	}
	return nil
}

// watch copies output until every stage has exited, or there is a reason to stop.
func (r *run) watch() error {
	started, nextUsageCheck, nextKill := time.Now(), usageInterval, usageInterval
	if r.terse {
		// Waking for each write and each close costs more than the pipes' holding on to it all.
		_, _ = poll(r.polled[len(r.polled)-1:], terseWait)
	}
	for slices.ContainsFunc(r.polled[pollExits:], func(exit unix.PollFd) bool { return exit.Fd >= 0 }) {
		elapsed, wait := time.Since(started), time.Hour
		if r.Timeout > 0 {
			if wait = min(wait, r.Timeout-elapsed); wait <= 0 {
				return fmt.Errorf("it ran for more than %v (--timeout)", r.Timeout)
			}
		}
		if r.Memory > 0 || r.Seed != "" {
			if elapsed >= nextUsageCheck {
				if err := r.checkUsage(); err != nil {
					return err
				}
				nextUsageCheck = time.Since(started) + usageInterval
			}
			wait = min(wait, nextUsageCheck-elapsed)
		}
		if r.NeedsWait && r.polled[len(r.polled)-1].Fd < 0 { // the script has exited
			if elapsed >= nextKill {
				killBackgroundJobs()
				nextKill = time.Since(started) + usageInterval
			}
			wait = min(wait, usageInterval)
		}
		if _, err := r.step(wait); err != nil {
			return err
		}
	}
	return nil
}

// checkUsage stops a task that has too much memory, or whose scratch files are filling the disk.
func (r *run) checkUsage() error {
	if r.Memory > 0 && descendantsMemory() > r.Memory {
		return fmt.Errorf("it used more than %v of memory (--task-memory)", job.Size(r.Memory))
	}
	full := disk.CheckReserve(uintptr(r.out))
	if r.Seed == "" || full == nil {
		return nil
	}
	var size int64
	_ = filepath.Walk(r.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	if size < modestScratch {
		return nil // it is not the cause
	}
	return fmt.Errorf("its files take %v, and %w", job.Size(size), full)
}

// drain copies what is left in the pipes. It does not wait for their end, which a process outside
// the task may have been handed.
func (r *run) drain() error {
	for r.polled[pollStdout].Fd >= 0 || r.polled[pollStderr].Fd >= 0 || r.polled[pollReport].Fd >= 0 {
		if idle, err := r.step(0); idle || err != nil {
			return err
		}
	}
	return nil
}

func (r *run) step(limit time.Duration) (idle bool, err error) {
	ready, err := poll(r.polled, limit)
	if errors.Is(err, unix.EINTR) {
		return false, nil
	}
	for i, polled := range r.polled {
		switch {
		case err != nil || polled.Revents == 0:
		case i == pollControl:
			err = errAbandoned
		case i >= pollExits:
			r.forget(i)
		default:
			err = r.copyFrom(i)
		}
	}
	return ready == 0, err
}

func (r *run) copyFrom(i int) error {
	n, err := unix.Read(int(r.polled[i].Fd), r.buffer)
	switch {
	case err == unix.EINTR:
		return nil
	case n <= 0:
		r.forget(i)
		return err
	case i == pollReport:
		r.parseReportedStatuses(r.buffer[:n])
		return nil
	case i == pollStderr:
		r.listen(r.buffer[:n])
		r.Stderr = append(r.Stderr[max(0, len(r.Stderr)-job.StderrKept):], r.buffer[max(0, n-job.StderrKept):n]...)
		return nil
	}
	return r.store(r.buffer[:n])
}

func (r *run) listen(stderr []byte) {
	for part := range bytes.Lines(stderr) {
		if r.line = append(r.line, part[:min(len(part), job.MaxReportLine-len(r.line))]...); part[len(part)-1] == '\n' {
			r.Report.Hear(string(r.line))
			r.DroppedMatches = r.DroppedMatches || command.IsBinaryMatchNotice(r.line, part)
			r.line = r.line[:0]
		}
	}
}

func (r *run) store(data []byte) error {
	before, after := r.Output.Size, r.Output.Size+int64(len(data))
	if r.OutputLimit > 0 && after > r.OutputLimit {
		return fmt.Errorf("it wrote more than %v (--output-limit)", job.Size(r.OutputLimit))
	}
	if before < disk.BufferSize && after >= disk.BufferSize {
		WidenPipe(uintptr(r.polled[pollStdout].Fd))
	}
	if err := disk.CheckRoom(uintptr(r.out), r.Offset+before, r.Offset+after); err != nil {
		return err
	}
	for len(data) > 0 {
		n, err := unix.Pwrite(r.out, data, r.Offset+r.Output.Size)
		if err != nil {
			return fmt.Errorf("cannot store its output: %w", err)
		}
		_, _ = r.Output.Write(data[:n])
		data = data[n:]
	}
	return nil
}

// reap ends everything that the task started. The group is killed before its leader is waited
// for, while its id cannot belong to anyone else.
func (r *run) reap() {
	if len(r.pids) == 0 {
		return
	}
	_ = unix.Kill(-r.pids[0], unix.SIGKILL)
	for _, pid := range r.pids {
		_ = unix.Kill(pid, unix.SIGKILL) // it may have left the group
		if _, status, _ := wait(pid, 0); status.Signaled() {
			r.Statuses = append(r.Statuses, command.Signalled+int(status.Signal()))
		} else {
			r.Statuses = append(r.Statuses, status.ExitStatus())
		}
	}
	killOrphans()
}

func wait(pid, options int) (ended int, status unix.WaitStatus, err error) {
	for {
		if ended, err = unix.Wait4(pid, &status, options, nil); err != unix.EINTR {
			return ended, status, err
		}
	}
}

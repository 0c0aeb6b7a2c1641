package clustertest

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// patience is how long a runner may take to log what is waited for.
const patience = time.Minute

// A Runner is one `urmia runner`, which can be started again after it has ended.
type Runner struct {
	Name, Addr         string
	DataDir, ExportDir string
	Args, Env          []string

	binary  string
	process *exec.Cmd
	ended   chan struct{}

	mu     sync.Mutex
	log    strings.Builder
	since  int // where the current process's log starts
	logged chan struct{}
}

// Start returns once the runner is ready. If it ends instead, the error has its log.
func (r *Runner) Start() error {
	if err := r.Launch(); err != nil {
		return err
	}
	return r.AwaitReady()
}

// AwaitReady returns once the current process has logged that it is ready.
func (r *Runner) AwaitReady() error { return r.AwaitLog(`"message":"ready"`, 1) }

// Exited returns a channel that is closed when the current process has exited.
func (r *Runner) Exited() <-chan struct{} { return r.ended }

// Launch starts the runner with extraFlags added for this one process, and does not wait.
func (r *Runner) Launch(extraFlags ...string) error {
	r.mu.Lock()
	r.since, r.logged = r.log.Len(), make(chan struct{})
	r.mu.Unlock()
	process, ended := exec.Command(r.binary, slices.Concat(r.Args, extraFlags)...), make(chan struct{})
	process.Stderr, process.SysProcAttr = logWriter{r}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	process.Env = append(os.Environ(), r.Env...)
	if err := process.Start(); err != nil {
		return err
	}
	r.process, r.ended = process, ended
	go func() {
		defer close(ended)
		_ = process.Wait() // Stop looks at how it ended
	}()
	return nil
}

type logWriter struct{ *Runner }

func (w logWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.logged)
	w.logged = make(chan struct{})
	return w.log.Write(data)
}

// Log returns all that the runner's processes have logged.
func (r *Runner) Log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// AwaitLog returns once the current process has logged text so many times.
func (r *Runner) AwaitLog(text string, times int) error {
	for giveUp, over := time.After(patience), false; ; {
		r.mu.Lock()
		log, logged := r.log.String()[r.since:], r.logged
		r.mu.Unlock()
		if strings.Count(log, text) >= times {
			return nil
		} else if over {
			return fmt.Errorf("runner %s did not log %s:\n%s", r.Name, text, log)
		}
		select {
		case <-logged:
		case <-r.ended:
			over = true
		case <-giveUp:
			over = true
		}
	}
}

// PID returns the id of the runner's process.
func (r *Runner) PID() int { return r.process.Process.Pid }

// Signal signals the runner, and does not wait.
func (r *Runner) Signal(signal os.Signal) {
	if r.process != nil {
		_ = r.process.Process.Signal(signal) // it may have ended
	}
}

// Kill is kill -9. It returns once the runner's launchers, which share its log, have gone too.
func (r *Runner) Kill() {
	if r.Signal(syscall.SIGKILL); r.process != nil {
		<-r.ended
	}
}

// Stop asks the runner to stop, and returns its exit status.
func (r *Runner) Stop() int {
	r.Signal(syscall.SIGTERM)
	<-r.ended
	return r.process.ProcessState.ExitCode()
}

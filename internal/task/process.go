package task

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/launch"
	"github.com/urmia/urmia/job"
)

// Unless a phase says otherwise, a task may write this much, and this many times its input more.
const (
	baseOutputLimit = 16 << 30
	outputPerInput  = 100
)

var errDroppedMatches = errors.New("grep omitted matching lines of an input that it takes for binary; use `grep -a`")

// runCommand runs one task, with its retries, and writes its output to out from offset on.
func (w *worker) runCommand(ctx context.Context, p *phase, cmd *command.Command, in source, out *os.File, offset int64) (_ disk.Digest, err error) {
	if err := w.prepare(ctx, p); err != nil {
		return disk.Digest{}, err
	}
	task := launch.Task{
		Env: p.env, Seed: p.seed, Offset: offset, Timeout: time.Duration(p.Timeout), Memory: int64(p.TaskMemory),
		OutputLimit: cmp.Or(int64(p.OutputLimit), baseOutputLimit+outputPerInput*in.size),
	}
	if w.Scratch {
		if task.Dir, err = w.workspace.mkdir(true, "work", w.lane.name); err != nil {
			return disk.Digest{}, fatalError{err}
		}
	}
	settings := []string{"URMIA_INPUT=" + in.name, "URMIA_INDEX=" + strconv.Itoa(in.index)}
	if in.path != "" {
		settings = append(settings, "URMIA_INPUT_FILE="+in.path)
	}
	if in.socket != nil {
		settings = append(settings, in.setting)
	}
	for retries := 0; ; retries++ {
		task.Settings = p.settings(task.Dir, append(w.listHadoopTaskVariables(p, in, retries), settings...)...)
		result, err := w.execute(ctx, *cmd, p.OKExit, task, in, out)
		if err != nil {
			_ = out.Truncate(offset) // only to free the space
		}
		if retries >= p.Retries || in.once || !errors.As(err, new(taskError)) && !errors.Is(err, inplace.ErrGrowing) {
			w.count(p.index, job.Counters{Retries: retries})
			w.hear(p.index, result.Report)
			return result.Output, err
		}
	}
}

// execute runs a command once.
func (w *worker) execute(ctx context.Context, cmd command.Command, okExit []int, task launch.Task, in source, out *os.File) (launch.Result, error) {
	launcher, err := w.workspace.launcherOf(w.lane)
	if err != nil {
		return launch.Result{}, fatalError{err}
	}
	stdin, feed := in.open()
	finishFeeding := func() error { return nil }
	if feed != nil {
		if ctx, stdin, finishFeeding, err = w.startFeeding(ctx, feed); err != nil {
			return launch.Result{}, fatalError{err}
		}
	}
	task.Stages, task.IsScript, task.NeedsWait = cmd.Stages, cmd.IsScript, cmd.NeedsWait
	result, runErr := launcher.Run(ctx, task, stdin, out, in.socket)
	if runErr != nil {
		w.lane.dropLauncher()
	}
	if err = finishFeeding(); err == nil && in.verify != nil {
		err = in.verify()
	}
	switch {
	case err != nil:
		return launch.Result{}, err
	case runErr != nil:
		return launch.Result{}, taskError{error: runErr}
	case result.Stopped != "":
		return launch.Result{}, taskError{errors.New(result.Stopped), 0, result.Stderr}
	}
	if exit, err := cmd.Judge(result.Statuses, result.Reported, okExit); err != nil {
		return launch.Result{}, taskError{err, exit, result.Stderr}
	}
	if result.DroppedMatches {
		return launch.Result{}, taskError{error: errDroppedMatches, stderr: result.Stderr}
	}
	result.Report.Warn(string(result.Stderr))
	return result, nil
}

// startFeeding returns a pipe that feed fills. If feed fails, the context ends while the pipe stays
// open, so that a task never takes part of its input for the whole.
func (b *batchRun) startFeeding(parent context.Context, feed func(io.Writer) error) (context.Context, *os.File, func() error, error) {
	stdin, pipe, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	if user := b.User; user != nil {
		_ = stdin.Chown(int(user.UID), int(user.GID)) // needed only to open /dev/stdin
	}
	launch.WidenPipe(stdin.Fd())
	ctx, cancel := context.WithCancelCause(parent)
	fed := make(chan error, 1)
	go func() {
		err := feed(pipe)
		if err == nil || errors.Is(err, syscall.EPIPE) { // a task need not read all of its input
			_, err = pipe.Close(), nil
		} else {
			cancel(err)
		}
		fed <- err
	}()
	return ctx, stdin, func() error {
		defer cancel(nil)
		defer pipe.Close()
		_ = stdin.Close()
		return <-fed
	}, nil
}

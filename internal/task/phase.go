package task

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/urmia/urmia/internal/builtin"
	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/internal/launch"
	"github.com/urmia/urmia/internal/train"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/model"
)

// A phase is one of a job's phases, as this node has prepared it.
type phase struct {
	job.Phase
	index int

	// Which of these a phase has depends on what it is. setUp fills in the commands.
	command, combiner *command.Command
	mapper            builtin.Map
	shuffle           *builtin.Shuffle

	turn   chan struct{} // held while preparing
	ready  bool
	broken error
	env    []string
	seed   string
	// predictor is the model of @predict, loaded once for all of the node's tasks.
	predictor *model.Predictor
}

func (p *phase) parse() (err error) {
	forProcesses := p.Init != "" || len(p.Files)+len(p.Env)+len(p.OKExit)+p.Retries+p.CPUs > 0 || p.TaskMemory+p.OutputLimit > 0
	switch {
	case p.Learns():
		_, err = train.ParseLearner(p.Command(), nil)
	case p.Predicts():
	case p.Kind() == job.Map && p.BuiltIn():
		p.mapper, err = builtin.ParseMap(p.Command())
	case !p.BuiltIn():
		err = command.CheckSyntax(p.Command())
	}
	if err == nil && p.Sorted() {
		p.shuffle, err = builtin.ParseShuffle(p.Phase)
	}
	if err == nil && p.Combine != "" {
		err = command.CheckSyntax(string(p.Combine))
	}
	if err == nil && p.Init != "" {
		err = command.CheckSyntax(string(p.Init))
	}
	switch {
	case err != nil:
	case p.BuiltIn() && (forProcesses || p.Timeout > 0 && p.Kind() != job.Train):
		return job.Errorf(job.Invalid, "%.200v is built in, and takes none of the options that are for a command's process", job.Text(p.Command()))
	case p.Kind() == job.Train && p.Retries+p.CPUs > 0:
		return job.Errorf(job.Invalid, "a training's workers run outside the slots, and cannot be tried again one by one")
	case p.TaskMemory > 0 && !launch.MeasuresMemory:
		return job.Errorf(job.Invalid, "--task-memory needs Linux")
	}
	return err
}

// mayOpenInput reports whether a task may want its input by a path. A script that was sent may do anything.
func (p *phase) mayOpenInput() bool {
	return len(p.Files) > 0 || strings.Contains(p.Command(), "URMIA_INPUT_FILE") || strings.Contains(p.Command(), "/dev/stdin")
}

// prepare fetches a phase's files and runs its --init, once on this node.
func (w *worker) prepare(ctx context.Context, p *phase) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !p.ready {
		if p.broken = w.setUp(ctx, p); p.broken != nil {
			p.broken = fatalError{p.broken}
		}
		p.ready = ctx.Err() == nil
	}
	return p.broken
}

func (w *worker) setUp(ctx context.Context, p *phase) (err error) {
	if p.Predicts() {
		if p.predictor, err = readFrom(ctx, w, p, model.Open); err == nil {
			p.predictor.SkipFirst = w.job.Definition.Header && p.index == 0
		}
		return err
	}
	if p.env, err = w.buildPhaseEnvironment(p); err != nil {
		return err
	}
	if w.Scratch {
		// A try that was interrupted leaves its directory behind.
		if p.seed, err = w.workspace.mkdir(true, "work", fmt.Sprintf("phase%d.%d", p.index+1, w.batch.Generation)); err != nil {
			return err
		}
	}
	if len(p.Files) > 0 {
		directory, err := w.installAttachments(ctx, p)
		if err != nil {
			return err
		}
		p.addToPath(directory)
	}
	if p.Kind() == job.Train {
		if err := w.offerPython(p); err != nil {
			return err
		}
	}
	env := command.Environment{Variables: p.env, Directory: p.seed}
	for _, name := range p.Files {
		env.Attachments = append(env.Attachments, path.Base(string(name)))
	}
	if p.Init != "" {
		if err := w.runInit(ctx, p, command.Compile(string(p.Init), env)); err != nil {
			return fmt.Errorf("--init: %w", err)
		}
	}
	*p.command = command.Compile(p.Command(), env)
	if p.Combine != "" {
		*p.combiner = command.Compile(string(p.Combine), env)
	}
	return nil
}

// installAttachments makes the phase's files available to its tasks, and returns their directory.
func (w *worker) installAttachments(ctx context.Context, p *phase) (string, error) {
	if !w.Scratch {
		return w.workspace.attachLocalFiles(p)
	}
	for _, name := range p.Files {
		to, file := filepath.Join(p.seed, path.Base(string(name))), w.job.Sent[name]
		err := w.whenReachable(ctx, file.Holders, nil, func() error {
			_ = os.Remove(to)
			return w.Files.Download(ctx, file, to, 0o555)
		})
		if err != nil {
			return "", fmt.Errorf("cannot fetch %v: %w", name, err)
		}
	}
	launch.AwaitStarts()
	return p.seed, nil
}

// runInit runs the phase's --init command under the phase's time and memory limits.
func (w *worker) runInit(ctx context.Context, p *phase, init command.Command) error {
	task := launch.Task{
		Env: p.env, Settings: p.settings(p.seed), Dir: p.seed, Offset: w.lane.out.End,
		Timeout: time.Duration(p.Timeout), Memory: int64(p.TaskMemory), OutputLimit: baseOutputLimit,
	}
	emptyInput := fed(source{}, func(io.Writer) error { return nil })
	_, err := w.execute(ctx, init, nil, task, emptyInput, w.lane.out.File)
	return err
}

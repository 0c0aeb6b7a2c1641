// Package command turns a phase's command into processes to start, and judges how they ended.
//
// Any failure that the command does not itself test fails the task, as under bash's
// "set -e -o pipefail", and so does a failed substitution. There are two exceptions: a stage ended
// by SIGPIPE, and a search without a match (search.go).
//
// A plain pipeline starts without a shell (pipeline.go). Anything else runs in bash with errexit on
// (script.go). There an ERR trap makes the exceptions (bash/errors.bash), and the rewriter marks
// searches, pipelines and substitutions for it (rewrite.go).
package command

import (
	"cmp"
	"os/exec"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/urmia/urmia/job"
)

// A Command is a pipeline of processes.
type Command struct {
	// Stages has each process's arguments.
	Stages [][]string
	// IsScript is set if the only stage is bash, which needs ReportDescriptor.
	IsScript bool
	// NeedsWait is set if a process substitution can outlive the script, which then needs WaitDescriptor.
	NeedsWait bool

	writtenStages [][]string // a plain pipeline's arguments as the user wrote them
}

// An Environment is the context that decides what a command's names refer to.
type Environment struct {
	// Variables are the task's KEY=VALUE pairs, which include exported functions.
	Variables []string
	// Directory is the task's working directory. Empty means that of this process.
	Directory string
	// Attachments are the names of the attached files, which take precedence over bash's builtins.
	Attachments []string
}

// CheckSyntax returns a job.Invalid error unless text is valid bash.
func CheckSyntax(text string) error {
	if strings.Contains(text, "\x00") {
		return job.Errorf(job.Invalid, "cannot parse the command %v: it contains a NUL byte", formatCommand(text))
	}
	_, err := parseBash(text)
	if err == nil {
		return nil
	}
	// The parser rejects some valid bash, such as h[10.0.0.1]. With -n, bash executes nothing.
	check := exec.Command("bash", "-n")
	check.Stdin = strings.NewReader(text)
	check.Env = []string{}
	if check.Run() != nil {
		return job.Errorf(job.Invalid, "cannot parse the command %v: %v", formatCommand(text), err)
	}
	return nil
}

// Compile returns the processes that run text, which has passed CheckSyntax, in env.
func Compile(text string, env Environment) Command {
	stages, isPlain := parsePlainPipeline(text)
	if !isPlain || slices.ContainsFunc(stages, env.needsShell) {
		return compileScript(text, env)
	}
	command := Command{writtenStages: stages}
	for _, args := range stages {
		command.Stages = append(command.Stages, addTextOption(args))
	}
	return command
}

// parseBash parses text. The parser takes a carriage return for white space, whereas bash takes it
// for part of a word, so it parses a copy with a placeholder of the same length.
func parseBash(text string) (*syntax.File, error) {
	text = strings.ReplaceAll(text, "\r", carriageReturnPlaceholder)
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
}

const carriageReturnPlaceholder = "\x01"

// Words splits a built-in's call, such as "@logistic --epochs 5", as a shell would.
func Words(text string) ([]string, error) {
	if err := CheckSyntax(text); err != nil {
		return nil, err
	}
	if stages, _ := parsePlainPipeline(text); len(stages) == 1 {
		return stages[0], nil
	}
	const message = "%v: a built-in takes plain words, with no pipes or expansions"
	return nil, job.Errorf(job.Invalid, message, formatCommand(text))
}

// WithModels returns phases in which each @predict has its model as From, the file that goes to the nodes.
func WithModels(phases []job.Phase) ([]job.Phase, error) {
	phases = slices.Clone(phases)
	for i, p := range phases {
		if !p.Predicts() {
			continue
		}
		words, err := Words(p.Command())
		if err != nil || len(words) != 2 {
			usageErr := job.Errorf(job.Invalid, "%v: the call is '@predict MODEL'", formatCommand(string(p.Map)))
			return nil, cmp.Or(err, usageErr)
		}
		if len(p.Files) == 1 && p.From == "" && path.Base(string(p.Files[0])) == path.Base(words[1]) { // it was sent as any file is
			p.From, phases[i].Files = p.Files[0], nil
		}
		phases[i].From = cmp.Or(p.From, job.Text(words[1]))
	}
	return phases, nil
}

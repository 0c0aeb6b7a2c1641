// Command urmia runs commands and trains models on the machines where the files already are.
//
// This package turns flags into calls and answers into text. The work is in runner and client.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/job"
)

// The exit statuses.
const (
	exitFailure   = 1
	exitWrongCall = 2
)

// cleanUpGrace is how long a command that was interrupted may take, should it be stuck on a pipe.
const cleanUpGrace = 3 * time.Second

func main() {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
		// A closing terminal may send it twice, and the second must not end the cleanup.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	go func() {
		received := interrupted((<-signals).(syscall.Signal))
		signal.Stop(signals) // a second Ctrl-C ends the program at once
		if cancel(received); !slices.Equal(os.Args[1:min(2, len(os.Args))], []string{"runner"}) {
			time.AfterFunc(cleanUpGrace, received.die)
		}
	}()
	// A closed standard output is then an error to return from, after cleaning up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	err := app().RunContext(ctx, os.Args)
	if err == nil || outputClosed(err) {
		return // whoever read the output has seen enough
	}
	note(err.Error())
	if received, ok := context.Cause(ctx).(interrupted); ok { //nolint:errorlint // it is set above
		received.die()
	}
	if errors.Is(err, job.Invalid) {
		os.Exit(exitWrongCall)
	}
	os.Exit(exitFailure)
}

type interrupted syscall.Signal

func (interrupted) Error() string { return "interrupted" }

// die ends the program by the signal, which is how a shell knows to stop its loop too.
func (i interrupted) die() {
	signal.Reset(syscall.Signal(i))
	_ = syscall.Kill(os.Getpid(), syscall.Signal(i))
	<-time.After(time.Second) // a program in the background may have been told to ignore it
	os.Exit(exitFailure)
}

func outputClosed(err error) bool {
	write, ok := errors.AsType[*fs.PathError](err)
	return ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE)
}

// note tells the user something on standard error. Every message goes through it, and may contain any name.
func note(message string) { fmt.Fprintln(os.Stderr, "urmia:", job.EscapeControls(message)) }

func wrongCall(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }

func app() *cli.App {
	return &cli.App{
		Name:    "urmia",
		Version: version(),
		Usage:   "run commands and train models where the files already are",
		Description: examples(
			`urmia run -m "awk '{print \$9}'" -r 'sort | uniq -c' access.log`,
			`urmia runner &`,
			`urmia put logs/ logs`,
			`urmia job submit -o -m 'grep " 500 "' -r 'wc -l' logs`),
		Commands: []*cli.Command{
			runCommand(), runnerCommand(), keygenCommand(), nodesCommand(),
			putCommand(), getCommand(), catCommand(), lsCommand(), rmCommand(), checkCommand(), jobCommand(), modelCommand(),
			dashboardCommand(), completionCommand(),
		},
		Action:         needSubcommand,
		OnUsageError:   usageError,
		ExitErrHandler: func(*cli.Context, error) {},
	}
}

// version is the tag or the commit that the go command has recorded.
func version() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("%s, %s, %s/%s", info.Main.Version, info.GoVersion, runtime.GOOS, runtime.GOARCH)
}

func examples(lines ...string) string { return "Examples:\n  " + strings.Join(lines, "\n  ") }

func usageError(c *cli.Context, err error, _ bool) error {
	return wrongCall("%v; see `%s --help`", err, c.Command.HelpName)
}

func needSubcommand(c *cli.Context) error {
	if c.NArg() > 0 {
		return usageError(c, fmt.Errorf("there is no command %q", c.Args().First()), false)
	}
	c.App.Writer = os.Stderr
	return errors.Join(cli.ShowSubcommandHelp(c), wrongCall("give a command"))
}

func group(name, usage string, commands ...*cli.Command) *cli.Command {
	return &cli.Command{Name: name, Usage: usage, Subcommands: commands, Action: needSubcommand, OnUsageError: usageError}
}

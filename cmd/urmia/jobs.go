package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
)

func jobCommand() *cli.Command {
	return group("job", "run jobs on a cluster",
		submitCommand(), listCommand(), statusCommand(), watchCommand(), addCommand(),
		eachJob("close", "say that open jobs will get no more inputs", (*client.Client).CloseJob),
		eachJob("cancel", "stop running jobs", (*client.Client).CancelJob),
		resultCommand(), errorsCommand(),
		eachJob("rm", "forget ended jobs and their results", (*client.Client).RemoveJob))
}

func showWarnings(status job.Status) {
	for _, warning := range status.Warnings() {
		note(warning)
	}
}

func awaitJob(ctx context.Context, cluster *client.Client, id uuid.UUID) (job.Status, error) {
	bar := newProgressBar()
	defer bar.finish()
	status, err := cluster.Wait(ctx, id, bar.shower())
	if err != nil && !errors.Is(err, job.NotFound) {
		err = fmt.Errorf("stopped waiting (%w); the job may still be running: urmia job watch %s", err, id)
	}
	return status, err
}

// conclude prints an ended job's result if asked to, and returns what went wrong in the job.
func conclude(ctx context.Context, cluster *client.Client, status job.Status, printResult bool) (err error) {
	if printResult && status.HasResult() {
		if err := cluster.Result(ctx, status, os.Stdout); err != nil {
			return err
		}
	}
	showWarnings(status)
	if status.Failures, err = cluster.Failures(ctx, status); err != nil {
		return err
	}
	return status.Err()
}

func eachJob(name, usage string, act func(*client.Client, context.Context, uuid.UUID) error) *cli.Command {
	return clusterLeaf(&cli.Command{Name: name, Usage: usage, ArgsUsage: "ID..."}, 1, many,
		func(ctx context.Context, cluster *client.Client, args []string) (failures error) {
			for _, arg := range args {
				id, err := job.ParseID(arg)
				if err == nil {
					err = act(cluster, ctx, id)
				}
				failures = errors.Join(failures, err)
			}
			return failures
		})
}

// aboutJob completes a command that starts from one job's status.
func aboutJob(command *cli.Command, action func(context.Context, *client.Client, job.Status) error) *cli.Command {
	command.ArgsUsage = "ID"
	return clusterLeaf(command, 1, 1, func(ctx context.Context, cluster *client.Client, args []string) error {
		id, err := job.ParseID(args[0])
		if err != nil {
			return err
		}
		status, err := cluster.Status(ctx, id)
		if err != nil {
			return err
		}
		return action(ctx, cluster, status)
	})
}

func listCommand() *cli.Command {
	var asJSON bool
	return clusterLeaf(&cli.Command{Name: "list", Aliases: []string{"ls"}, Usage: "list the jobs", Flags: []cli.Flag{jsonFlag(&asJSON)}}, 0, 0,
		func(ctx context.Context, cluster *client.Client, _ []string) error {
			jobs, err := cluster.Jobs(ctx)
			if err != nil {
				return err
			}
			return printListing(jobs, asJSON, "ID STATE OWNER CREATED TIME PROGRESS NAME", func(s job.Status) []any {
				return []any{s.ID, s.State, s.Owner, s.Created.Local().Format(time.DateTime), elapsed(s), progressOf(s), s.Name}
			})
		})
}

func statusCommand() *cli.Command {
	var asJSON bool
	return aboutJob(&cli.Command{Name: "status", Usage: "show a job's phases, nodes and counters", Flags: []cli.Flag{jsonFlag(&asJSON)}},
		func(_ context.Context, _ *client.Client, status job.Status) error {
			if asJSON {
				return printJSON(os.Stdout, status)
			}
			return printStatus(status)
		})
}

func watchCommand() *cli.Command {
	return aboutJob(&cli.Command{Name: "watch", Usage: "follow a job to its end, and exit 1 unless it succeeded"},
		func(ctx context.Context, cluster *client.Client, status job.Status) error {
			status, err := awaitJob(ctx, cluster, status.ID)
			if err != nil {
				return err
			}
			return conclude(ctx, cluster, status, false)
		})
}

func resultCommand() *cli.Command {
	return aboutJob(&cli.Command{Name: "result", Usage: "print an ended job's result, and exit 1 if it is partial"},
		func(ctx context.Context, cluster *client.Client, status job.Status) error {
			if status.State == job.Running {
				return fmt.Errorf("the job is still running; wait with: urmia job watch %s", status.ID)
			}
			return conclude(ctx, cluster, status, true)
		})
}

func errorsCommand() *cli.Command {
	var asJSON bool
	return aboutJob(&cli.Command{Name: "errors", Usage: "list a job's failed tasks, with their standard error", Flags: []cli.Flag{jsonFlag(&asJSON)}},
		func(ctx context.Context, cluster *client.Client, status job.Status) error {
			failures, err := cluster.Failures(ctx, status)
			if err != nil {
				return err
			}
			if status.Error != "" {
				note(status.Error)
			}
			if asJSON {
				return printJSON(os.Stdout, failures...)
			}
			return printFailures(failures, status.FailureCount)
		})
}

package main

import (
	"context"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/runner"
)

func runCommand() *cli.Command {
	var call jobCall
	local := runner.Local{Output: os.Stdout}
	return leaf(&cli.Command{
		Name: "run", Usage: "run a job on local files, and print its result", ArgsUsage: "PHASES FILE...",
		Description: "Phases run in the order written, and a phase's options follow it. A FILE may be a directory,\n" +
			"a glob with **, or - for standard input.\n\n" + examples(
			`urmia run -m "awk '{print \$9}'" -r @count -r '@top 3' access.log`,
			`urmia run -m 'convert - jpg:-' --save 'jpg/{.}.jpg' --resume photos`,
			`urmia run -m 'grep -c ERROR' --timeout 1m --keep-going 'logs/**/*.gz'`,
			`urmia run -t @logistic --save model.npz train.libsvm`),
		Flags: append(call.flags(), capacityFlags(&local.Slots, &local.Memory)...),
	}, 0, many, func(ctx context.Context, args []string) error {
		request, err := call.request(args)
		if err != nil {
			return err
		}
		request.UTF8 = request.UTF8 || isUTF8Locale()
		bar := newProgressBar()
		defer bar.finish()
		local.Progress, local.BeforeOutput, local.Note = bar.shower(), bar.finish, bar.note
		status, err := runner.Run(ctx, request, local)
		if err != nil {
			return err
		}
		bar.finish()
		showWarnings(status)
		showCounters(status)
		if status.State == job.Done && status.Model != "" && request.Save == "" {
			note("the model was not kept; give --save FILE")
		}
		return withHint(status.Err(), request, status, false)
	})
}

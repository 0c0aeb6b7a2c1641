package main

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
)

// deadlineSlack lets the cluster be the one to say that a job has passed its deadline.
const deadlineSlack = 5 * time.Second

func submitCommand() *cli.Command {
	var call jobCall
	var wait, output bool
	return clusterLeaf(&cli.Command{
		Name: "submit", Usage: "start a job, and print its id", ArgsUsage: "PHASES INPUT...",
		Description: "Phases run in the order written, and a phase's options follow it. An INPUT is an object or an\n" +
			"exported file, a directory of them, or a glob with **.\n\n" + examples(
			`urmia job submit -o -m 'grep " 500 "' -r 'wc -l' '/nodes/*/logs/**/*.gz'`,
			`urmia job submit -w -m ./features.py -s features.py -t @logistic --save models/clicks.npz events`,
			`id=$(urmia job submit --open -m 'wc -l'); urmia job add $id monday; urmia job close $id`),
		Flags: append(call.flags(),
			toggle("wait w", "wait for the job to end", &wait),
			toggle("output o", "wait, and print the result in place of the id", &output),
			toggle("open", "keep taking inputs, from 'urmia job add', until 'urmia job close'", &call.Open)),
	}, 0, many, func(ctx context.Context, cluster *client.Client, args []string) error {
		request, err := call.request(args)
		if err != nil {
			return err
		}
		request.UTF8 = request.UTF8 || isUTF8Locale()
		receipt, err := cluster.Submit(ctx, request)
		if err != nil {
			return withUploadHint(err, request.Inputs)
		}
		showNotes(receipt)
		if !output {
			_, err = fmt.Println(receipt.ID)
		} else if request.Open {
			note("job " + receipt.ID.String())
		}
		if err != nil || !wait && !output {
			return err
		}
		waitCtx := ctx
		if request.Deadline > 0 {
			var cancel context.CancelFunc
			waitCtx, cancel = context.WithTimeout(ctx, time.Duration(request.Deadline)+deadlineSlack)
			defer cancel()
		}
		status, err := awaitJob(waitCtx, cluster, receipt.ID)
		if err != nil {
			return err
		}
		showCounters(status)
		if status.Err() == nil && request.Save != "" && !output {
			note(fmt.Sprintf("saved on the cluster as %v; 'urmia get' fetches it", request.Save))
		}
		return withHint(conclude(ctx, cluster, status, output), request, status, true)
	})
}

func showNotes(receipt job.Receipt) {
	for _, message := range receipt.Notes {
		note(message)
	}
}

func addCommand() *cli.Command {
	var lists []string
	return clusterLeaf(&cli.Command{Name: "add", Usage: "give an open job more inputs", ArgsUsage: "ID INPUT...", Flags: []cli.Flag{inputsFlag(&lists)}},
		1, many, func(ctx context.Context, cluster *client.Client, args []string) error {
			id, err := job.ParseID(args[0])
			if err != nil {
				return err
			}
			inputs, err := listedInputs(args[1:], lists)
			if err != nil {
				return err
			}
			if len(inputs)+len(lists) == 0 {
				return wrongCall("usage: urmia job add ID INPUT...")
			}
			receipt, err := cluster.AddInputs(ctx, id, inputs...)
			showNotes(receipt)
			return err
		})
}

package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
)

func checkCommand() *cli.Command {
	var request job.Check
	var asJSON bool
	return clusterLeaf(&cli.Command{
		Name: "check", Usage: "verify every copy of every object, and exit 1 if any object lacks one", ArgsUsage: "[NAME]",
		Description: "With a NAME, only that object or directory.\n\n" + examples(`urmia check`, `urmia check --repair logs`),
		Flags: []cli.Flag{
			toggle("quick", "see that the copies are there, and do not read the large ones", &request.Quick),
			toggle("repair", "make the copies that are lacking now, also those of nodes that are down", &request.Repair),
			jsonFlag(&asJSON),
		},
	}, 0, 1, func(ctx context.Context, cluster *client.Client, args []string) error {
		if len(args) > 0 {
			request.Below = job.Text(args[0])
		}
		health, err := cluster.Check(ctx, request, func(p job.Problem) error {
			if asJSON {
				return printJSON(os.Stdout, p)
			}
			var copies []string
			for _, node := range slices.Sorted(maps.Keys(p.Copies)) {
				copies = append(copies, node+" "+p.Copies[node])
			}
			_, err := fmt.Printf("%v: %d of %d copies (%s)\n", p.Name, p.Good, p.Wanted, strings.Join(copies, ", "))
			return err
		})
		if err == nil && asJSON {
			err = printJSON(os.Stdout, health)
		} else if err == nil {
			_, err = fmt.Printf("%d objects, %v: %d healthy, %d with too few copies, %d unreadable; %d copies made\n",
				health.Objects, job.Size(health.Bytes), health.Objects-health.Lacking, health.Lacking-health.Unreadable, health.Unreadable, health.Copied)
		}
		if err == nil && health.Lacking > 0 {
			return fmt.Errorf("%d object(s) lack good copies", health.Lacking)
		}
		return err
	})
}

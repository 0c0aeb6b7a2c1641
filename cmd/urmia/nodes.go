package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
)

func nodesCommand() *cli.Command {
	var asJSON, oneCopy, force bool
	command := &cli.Command{
		Name: "nodes", Usage: "list the nodes, or retire one", ArgsUsage: "[drain NODE | undrain NODE | forget NODE]",
		Description: "drain moves all copies off a node, and keeps new ones away until undrain. forget removes a node\nthat is down for good.",
		Flags: []cli.Flag{
			jsonFlag(&asJSON),
			toggle("one-copy", "drain even if only one node will be left to hold copies", &oneCopy),
			toggle("force", "forget a node even if it has the only replica of an object", &force),
		},
	}
	return clusterLeaf(command, 0, 2, func(ctx context.Context, cluster *client.Client, args []string) error {
		switch {
		case len(args) == 0:
		case len(args) == 2 && args[0] == "forget" && force:
			return cluster.ForceForgetNode(ctx, args[1])
		case len(args) == 2 && args[0] == "forget":
			return cluster.ForgetNode(ctx, args[1])
		case len(args) == 2 && args[0] == "undrain":
			return cluster.UndrainNode(ctx, args[1])
		case len(args) == 2 && args[0] == "drain":
			made, err := cluster.DrainNode(ctx, args[1], oneCopy)
			if err == nil {
				note(fmt.Sprintf("%d copies were made elsewhere, and no object needs %s. Stop its runner, then: urmia nodes forget %[2]s", made, args[1]))
			}
			return err
		default:
			return wrongCall("usage: urmia nodes %s", command.ArgsUsage)
		}
		nodes, err := cluster.NodesWithVitals(ctx)
		if err != nil {
			return err
		}
		return printListing(nodes, asJSON, "NAME STATE ADDRESS SLOTS EXPORTS", func(node job.Node) []any {
			state := "down"
			if node.Up {
				state = "up"
			}
			if node.Draining {
				state += ",draining"
			}
			if node.DiskFull {
				state += ",full"
			}
			if node.Up && node.Vitals == nil {
				state += ",unreachable"
			}
			return []any{node.Name, state, node.Addr, node.Slots, strings.Join(node.Exports, ",")}
		})
	})
}

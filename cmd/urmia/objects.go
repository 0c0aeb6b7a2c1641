package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
)

func putCommand() *cli.Command {
	var copies int
	return clusterLeaf(&cli.Command{
		Name: "put", Usage: "store files, directories or standard input as objects", ArgsUsage: "SRC... DEST",
		Description: "A DEST that ends in / is a directory to put each SRC in. Otherwise SRC itself becomes DEST.\n\n" +
			examples(`urmia put access.log logs/`, `urmia put /var/log/nginx logs/web`, `gzip < big.csv | urmia put - data/big.csv.gz`),
		Flags: []cli.Flag{option("copies", "keep `N` copies (default: 2, or 1 on a cluster of one node)", atLeast(1, &copies))},
	}, 2, many, func(ctx context.Context, cluster *client.Client, args []string) error {
		sources, dest := args[:len(args)-1], args[len(args)-1]
		if slices.Contains(sources, "-") {
			if len(sources) > 1 || strings.HasSuffix(dest, "/") {
				return wrongCall("standard input needs a DEST of its own, which is no directory")
			}
			return cluster.Put(ctx, dest, os.Stdin, copies)
		}
		notes, err := cluster.PutFiles(ctx, sources, dest, copies)
		for _, message := range notes {
			note(message)
		}
		return err
	})
}

func getCommand() *cli.Command {
	return clusterLeaf(&cli.Command{
		Name: "get", Usage: "copy objects or exported files to the local disk", ArgsUsage: "NAME... DEST",
		Description: examples(`urmia get logs/access.log .`, `urmia get 'logs/**/*.gz' backup/`),
	}, 2, many, func(ctx context.Context, cluster *client.Client, args []string) error {
		names, dest := args[:len(args)-1], args[len(args)-1]
		if dest == "-" {
			return cluster.Cat(ctx, os.Stdout, names...)
		}
		return cluster.GetFiles(ctx, names, dest)
	})
}

func catCommand() *cli.Command {
	return clusterLeaf(&cli.Command{Name: "cat", Usage: "print objects or exported files", ArgsUsage: "NAME..."},
		1, many, func(ctx context.Context, cluster *client.Client, names []string) error {
			return cluster.Cat(ctx, os.Stdout, names...)
		})
}

func lsCommand() *cli.Command {
	var long, deep, asJSON bool
	return clusterLeaf(&cli.Command{
		Name: "ls", Usage: "list objects or exported files", ArgsUsage: "[NAME...]",
		Description: examples(`urmia ls -lr logs`, `urmia ls '/nodes/*/logs'`),
		Flags: []cli.Flag{
			toggle("l", "show sizes, times and holders", &long), toggle("r", "list all files below a directory", &deep), jsonFlag(&asJSON),
		},
	}, 0, many, func(ctx context.Context, cluster *client.Client, names []string) error {
		if len(names) == 0 {
			names = []string{"."}
		}
		out, home, onTerminal := bufio.NewWriter(os.Stdout), cluster.FullName(".")+"/", term.IsTerminal(int(os.Stdout.Fd()))
		err := cluster.List(ctx, names, deep, func(entry job.Entry) error {
			if asJSON {
				return printJSON(out, entry)
			}
			// Each line is a name that other commands take. Only a terminal gets odd ones quoted.
			name := strings.TrimPrefix(string(entry.Name), home)
			if onTerminal {
				name = job.Text(name).String()
			}
			switch {
			case entry.Dir && long:
				name = fmt.Sprintf("%12s  %19s  -  %s/", "-", "-", name)
			case entry.Dir:
				name += "/"
			case long:
				name = fmt.Sprintf("%12d  %s  %s  %s", entry.Size, entry.Modified.Local().Format(time.DateTime), strings.Join(entry.Holders, ","), name)
			}
			_, err := fmt.Fprintln(out, name)
			return err
		})
		return errors.Join(err, out.Flush())
	})
}

func rmCommand() *cli.Command {
	var deep bool
	return clusterLeaf(&cli.Command{
		Name: "rm", Usage: "remove objects", ArgsUsage: "NAME...",
		Flags: []cli.Flag{toggle("r", "remove directories too", &deep)},
	}, 1, many, func(ctx context.Context, cluster *client.Client, names []string) error {
		return cluster.Remove(ctx, names, deep)
	})
}

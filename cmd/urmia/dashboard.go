package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/dashboard"
)

func dashboardCommand() *cli.Command {
	var port int
	return clusterLeaf(&cli.Command{
		Name: "dashboard", Usage: "serve a page about the cluster on loopback, and print its one-time link",
		Flags: []cli.Flag{option("port", "serve at `PORT` (default: any that is free)", atLeast(0, &port))},
	}, 0, 0, func(ctx context.Context, cluster *client.Client, _ []string) error {
		if _, err := cluster.Nodes(ctx); err != nil {
			return err
		}
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return err
		}
		page := dashboard.New(cluster, listener.Addr().String())
		server := &http.Server{Handler: page, ReadHeaderTimeout: 10 * time.Second}
		context.AfterFunc(ctx, func() { _ = server.Close() })
		fmt.Println(page.Link())
		note("the link lets one browser in; Ctrl-C ends the page")
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
}

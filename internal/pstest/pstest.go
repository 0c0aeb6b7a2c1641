// Package pstest runs trainings over each transport, for the tests and benchmarks of ps and its layers.
package pstest

import (
	"context"
	"io"
	"net"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/ps"
)

// A Transport runs a training as ps.Run does.
type Transport func(context.Context, ps.Config, func(*ps.Worker) error) error

// Host runs one server for the connections of a listener, until the workers are done.
func Host(ctx context.Context, listener net.Listener, config ps.Config, index int) error {
	defer listener.Close()
	server := ps.NewServer(config, index)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = server.Serve(ctx, conn) }() // the worker reports it
		}
	}()
	return (&ps.Agent{Config: config, Local: map[int]*ps.Server{index: server}}).Run(ctx, nil)
}

// OverTCP keeps every server apart from the workers. Ending alive kills the servers silently.
func OverTCP(alive context.Context) Transport {
	return func(ctx context.Context, config ps.Config, work func(*ps.Worker) error) error {
		group, ctx := errgroup.WithContext(ctx)
		serving, kill := context.WithCancel(alive)
		defer kill()
		context.AfterFunc(ctx, kill)
		var addrs []string
		for i := range config.Servers {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			addrs = append(addrs, listener.Addr().String())
			group.Go(func() error {
				if err := Host(serving, listener, config, i); alive.Err() == nil {
					return err
				}
				return nil
			})
		}
		agent := ps.Agent{Config: config, Workers: config.Workers, Dial: func(_ context.Context, i int) (io.ReadWriteCloser, error) {
			return net.Dial("tcp", addrs[i])
		}}
		group.Go(func() error { return agent.Run(ctx, work) })
		return group.Wait()
	}
}

// OnBoth runs a test in one process, and over TCP.
func OnBoth(t *testing.T, test func(*testing.T, Transport)) {
	t.Run("in process", func(t *testing.T) { test(t, ps.Run) })
	t.Run("tcp", func(t *testing.T) { test(t, OverTCP(t.Context())) })
}

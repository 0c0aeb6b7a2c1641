package train

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/launch"
	"github.com/urmia/urmia/ps"
)

// A Starter runs the user's command as a child, which inherits the socket, and returns once it has ended.
type Starter func(ctx context.Context, child ps.Child, socket *os.File) error

// RunProgram runs a member whose workers are children. A server gets a child too, once a worker
// asks for its own logic. The first member returns the tables.
func (h *Host) RunProgram(ctx context.Context, m Member, from []ps.Saved, start Starter) (outcome Outcome, err error) {
	group, ctx := errgroup.WithContext(ctx)
	config := ps.Config{Saved: from, Service: func(config ps.Config, server int, post func(int, ps.Parcel)) (ps.Service, error) {
		ours, theirs, err := launch.SocketPair()
		if err != nil {
			return nil, err
		}
		service := &childService{Service: ps.ChildService(ours, post), ctx: ctx}
		group.Go(func() error {
			defer ours.Close()
			defer theirs.Close()
			err := start(ctx, ps.Child{Config: config, Index: server, IsServer: true}, theirs)
			if err == nil && !service.closed.Load() {
				return errors.New("the program, started as a server, ended before the workers did")
			}
			return err
		})
		return service, nil
	}}
	agent := h.agent(ctx, m, config)
	group.Go(func() error {
		return agent.Run(ctx, func(w *ps.Worker) error {
			if err := relay(w, start); err != nil || w.Index() > 0 {
				return err
			}
			var err error
			if outcome.Tables, err = w.Save(); err != nil {
				return err
			}
			return outcome.note(w)
		})
	})
	err = group.Wait()
	return outcome, err
}

type childService struct {
	ps.Service
	ctx    context.Context
	closed atomic.Bool
}

func (s *childService) Close() error {
	s.closed.Store(true)
	_ = s.Service.Close() // a child that has died says why
	return nil
}

// Receive leaves it to a child that has died to say why.
func (s *childService) Receive(worker int, parcel ps.Parcel) error {
	err := s.Service.Receive(worker, parcel)
	if errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		<-s.ctx.Done()
		return context.Cause(s.ctx)
	}
	return err
}

func relay(w *ps.Worker, start Starter) error {
	ours, theirs, err := launch.SocketPair()
	if err != nil {
		return err
	}
	relayed := make(chan error, 1)
	go func() { relayed <- w.Relay(ours) }()
	failure := start(w.Context(), ps.Child{Config: w.Config(), Index: w.Index()}, theirs)
	_ = theirs.Close()
	// The child fails too when a server is lost, and that is no fault of its own.
	if err = <-relayed; errors.Is(err, ps.ErrServerLost) {
		return err
	}
	return cmp.Or(failure, err)
}

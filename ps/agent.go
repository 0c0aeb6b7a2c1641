package ps

import (
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/offheap"
)

// An Agent is one process's part in a training, and what its workers there share. Nothing of it is
// left once Run has returned, and two trainings share nothing.
type Agent struct {
	Config
	// This process has the workers from FirstWorker on.
	FirstWorker, Workers int
	// Local has the servers in this process, by number.
	Local map[int]*Server
	// Dial connects to any other server, whose process passes the connection to [Server.Serve].
	Dial func(ctx context.Context, server int) (io.ReadWriteCloser, error)

	// relayed means that one connection leads to all servers.
	relayed   bool
	directory sync.Map // of Table, by name
	shared    sync.Map // of func() (any, error), by name
	buffers   chan []float32
}

// buffersPerWorker bounds the pool: one to pull into, and one to push from.
const buffersPerWorker = 2

// Run calls work for each of this process's workers. It returns once they are done, and its
// servers have heard that all others are too; or with the first error.
func (a *Agent) Run(ctx context.Context, work func(*Worker) error) error {
	a.buffers = make(chan []float32, buffersPerWorker*a.Workers)
	for range cap(a.buffers) {
		a.buffers <- nil
	}
	defer func() {
		a.directory.Clear()
		a.shared.Clear()
		a.buffers = nil
	}()
	group, running := errgroup.WithContext(ctx)
	for i := range a.Workers {
		group.Go(func() error { return a.runWorker(running, a.FirstWorker+i, work) })
	}
	for _, server := range a.Local {
		group.Go(func() error { return server.run(running) })
	}
	err := group.Wait()
	if errors.Is(err, ErrServerLost) && ctx.Err() != nil {
		return context.Cause(ctx) // a worker noticed the server stop before it noticed why
	}
	return err
}

func (a *Agent) runWorker(ctx context.Context, index int, work func(*Worker) error) error {
	w := &Worker{agent: a, ctx: ctx, index: index, routes: make([]route, a.Servers), tables: map[uint64]Table{}}
	if a.relayed {
		w.routes = w.routes[:1]
	}
	for i := range w.routes {
		if server := a.Local[i]; server != nil {
			w.routes[i].link = localLink{server}
			continue
		}
		connection, err := a.Dial(ctx, i)
		if err != nil {
			return lost(err)
		}
		defer connection.Close()
		defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
		w.routes[i].link = &remoteLink{conn: newConn(connection)}
	}
	if err := work(w); err != nil {
		return err
	}
	// Others may go on once one server has heard that this worker is done, so all must have its pushes.
	if err := w.broadcast(ctx, header{Op: opFlush}, nil); err != nil {
		return err
	}
	return w.broadcast(ctx, header{Op: opDone}, nil)
}

// Shared returns what load returns, which is called once for each name in this process. It is for
// inputs that workers only read.
func Shared[T any](a *Agent, name string, load func() (T, error)) (T, error) {
	once, _ := a.shared.LoadOrStore(name, sync.OnceValues(load))
	return once.(func() (T, error))()
}

// Buffer lends size values, whose content is whatever they last held, until release is called. The
// pool has two buffers for each of the process's workers; when all are lent, Buffer waits.
func (a *Agent) Buffer(ctx context.Context, size int) (buffer []float32, release func(), err error) {
	pool := a.buffers
	select {
	case buffer = <-pool:
		buffer = offheap.Resized(buffer, size)
		return buffer, sync.OnceFunc(func() { pool <- buffer }), nil
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
}

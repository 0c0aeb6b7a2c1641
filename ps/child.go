package ps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
)

// A program that a train phase starts finds its part in childVariable, and its socket at childSocket.
const (
	childVariable = "URMIA_PS"
	childSocket   = 3
)

// A Child is a process that plays one worker, or one server's own logic, over a socket to its agent.
// It holds no key, and can reach nothing but its own training.
type Child struct {
	Config
	Index    int  `json:"index"`
	IsServer bool `json:"is_server"`
}

// Setting returns the environment setting that tells the child who it is.
func (c Child) Setting() string {
	encoded, _ := json.Marshal(c) // plain data
	return childVariable + "=" + string(encoded)
}

// Inherited returns who this process is, if a train phase has started it.
func Inherited() (child Child, isChild bool) {
	return child, json.Unmarshal([]byte(os.Getenv(childVariable)), &child) == nil
}

// agentSocket is kept from the programs that this one starts.
var agentSocket = sync.OnceValues(func() (net.Conn, error) {
	file := os.NewFile(childSocket, "agent")
	defer file.Close()
	return net.FileConn(file)
})

func (c Child) run(ctx context.Context, open OpenService, work func(*Worker) error) error {
	socket, err := agentSocket()
	if err != nil {
		return fmt.Errorf("reach the train phase's agent: %w", err)
	}
	if c.IsServer {
		return c.runService(newConn(socket), open)
	}
	agent := Agent{Config: c.Config, FirstWorker: c.Index, Workers: 1, relayed: true}
	agent.Dial = func(context.Context, int) (io.ReadWriteCloser, error) { return socket, nil }
	return agent.Run(ctx, func(w *Worker) error {
		if err := w.broadcast(ctx, header{Op: opFlush, Flags: saysDone}, nil); err != nil {
			return err
		}
		return work(w)
	})
}

// Relay lets a child be this worker, until it is done or closes its socket.
func (w *Worker) Relay(socket io.ReadWriteCloser) error {
	s, err := serve(w.ctx, socket, w)
	if errors.Is(err, io.EOF) && s.saysDone {
		return fmt.Errorf("worker %d exited before ps.Run had returned, so its last pushes may be lost", w.index)
	} else if errors.Is(err, io.EOF) {
		return s.failed
	}
	return err
}

func (c Child) runService(agent *conn, open OpenService) error {
	if open == nil {
		return errNoService
	}
	service, err := open(c.Config, c.Index, func(worker int, parcel Parcel) {
		_ = agent.write(&message{header: header{Op: opParcel, Worker: uint32(worker)}, parcel: parcel}) // the next read fails too
	})
	for m := new(message); err == nil; {
		if err = agent.read(m); err == nil && m.Op == opDone {
			return service.Close()
		} else if err == nil {
			err = service.Receive(int(m.Worker), m.parcel)
		}
	}
	return err
}

// ChildService returns the service that a child runs. Its Close only tells the child to close.
func ChildService(socket io.ReadWriteCloser, post func(worker int, parcel Parcel)) Service {
	child := childService{newConn(socket)}
	go func() {
		for m := new(message); child.read(m) == nil && m.Op == opParcel; {
			post(int(m.Worker), m.parcel)
		}
	}()
	return child
}

type childService struct{ *conn }

func (c childService) Receive(worker int, parcel Parcel) error {
	return c.write(&message{header: header{Op: opParcel, Worker: uint32(worker)}, parcel: parcel})
}

func (c childService) Close() error { return c.write(&message{header: header{Op: opDone}}) }

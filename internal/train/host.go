// Package train hosts a job's train phase on a node: its share of the parameter servers, and the
// workers that read the records here.
//
// Pushes cannot be taken back, so the phase is one attempt by the whole team. Connections name that
// attempt, and a server of another attempt is never found.
package train

import (
	"context"
	"io"
	"sync"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/jobqueue"
	"github.com/urmia/urmia/naming"
	"github.com/urmia/urmia/ps"
)

const routeServer = "ps"

// A Host runs this node's part of trainings.
type Host struct {
	View  *naming.View
	Peers *peer.Client

	learners sync.Map // of *learn.Training, by job
	servers  sync.Map // of *hostedServer, by serverID
	opened   await.Signal
}

type serverID struct {
	Job                uuid.UUID
	Generation, Server int
}

type hostedServer struct {
	*ps.Server
	ctx context.Context
}

// Routes returns what this node serves to the others.
func (h *Host) Routes() peer.Routes {
	return peer.Routes{routeStatus: peer.OnCall(h.ownStatus), routeServer: peer.OnConnect(h.accept)}
}

// accept waits for a server for as long as its caller does, since members start at slightly different times.
func (h *Host) accept(ctx context.Context, id serverID) (func(io.ReadWriteCloser), error) {
	for {
		opened := h.opened.Next()
		if found, isOpen := h.servers.Load(id); isOpen {
			server := found.(*hostedServer)
			// A broken connection is reported by the worker at its other end.
			return func(conn io.ReadWriteCloser) { _ = server.Serve(server.ctx, conn) }, nil
		}
		if err := await.Event(ctx, opened); err != nil {
			return nil, err
		}
	}
}

func (h *Host) open(ctx context.Context, id serverID, config ps.Config) *ps.Server {
	server := &hostedServer{ps.NewServer(config, id.Server), ctx}
	h.servers.Store(id, server)
	h.opened.Fire()
	context.AfterFunc(ctx, func() { h.servers.CompareAndDelete(id, server) })
	return server.Server
}

// A Member is this node's part in one attempt at a training.
type Member struct {
	Job   uuid.UUID
	Phase job.Phase
	jobqueue.Batch
}

// Workers returns how many workers the member has.
func (m Member) Workers() int { return m.Team[m.Seq].Workers }

// FirstWorker returns the number of the first of them.
func (m Member) FirstWorker() (first int) {
	for _, earlier := range m.Team[:m.Seq] {
		first += earlier.Workers
	}
	return first
}

// agent sets a member up, and opens its servers. The phase and the team complete the configuration.
func (h *Host) agent(ctx context.Context, m Member, config ps.Config) *ps.Agent {
	agent := &ps.Agent{Config: config, FirstWorker: m.FirstWorker(), Workers: m.Workers(), Local: map[int]*ps.Server{}}
	if m.Phase.Staleness != nil {
		agent.Staleness = *m.Phase.Staleness
	}
	var hosts []uuid.UUID // by server
	for _, member := range m.Team {
		agent.Config.Workers += member.Workers
		for range member.Servers {
			hosts = append(hosts, member.Node)
		}
	}
	agent.Servers = len(hosts)
	for i, node := range hosts {
		if node == m.Node {
			agent.Local[i] = h.open(ctx, serverID{m.Job, m.Generation, i}, agent.Config)
		}
	}
	agent.Dial = func(ctx context.Context, i int) (io.ReadWriteCloser, error) {
		return h.Peers.Connect(ctx, h.View.Now()[hosts[i]], routeServer, serverID{m.Job, m.Generation, i})
	}
	return agent
}

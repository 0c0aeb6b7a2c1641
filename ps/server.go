package ps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/offheap"
)

// Nobody waits for a worker whose progress is one of these.
const (
	finished = math.MaxUint32
	resting  = finished - 1 // it only reads from now on
)

// A Server holds a share of every table's keys.
type Server struct {
	config                 Config
	index                  int
	shards                 sync.Map // of *shard, by the table's id
	started, stopped       atomic.Bool
	pushes, pulls, tickets atomic.Int64
	services

	mu sync.Mutex
	// rounds and gathers have each worker's progress.
	rounds, gathers []uint32
	lastRound       uint32 // that any worker has finished
	// gathered has the items of the latest two gathers: no worker can be further ahead.
	gathered [2]gathering
	// blocked has, for each worker that waits here with no way out, whether it still must.
	blocked map[uint32]func() bool
	failed  error
	moved   await.Signal // fires when any of these has changed
}

type gathering struct {
	number uint32
	items  [][]byte
}

// NewServer returns one of a training's servers. Its memory is freed by the agent that has it.
func NewServer(config Config, index int) *Server {
	s := &Server{config: config, index: index, rounds: make([]uint32, config.Workers), gathers: make([]uint32, config.Workers), blocked: map[uint32]func() bool{}}
	for range config.Workers {
		s.mailboxes = append(s.mailboxes, newMailbox())
	}
	return s
}

// Serve answers one worker's connection until the worker is done, and closes it.
func (s *Server) Serve(ctx context.Context, connection io.ReadWriteCloser) error {
	_, err := serve(ctx, connection, s)
	return err
}

// run returns once every worker is done, or a request without a reply has failed.
func (s *Server) run(ctx context.Context) error {
	defer s.shards.Range(func(_, table any) bool {
		table.(*shard).free()
		return true
	})
	err := s.await(ctx, s.rounds, finished)
	s.stopped.Store(ctx.Err() != nil)
	return s.closeService(err)
}

func (s *Server) handle(ctx context.Context, m, reply *message) error {
	err := s.dispatch(ctx, m, reply)
	if err != nil && s.stopped.Load() {
		return lost(err) // no fault of the request
	} else if err != nil && !m.Op.hasReply() {
		s.advance(func() { s.failed = cmp.Or(s.failed, err) })
	}
	return err
}

func (s *Server) dispatch(ctx context.Context, m, reply *message) (err error) {
	if int(m.Worker) >= len(s.rounds) {
		return fmt.Errorf("there is no worker %d", m.Worker)
	}
	if !s.started.Load() {
		s.started.Store(true)
	}
	switch m.Op {
	case opPush, opPull, opScan:
		return s.handleRows(ctx, m, reply)
	case opTick:
		s.reach(m.Worker, m.Round)
	case opDone:
		s.reach(m.Worker, finished)
	case opWait:
		if err = s.await(ctx, s.rounds, m.Round); err == nil {
			reply.Round = m.Round
		} else if ctx.Err() != nil {
			return nil
		}
	case opParcel:
		return s.deliver(int(m.Worker), m.parcel)
	case opDeclare:
		reply.Table, err = s.declare(m.data)
	case opGather:
		return s.gather(ctx, m, reply)
	case opTicket:
		reply.Table = uint64(s.tickets.Add(1) - 1)
	case opStatus:
		reply.data, err = json.Marshal(s.Status())
	case opFlush:
	default:
		return fmt.Errorf("unknown operation %d", m.Op)
	}
	return err
}

func (s *Server) handleRows(ctx context.Context, m, reply *message) error {
	found, declared := s.shards.Load(m.Table)
	if !declared {
		return errUndeclared
	}
	shard := found.(*shard)
	if m.Op == opScan {
		reply.Table = shard.scan(m.position(), reply)
		return nil
	}
	size, err := m.valueCount(shard.Width)
	if err != nil {
		return err
	} else if m.Op == opPush {
		s.pushes.Add(1)
		return shard.push(m)
	} else if err := s.block(ctx, m, s.rounds); err != nil {
		return err
	}
	s.pulls.Add(1)
	reply.values = offheap.Resized(reply.values, size)
	return shard.pull(m, reply.values)
}

func (s *Server) declare(encoded []byte) (uint64, error) {
	table, err := decodeTable(encoded)
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, declared := s.shards.Load(table.id()); declared {
		if first := found.(*shard).Table; !first.sameLayout(table) || first.Rule != table.Rule || first.Rate != table.Rate {
			return 0, fmt.Errorf("a table is declared as %v with rate %v, and as %v with rate %v", first, first.Rate, table, table.Rate)
		}
		return table.id(), nil
	}
	shard := newShard(table, s.index, s.config.Servers)
	for _, saved := range s.config.Saved {
		if saved.sameLayout(table) {
			err = shard.load(saved, s.index, s.config.Servers)
		} else if saved.Name == table.Name {
			err = fmt.Errorf("table %s was saved with width %d and shape %v", saved.Name, saved.Width, saved.Shape)
		}
	}
	if err != nil {
		shard.free()
		return 0, err
	}
	s.shards.Store(table.id(), shard)
	return table.id(), nil
}

func (s *Server) gather(ctx context.Context, m, reply *message) error {
	var items [][]byte
	s.advance(func() {
		current := &s.gathered[m.Round%2]
		if current.number != m.Round || current.items == nil {
			*current = gathering{m.Round, make([][]byte, len(s.gathers))}
		}
		items, s.gathers[m.Worker] = current.items, m.Round
		items[m.Worker] = slices.Clone(m.data)
	})
	if err := s.block(ctx, m, s.gathers); err != nil {
		return err
	}
	for _, item := range items {
		reply.keys, reply.data = append(reply.keys, uint64(len(item))), append(reply.data, item...)
	}
	return nil
}

// reach notes a worker's rounds, and averages those that all have now ended.
func (s *Server) reach(worker, rounds uint32) {
	s.advance(func() {
		before := slices.Min(s.rounds)
		if s.rounds[worker] = rounds; rounds >= resting {
			s.gathers[worker] = finished
		} else {
			s.lastRound = max(s.lastRound, rounds)
		}
		if slowest := slices.Min(s.rounds); slowest > before {
			for _, table := range s.shards.Range {
				if shard := table.(*shard); shard.Rule == Mean {
					if most := shard.average(slowest); s.lastRound == 0 && most > len(s.rounds) {
						s.failed = cmp.Or(s.failed, fmt.Errorf("table %s averages rounds, and got %d pushes with no round ever ended", shard.Name, most))
					}
				}
			}
		}
	})
}

// Status returns this server's part of the status.
func (s *Server) Status() Status {
	tables := map[string]Table{}
	for _, saved := range s.config.Saved {
		tables[saved.Name] = saved.Table
	}
	for _, table := range s.shards.Range {
		tables[table.(*shard).Name] = table.(*shard).Table
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	round := min(slices.Min(s.rounds), s.lastRound)
	return Status{
		Started: s.started.Load(), Round: int(round), Ready: round == s.lastRound, Pushes: s.pushes.Load(), Pulls: s.pulls.Load(),
		Tables: slices.SortedFunc(maps.Values(tables), func(a, b Table) int { return cmp.Compare(a.Name, b.Name) }),
	}
}

func (s *Server) advance(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.moved.Fire()
}

var errDeadlock = errors.New("the workers wait for each other: one gathers, and another pulls after a round that the first has not ended")

// block is await for a request that cannot be given up. It fails the training if all workers are then stuck.
func (s *Server) block(ctx context.Context, m *message, progress []uint32) error {
	worker, reached := m.Worker, m.Round
	s.mu.Lock()
	if failed := s.failed; slices.Min(progress) >= reached {
		s.mu.Unlock()
		return failed
	}
	s.blocked[worker] = func() bool { return slices.Min(progress) < reached }
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.blocked, worker)
	}()
	if s.deadlocked() {
		s.advance(func() { s.failed = cmp.Or(s.failed, errDeadlock) })
	}
	return s.await(ctx, progress, reached)
}

func (s *Server) deadlocked() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for worker, rounds := range s.rounds {
		if stuck := s.blocked[uint32(worker)]; rounds < resting && (stuck == nil || !stuck()) {
			return false
		}
	}
	return slices.Min(s.rounds) < resting
}

// await returns once every worker's progress has reached a number.
func (s *Server) await(ctx context.Context, progress []uint32, reached uint32) error {
	for {
		s.mu.Lock()
		slowest, moved, failed := slices.Min(progress), s.moved.Next(), s.failed
		s.mu.Unlock()
		if slowest >= reached || failed != nil {
			return failed
		}
		if err := await.Event(ctx, moved); err != nil {
			return err
		}
	}
}

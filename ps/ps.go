// Package ps is a parameter server: tables of float32 rows that are sharded over servers, and
// workers that pull rows from them and push changes to them, a batch of keys at a time.
//
// [Run] is all that a program needs. By itself it runs workers and servers in one process; as a
// train phase of a job, the same program is one of that phase's workers. Packages dense, logic and
// parfor are layers on this one: tensors, callbacks for each record, and parallel loops.
//
// It knows nothing of jobs or ZooKeeper. Each process has one [Agent], which runs that process's
// workers. A worker reaches a [Server] in the same process by a call, and any other over a
// connection that the caller supplies.
//
// A worker's messages to a server are handled in order, so a worker reads its own pushes, and a
// server that has heard every worker say that it is done has nothing left in flight. That count is
// how a training ends; there is no timeout.
package ps

import (
	"context"
)

// Async as a staleness lets workers run as far ahead of each other as they can.
const Async = -1

// Config describes a training. All of its processes must have the same.
type Config struct {
	// Both are at least 1, whatever is given.
	Workers int `json:"workers"`
	Servers int `json:"servers"`
	// Staleness is how many rounds a worker may lead the slowest by. With 0, a pull sees every push
	// of the rounds before.
	Staleness int `json:"staleness"`

	// Saved has tables to start from. Only servers read it.
	Saved []Saved `json:"-"`
	// Service, if set, starts each server's own logic when the first worker listens to it.
	Service OpenService `json:"-"`
}

// Run calls work once for each worker, and returns the first error.
//
// In a program that a train phase has started, the phase's numbers replace those in config, and
// work is called for the one worker that this process is, or not at all if it is a server.
func Run(ctx context.Context, config Config, work func(*Worker) error) error {
	if child, isChild := Inherited(); isChild {
		return child.run(ctx, config.Service, work)
	}
	config.Workers, config.Servers = max(config.Workers, 1), max(config.Servers, 1)
	agent := Agent{Config: config, Workers: config.Workers, Local: map[int]*Server{}}
	for i := range config.Servers {
		agent.Local[i] = NewServer(config, i)
	}
	return agent.Run(ctx, work)
}

// A Status says how a training stands.
type Status struct {
	// Started is true once a worker has been heard from.
	Started bool `json:"started"`
	// Round is how many rounds all workers have finished. Ready says that none has finished more.
	Round  int     `json:"round"`
	Ready  bool    `json:"ready"`
	Tables []Table `json:"tables"`
	// Pushes and Pulls count the messages served.
	Pushes int64 `json:"pushes"`
	Pulls  int64 `json:"pulls"`
}

// Merge adds another server's status to s.
func (s *Status) Merge(other Status) {
	if !s.Started {
		s.Round, s.Ready = other.Round, other.Ready
	} else if other.Started {
		s.Round, s.Ready = min(s.Round, other.Round), s.Ready && other.Ready && s.Round == other.Round
	}
	if len(other.Tables) > len(s.Tables) {
		s.Tables = other.Tables
	}
	s.Started, s.Pushes, s.Pulls = s.Started || other.Started, s.Pushes+other.Pushes, s.Pulls+other.Pulls
}

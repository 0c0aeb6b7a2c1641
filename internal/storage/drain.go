package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// Drain moves all copies off a node, which takes no more. It returns once none is left, nor on its way.
// Unless oneCopy is set, it refuses to leave objects with a single node.
func (s *Service) Drain(ctx context.Context, name string, oneCopy bool) (health job.Health, err error) {
	if err := checkLeft(s.View.Now(), name, oneCopy); err != nil {
		return health, err
	}
	if err := naming.Drain(s.Session, name, true); err != nil {
		return health, err
	}
	for {
		cluster, err := s.View.Fresh()
		node := cluster.Named(name)
		if err != nil || !node.Draining {
			return health, cmp.Or(err, job.Errorf(job.Conflict, "node %s is no longer being drained", name))
		}
		if err := checkLeft(cluster, name, oneCopy); err != nil { // another drain has begun at the same time
			return health, errors.Join(err, naming.Drain(s.Session, name, false))
		}
		leased := 0
		if node.Up {
			if leased, err = peer.Ask(ctx, s.Peers, node, routeLeased, s.countLeased, struct{}{}); err != nil {
				return health, err
			}
		}
		made, stuck, err := s.moveOff(ctx, node.ID)
		switch health.Copied += made; {
		case err != nil || leased == 0 && !stuck.IsObject():
			return health, err
		case !stuck.IsObject():
			await.Pause(ctx, time.Second) // leases are the holder's to watch
		case made == 0:
			return health, fmt.Errorf("node %s is still needed for %v, which wants %d good copies on other nodes; see `urmia check`",
				name, job.Text(stuck.Name), wantedCopies(stuck.Copies, cluster))
		}
	}
}

func checkLeft(cluster naming.Cluster, name string, oneCopy bool) error {
	others := slices.DeleteFunc(cluster.Staying().Sorted(), func(node naming.Node) bool { return node.Name == name })
	switch {
	case cluster.Named(name).Name == "":
		return nil // draining it says so
	case len(others) == 0:
		return job.Errorf(job.Conflict, "node %s is the last that holds copies", name)
	case len(others) < defaultCopies && !oneCopy:
		return job.Errorf(job.Conflict, "without node %s, objects would have one copy, on %s; add a node first, or give --one-copy", name, others[0].Name)
	}
	return nil
}

// moveOff makes one pass over a node's objects. It returns the copies made, and an object that the
// node still holds, if there is any.
func (s *Service) moveOff(ctx context.Context, node uuid.UUID) (made int, stuck metadata.File, err error) {
	held := func(file metadata.File) bool { return slices.Contains(file.Holders, node) }
	err = s.eachWindow(ctx, "/", held, func(files []metadata.File) error {
		more, err := s.mend(ctx, s.examine(ctx, files, true), awaitNone)
		made += more
		left, unknown := s.current(files)
		if at := slices.IndexFunc(left, held); at >= 0 && !stuck.IsObject() {
			stuck = left[at]
		}
		return errors.Join(err, unknown)
	})
	return made, stuck, err
}

// countLeased returns how many blobs here an upload or a job may yet name. Afterwards a node that is
// being drained takes no more.
func (s *Service) countLeased(struct{}) (int, error) {
	if _, err := s.View.Fresh(); err != nil {
		return 0, err
	}
	doubtful, err := s.Blobs.Doubtful()
	if all := len(doubtful); err == nil {
		err = s.dropLeased(doubtful)
		return all - len(doubtful), err
	}
	return 0, err
}

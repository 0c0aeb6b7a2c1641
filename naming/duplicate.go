package naming

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

// A runner that starts from a copy of a data directory has the id of the original's node. To find out
// whether the original still runs, it writes a probe into that node's liveness znode. A running node
// clears the probe; the znode of any other expires.
var livenessProbe = []byte("probe")

// CheckNotRunning returns a job.Conflict error if another process runs as the node self.ID. It waits
// up to a session timeout, unless that process held the directory lock that self now holds.
func CheckNotRunning(ctx context.Context, s coord.Session, self Node) error {
	registrations, err := coord.ReadChildren[Node](s, nodesPath)
	if err != nil {
		return coord.Ignore(err, coord.ErrNoNode)
	}
	for _, other := range registrations {
		if other.ID != self.ID || other.DirectoryLock == self.DirectoryLock {
			continue
		}
		isRunning, err := probeLiveness(ctx, s, other)
		if err != nil {
			return err
		}
		if isRunning {
			return job.Errorf(job.Conflict, "the data directory is a copy of that of node %s, which is up at %s; "+
				"to add a node, start with an empty --data directory", other.Name, other.Addr)
		}
	}
	return nil
}

func probeLiveness(ctx context.Context, s coord.Session, node Node) (isRunning bool, err error) {
	path := livePath + "/" + node.liveName()
	if err := s.Write(coord.Set(path, livenessProbe, coord.AnyVersion)); err != nil {
		return false, coord.Ignore(err, coord.ErrNoNode)
	}
	zerolog.Ctx(ctx).Info().Str("name", node.Name).Str("addr", node.Addr).
		Msg("another process is registered as this node; waiting for its reply or its session's expiry")
	for {
		znode, changed, err := s.Watch(path)
		if err != nil {
			return false, coord.Ignore(err, coord.ErrNoNode)
		}
		if len(znode.Data) == 0 {
			return true, nil
		}
		if err := await.Event(ctx, changed); err != nil {
			return false, err
		}
	}
}

// AnswerLivenessProbes shows each CheckNotRunning that self runs, until ctx ends or self is marked down.
func AnswerLivenessProbes(ctx context.Context, s coord.Session, self Node) error {
	path := livePath + "/" + self.liveName()
	for {
		znode, changed, err := s.Watch(path)
		if err == nil && len(znode.Data) > 0 {
			err = s.Write(coord.Set(path, nil, coord.AnyVersion))
		}
		if errors.Is(err, coord.ErrNoNode) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := await.Event(ctx, changed); err != nil {
			return err
		}
	}
}

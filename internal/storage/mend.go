package storage

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/meter"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

type adoption struct {
	Files []metadata.File
	Lease metadata.Lease
}

// adopt copies objects from their holders to this node, and returns the versions that it now has.
func (s *Service) adopt(ctx context.Context, a adoption) (adopted []uuid.UUID, err error) {
	batch := s.Blobs.NewBatch()
	defer batch.Abort()
	if batch.Mark, err = s.nextMark(); err != nil {
		return nil, err
	}
	err = s.readAll(ctx, a.Files, func(i int, fill func(io.Writer) error) error {
		file := a.Files[i]
		body, pipe := io.Pipe()
		filled := make(chan struct{})
		go func() { defer close(filled); pipe.CloseWithError(fill(pipe)) }()
		_, err := batch.Add(file.Version, blob.Meta{Name: file.Name, Leases: []metadata.Lease{a.Lease}, Copies: file.Copies, Written: file.Modified}, body)
		_ = body.Close()
		if <-filled; err == nil {
			adopted = append(adopted, file.Version)
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		} else {
			zerolog.Ctx(ctx).Warn().Err(err).Stringer("name", job.Text(file.Name)).Msg("cannot copy a replica to this node")
		}
		return nil // one that cannot be copied must not hold up the others
	})
	if err == nil {
		err = s.commit(batch)
	}
	return adopted, err
}

// A mending may wait for none of the holders that are down, or for all of them.
func awaitNone(uuid.UUID) bool { return false }
func awaitAll(uuid.UUID) bool  { return true }

// mend gives objects the copies that they lack, and returns how many it made.
func (s *Service) mend(ctx context.Context, findings []finding, awaited func(uuid.UUID) bool) (made int, err error) {
	cluster := s.View.Now()
	staying, work := make([][]uuid.UUID, len(findings)), map[uuid.UUID][]metadata.File{}
	var unsettled []metadata.File
	for i, f := range findings {
		var targets []uuid.UUID
		staying[i], targets = f.plan(cluster, awaited, func() []naming.Node { return s.shuffled(cluster.Staying().Live()) })
		for _, target := range targets {
			work[target] = append(work[target], f.File)
		}
		if len(targets) > 0 || len(f.holdersAfter(cluster, staying[i], nil)) < len(f.Holders) {
			unsettled = append(unsettled, f.File)
		}
	}
	if len(unsettled) == 0 {
		return 0, nil
	} else if !findings[0].verified { // no copy is given up for one that has not been read
		return s.mend(ctx, s.examine(ctx, unsettled, true), awaited)
	}
	hold, err := s.Catalog.Hold(metadata.ForUpload)
	if err != nil {
		return 0, err
	}
	defer s.Catalog.Drop(hold)
	copied := s.copyTo(ctx, work, hold)
	update := metadata.Update{Guard: []coord.Op{hold.Check()}}
	for i, f := range findings {
		holders := f.holdersAfter(cluster, staying[i], copied[f.Version])
		if made += len(copied[f.Version]); len(copied[f.Version]) == 0 && len(holders) == len(f.Holders) {
			continue
		}
		update.Revise = append(update.Revise, metadata.Revision{Name: f.Name, Of: func(entry metadata.File) metadata.File {
			if entry.Version == f.Version && slices.Equal(entry.Holders, f.Holders) { // or the plan is out of date
				entry.Holders = holders
			}
			return entry
		}})
	}
	if meter.CopiesMade.Add(made); made > 0 {
		zerolog.Ctx(ctx).Info().Int("copies", made).Msg("made new copies")
	}
	return made, s.Catalog.Apply(update)
}

// copyTo has nodes adopt objects, and returns which have each version.
func (s *Service) copyTo(ctx context.Context, work map[uuid.UUID][]metadata.File, hold metadata.Lease) map[uuid.UUID][]uuid.UUID {
	var calls sync.WaitGroup
	var mu sync.Mutex
	copied := map[uuid.UUID][]uuid.UUID{}
	for target, files := range work {
		calls.Go(func() {
			node := s.View.Now()[target]
			adopted, err := peer.AskContext(ctx, s.Peers, node, routeAdopt, s.adopt, adoption{files, hold})
			if err != nil {
				adopted = nil
			}
			if failureCount := len(files) - len(adopted); failureCount > 0 && ctx.Err() == nil {
				s.suspect(node)
				meter.RepairFailures.Add(failureCount)
				zerolog.Ctx(ctx).Warn().Err(err).Str("target", node.Name).Int("replicas", failureCount).
					Msg("replica repair failed")
			}
			mu.Lock()
			defer mu.Unlock()
			for _, version := range adopted {
				copied[version] = append(copied[version], target)
			}
		})
	}
	calls.Wait()
	return copied
}

package storage

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/meter"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/metadata"
)

// A sweep waits a little, so that it serves many blobs and lets reads that have just looked a name
// up finish. It waits longer each time that blobs stay in doubt.
const (
	minSweepPause = 2 * time.Second
	maxSweepPause = time.Minute
)

// InUse returns a function that reports whether an unfinished job may refer to a version.
type InUse func(context.Context) (isUsed func(version uuid.UUID) bool, err error)

// Collect frees the space of this node's blobs that nothing refers to, until ctx ends.
func (s *Service) Collect(ctx context.Context) {
	for pause := minSweepPause; ctx.Err() == nil; {
		removed, err := s.Catalog.TakeRemovals(s.Self.ID, s.recordRemovals)
		if !await.Pause(ctx, minSweepPause) {
			return
		}
		remaining := 0
		if err == nil {
			remaining, err = s.sweep(ctx, nil)
		}
		if err != nil && ctx.Err() == nil {
			meter.GCErrors.Inc()
			zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot free space yet")
		}
		var again <-chan time.Time
		if err != nil || remaining > 0 {
			again, pause = time.After(pause), min(2*pause, maxSweepPause)
		} else {
			pause = minSweepPause
		}
		select {
		case <-removed:
		case <-s.Blobs.Arrived():
		case <-again:
		case <-ctx.Done():
		}
	}
}

// recordRemovals puts versions in doubt, and then stores a new catalog epoch.
func (s *Service) recordRemovals(versions []uuid.UUID) error {
	if err := s.Blobs.Doubt(versions); err != nil {
		return err
	}
	if err := s.Witness(); err != nil {
		return err
	}
	return s.Catalog.SetRemovalEpoch(s.Self.ID, s.Blobs.Mark())
}

// InitRemovalEpoch records a removal epoch if the catalog has none for this node, so that any earlier copy
// of the data directory is recognized as stale.
func (s *Service) InitRemovalEpoch() error {
	epoch, err := metadata.ReadRemovalEpoch(s.Session, s.Self.ID)
	if err != nil || epoch > 0 {
		return err
	}
	return s.recordRemovals(nil)
}

// CollectNow has the holders of a version that has lost its name delete it without the usual delay,
// unless a job refers to it. A holder that fails deletes it in a later sweep.
func (s *Service) CollectNow(ctx context.Context, file metadata.File) {
	for _, holder := range s.liveHolders(file) {
		_, _ = peer.AskContext(ctx, s.Peers, holder, routeCollect, s.collectHere, file.Version)
	}
}

func (s *Service) collectHere(ctx context.Context, version uuid.UUID) (remaining int, err error) {
	if err := s.Blobs.Doubt([]uuid.UUID{version}); err != nil {
		return 0, err
	}
	return s.sweep(ctx, &version)
}

// sweep settles or deletes the blobs in doubt, or only one of them, and returns how many it had to leave.
// Each check comes after the one whose end could hand a blob over to it: lease, catalog, resolvers, jobs.
func (s *Service) sweep(ctx context.Context, only *uuid.UUID) (remaining int, err error) {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	doubtful, err := s.Blobs.Doubtful()
	if only != nil {
		maps.DeleteFunc(doubtful, func(version uuid.UUID, _ blob.Meta) bool { return version != *only })
	}
	if err != nil || len(doubtful) == 0 {
		return 0, err
	}
	if err := s.Session.Sync(); err != nil {
		return 0, err
	}
	remaining = len(doubtful)
	if err := s.dropLeased(doubtful); err != nil {
		return 0, err
	}
	if len(doubtful) == 0 {
		return remaining, nil
	}
	held, unwanted, removed, err := s.sortByCatalog(doubtful)
	if err == nil && len(held)+len(unwanted) > 0 {
		err = s.Witness()
	}
	if err == nil {
		err = s.Blobs.Bury(removed)
	}
	if err == nil {
		err = s.Blobs.Settle(held)
	}
	if remaining -= len(held); err != nil || len(unwanted) == 0 {
		return remaining, err
	}
	if err := s.Catalog.AwaitResolvers(ctx); err != nil {
		return 0, err
	}
	isUsed, err := s.InUse(ctx)
	if err != nil {
		return 0, err
	}
	maps.DeleteFunc(unwanted, func(version uuid.UUID, _ blob.Meta) bool { return isUsed(version) })
	return remaining - len(unwanted), s.Blobs.Delete(unwanted)
}

// dropLeased takes out the blobs that a lease keeps. A blob's later lease may begin as its earlier
// one ends, so all first leases are read before any second one.
func (s *Service) dropLeased(blobs map[uuid.UUID]blob.Meta) error {
	for position, more := 0, true; more; position++ {
		more = false
		inForce := map[metadata.Lease]bool{}
		for version, meta := range blobs {
			if position >= len(meta.Leases) {
				continue
			}
			lease := meta.Leases[position]
			if _, known := inForce[lease]; !known {
				kept, err := s.Catalog.InForce(lease)
				if inForce[lease] = kept; err != nil {
					return err
				}
			}
			if more = true; inForce[lease] {
				delete(blobs, version)
			}
		}
	}
	return nil
}

// sortByCatalog finds the blobs that the catalog lists here, and the others. Of those, it has no
// name for the removed ones. A copy that has been replaced elsewhere stays while such a node is down.
func (s *Service) sortByCatalog(blobs map[uuid.UUID]blob.Meta) (held []uuid.UUID, unwanted, removed map[uuid.UUID]blob.Meta, err error) {
	catalog, cluster := s.Catalog.Reader(), s.View.Now()
	unwanted, removed = map[uuid.UUID]blob.Meta{}, map[uuid.UUID]blob.Meta{}
	byName := func(a, b uuid.UUID) int { return strings.Compare(blobs[a].Name, blobs[b].Name) }
	for _, version := range slices.SortedFunc(maps.Keys(blobs), byName) {
		file, _, err := catalog.Lookup(blobs[version].Name)
		if err == nil && (file.Version != version || !slices.Contains(file.Holders, s.Self.ID)) {
			var spare metadata.File
			if spare, _, err = catalog.Lookup(metadata.SpareName(blobs[version].Name, version)); spare.Version == version {
				file = spare
			}
		}
		switch {
		case err != nil:
			return nil, nil, nil, err
		case file.Version != version:
			unwanted[version], removed[version] = blobs[version], blobs[version]
		case slices.Contains(file.Holders, s.Self.ID):
			held = append(held, version)
		case !slices.ContainsFunc(file.Holders, func(holder uuid.UUID) bool { return !cluster[holder].Up }):
			unwanted[version] = blobs[version]
		}
	}
	return held, unwanted, removed, nil
}

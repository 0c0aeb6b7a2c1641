package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// nextMark increments this node's catalog epoch in ZooKeeper. The caller stores it on the disk.
func (s *Service) nextMark() (uint64, error) {
	if err := s.Session.Write(); err != nil {
		return 0, err
	}
	return s.Session.Epoch(), nil
}

// Witness ties this node's disk to the catalog as it is now.
func (s *Service) Witness() error {
	mark, err := s.nextMark()
	if err != nil {
		return err
	}
	return s.Blobs.RaiseMark(mark)
}

// Rebuild enters this node's blobs in a catalog that has lost them. Nodes may do so in any order. A
// version that any live node knows to be removed stays so. Of two others with one name the later gets
// it, but nothing proves that it was the one acknowledged, so the other is kept under a spare name.
func (s *Service) Rebuild(ctx context.Context) error {
	if _, err := s.Catalog.TakeRemovals(s.Self.ID, s.writeTombstonesFor); err != nil {
		return err
	}
	if err := s.Blobs.EachRemoval(s.removeVersions); err != nil {
		return err
	}
	err := s.Blobs.EachBlob(func(blobs map[uuid.UUID]blob.Meta) error { return s.rebuildEntries(ctx, blobs) })
	if err != nil {
		return err
	}
	return s.recordRemovals(nil) // the restored removal epoch may be below that of a stale copy of this disk
}

// writeTombstonesFor is recordRemovals that at once writes tombstones for the versions that have no name.
func (s *Service) writeTombstonesFor(versions []uuid.UUID) error {
	if err := s.recordRemovals(versions); err != nil {
		return err
	}
	doubtful, err := s.Blobs.Doubtful()
	if err != nil {
		return err
	}
	reported := map[uuid.UUID]blob.Meta{}
	for _, version := range versions {
		if meta, isStored := doubtful[version]; isStored {
			reported[version] = meta
		}
	}
	_, _, removed, err := s.sortByCatalog(reported)
	if err != nil {
		return err
	}
	return s.Blobs.Bury(removed)
}

// removeVersions removes each version from the catalog, under the name given or in lost+found.
func (s *Service) removeVersions(names map[uuid.UUID]string) error {
	var update metadata.Update
	for version, name := range names {
		remove := func(entry metadata.File) metadata.File {
			if entry.Version == version {
				return metadata.File{}
			}
			return entry
		}
		update.Revise = append(update.Revise,
			metadata.Revision{Name: name, Of: remove},
			metadata.Revision{Name: metadata.SpareName(name, version), Of: remove})
	}
	return s.Catalog.Apply(update)
}

// rebuildEntries enters the blobs for which no live node has a tombstone, and puts the others in doubt.
func (s *Service) rebuildEntries(ctx context.Context, blobs map[uuid.UUID]blob.Meta) error {
	removed, err := s.findTombstones(ctx, blobs)
	if err != nil {
		return err
	}
	var replicas []metadata.File
	var unwanted []uuid.UUID
	for version, meta := range blobs {
		if _, isRemoved := removed[version]; isRemoved || meta.Name == "" {
			unwanted = append(unwanted, version)
			continue
		}
		replicas = append(replicas, metadata.File{
			Name: meta.Name, Version: version, Size: meta.Size, Checksum: meta.Checksum, Modified: meta.Written,
			Copies: meta.Copies, Holders: []uuid.UUID{s.Self.ID},
		})
	}
	slices.SortFunc(replicas, func(a, b metadata.File) int { return strings.Compare(a.Name, b.Name) })
	if err := s.enter(ctx, replicas, map[uuid.UUID]bool{}); err != nil {
		return err
	}
	// A node that has joined meanwhile may have applied its tombstones before these entries were made.
	if removed, err = s.findTombstones(ctx, blobs); err != nil {
		return err
	}
	if err := s.removeVersions(removed); err != nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Int("copies", len(replicas)).Msg("entered this node's copies in the catalog")
	return s.Blobs.Doubt(unwanted)
}

// enter merges files into the catalog. It replaces an entry only once that is spared, under its spare name.
func (s *Service) enter(ctx context.Context, files []metadata.File, spared map[uuid.UUID]bool) error {
	var update metadata.Update
	losers, blocked := map[uuid.UUID]metadata.File{}, map[uuid.UUID]metadata.File{}
	for _, file := range files {
		update.Revise = append(update.Revise, metadata.Revision{Name: file.Name, Of: func(entry metadata.File) metadata.File {
			switch order := bytes.Compare(entry.Version[:], file.Version[:]); {
			case order == 0:
				entry.Holders = append(slices.Clip(entry.Holders), slices.DeleteFunc(slices.Clone(file.Holders), func(id uuid.UUID) bool { return slices.Contains(entry.Holders, id) })...)
			case order > 0:
				losers[file.Version] = file
			case entry.IsObject() && !spared[entry.Version]:
				losers[entry.Version], blocked[file.Version] = entry, file
			default:
				return file
			}
			return entry
		}})
	}
	switch err := s.Catalog.Apply(update); {
	case errors.Is(err, job.Conflict) && len(files) > 1:
		if err := s.enter(ctx, files[:len(files)/2], spared); err != nil {
			return err
		}
		return s.enter(ctx, files[len(files)/2:], spared)
	case errors.Is(err, job.Conflict) && !spared[files[0].Version]: // its name has become a directory, or is inside an object
		losers[files[0].Version] = files[0]
	case err != nil || len(losers) == 0:
		return err
	}
	var spares []metadata.File
	for version, loser := range losers {
		name := loser.Name
		loser.Name, spared[version] = metadata.SpareName(name, version), true
		spares = append(spares, loser)
		zerolog.Ctx(ctx).Warn().Stringer("name", job.Text(name)).Stringer("kept as", job.Text(loser.Name)).Msg("another version has the name")
	}
	if err := s.enter(ctx, spares, spared); err != nil {
		return err
	}
	return s.enter(ctx, slices.Collect(maps.Values(blocked)), spared)
}

func (s *Service) buriedHere(versions []uuid.UUID) ([]uuid.UUID, error) {
	return slices.DeleteFunc(slices.Clone(versions), func(version uuid.UUID) bool { return !s.Blobs.Buried(version) }), nil
}

// findTombstones returns the names of the blobs for which a live node has a tombstone. A node that does
// not answer is an error if it was started to rebuild. Any other has yet to apply its own tombstones.
func (s *Service) findTombstones(ctx context.Context, blobs map[uuid.UUID]blob.Meta) (map[uuid.UUID]string, error) {
	cluster, err := s.View.Fresh()
	if err != nil {
		return nil, err
	}
	versions := slices.Collect(maps.Keys(blobs))
	names := map[uuid.UUID]string{}
	for _, node := range cluster.Live() {
		buried, err := peer.Ask(ctx, s.Peers, node, routeBuried, s.buriedHere, versions)
		if err != nil && node.Rebuilding {
			return nil, fmt.Errorf("read the tombstones of node %s: %w", node.Name, err)
		}
		for _, version := range buried {
			names[version] = blobs[version].Name
		}
	}
	return names, context.Cause(ctx)
}

package jobqueue

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/meter"
	"github.com/urmia/urmia/job"
)

// A versionRange bounds the object versions in an input list, for when the list cannot be read.
type versionRange struct {
	Min uuid.UUID `cbor:"Min"`
	Max uuid.UUID `cbor:"Max"`
}

func computeVersionRange(inputs []Input) *versionRange {
	bounds := &versionRange{Min: uuid.Max}
	for _, input := range inputs {
		version := input.File.Version
		if input.File.IsObject() && bytes.Compare(version[:], bounds.Min[:]) < 0 {
			bounds.Min = version
		}
		if bytes.Compare(version[:], bounds.Max[:]) > 0 {
			bounds.Max = version
		}
	}
	return bounds
}

// contains treats a nil range, as in a request that was stored without one, as unbounded.
func (r *versionRange) contains(version uuid.UUID) bool {
	return r == nil || bytes.Compare(r.Min[:], version[:]) <= 0 && bytes.Compare(version[:], r.Max[:]) <= 0
}

// InUse returns a function that reports whether an unfinished job may read an object version, or send
// it to nodes. It is for one caller, the collector.
func (q *Queue) InUse(ctx context.Context) (isUsed func(version uuid.UUID) bool, err error) {
	ids, err := q.activeJobs()
	if err != nil {
		return nil, err
	}
	used := map[uuid.UUID]bool{}
	lists := map[uuid.UUID][]uuid.UUID{}
	var unreadableRanges []*versionRange
	for _, id := range ids {
		j, err := q.readJob(id)
		var requests map[string]request
		if err == nil && j.Final == nil {
			for _, file := range j.Sent {
				used[file.Version] = true
			}
			requests, err = coord.ReadChildren[request](q.Session, intakePath(id))
		}
		if err != nil && !errors.Is(err, job.NotFound) && !errors.Is(err, coord.ErrNoNode) && (j != nil || !errors.Is(err, coord.ErrForged)) {
			return nil, err
		}
		for _, r := range requests {
			versions, err := q.versionsOf(ctx, r)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if err != nil {
				meter.GCErrors.Inc()
				q.log().Warn().Err(err).Stringer("job", id).
					Msg("cannot read an input list; keeping the blobs that it may name")
				unreadableRanges = append(unreadableRanges, r.VersionRange)
				continue
			}
			for _, version := range versions {
				used[version] = true
			}
			lists[r.List.Version] = versions
		}
	}
	q.pinned = lists
	return func(version uuid.UUID) bool {
		mayBeListed := func(r *versionRange) bool { return r.contains(version) }
		return used[version] || slices.ContainsFunc(unreadableRanges, mayBeListed)
	}, nil
}

func (q *Queue) versionsOf(ctx context.Context, r request) (versions []uuid.UUID, err error) {
	if known, ok := q.pinned[r.List.Version]; ok && r.List.IsObject() {
		return known, nil
	}
	for _, cut := range r.Cuts {
		inputs, err := q.readInputs(ctx, Batch{Cut: &cut, List: r.List})
		if err != nil {
			return nil, err
		}
		for _, in := range inputs {
			versions = append(versions, in.File.Version)
		}
	}
	return versions, nil
}

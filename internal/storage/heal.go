package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/meter"
	"github.com/urmia/urmia/metadata"
)

// noteDamage has an object mended whose copy on this node has failed a read.
func (s *Service) noteDamage(file metadata.File, err error) {
	if file.Name != "" && (errors.Is(err, blob.ErrDamaged) || errors.Is(err, blob.ErrMissing)) {
		select {
		case s.damage() <- file:
		default: // the next pass finds it
		}
	}
}

// Healing says when copies are made again by themselves.
type Healing struct {
	// After is how long a node may be down before its copies are replaced.
	After time.Duration
	// VerifyEvery is how often all copies are read.
	VerifyEvery time.Duration
}

// MendDamage mends what reads on this node find damaged, until ctx ends.
func (s *Service) MendDamage(ctx context.Context) {
	for forget := time.Tick(time.Hour); ; {
		var err error
		select {
		case file := <-s.damage():
			var files []metadata.File
			if files, err = s.current([]metadata.File{file}); len(files) > 0 {
				_, err = s.mend(ctx, s.examine(ctx, files, true), awaitAll)
			}
		case <-forget:
			err = s.Blobs.ForgetRemovals(time.Now().Add(-blob.TombstoneLife))
		case <-ctx.Done():
			return
		}
		if err != nil && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot mend a copy yet")
		}
	}
}

// settleTime lets several changes of the nodes share a pass, and retryHealing is the first pause after one that left work.
const settleTime, retryHealing = 2 * time.Second, time.Minute

// Heal makes a pass over all objects after the nodes have changed, when one has been down for too
// long, and to verify them, until ctx ends. Only the first live node does; a second would do no harm.
func (s *Service) Heal(ctx context.Context, healing Healing) {
	downSince := map[uuid.UUID]time.Time{}
	awaited := func(node uuid.UUID) bool {
		since, down := downSince[node]
		return !down || time.Since(since) < healing.After
	}
	for patience := retryHealing; await.Pause(ctx, settleTime); {
		cluster, changed := s.View.Cluster()
		next := healing.VerifyEvery
		for id, node := range cluster {
			if _, known := downSince[id]; node.Up {
				delete(downSince, id)
			} else if !known {
				downSince[id] = time.Now()
			}
			if !node.Up && awaited(id) {
				next = min(next, healing.After-time.Since(downSince[id]))
			}
		}
		if live := cluster.Live(); len(live) > 0 && live[0].ID == s.Self.ID {
			due, done, err := s.healAll(ctx, healing.VerifyEvery, awaited)
			if next = min(next, due); done {
				patience = retryHealing
			} else {
				next, patience = min(next, patience), min(2*patience, time.Hour)
			}
			if err != nil && ctx.Err() == nil {
				zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot look after the copies yet")
			}
		} else {
			meter.Lacking.Set(0)
		}
		await.AtMost(ctx, next, changed)
	}
}

// healAll returns when the copies are next to be verified, and whether all objects are healthy.
func (s *Service) healAll(ctx context.Context, verifyEvery time.Duration, awaited func(uuid.UUID) bool) (due time.Duration, done bool, _ error) {
	verified, err := s.Catalog.Verified()
	if err != nil {
		return verifyEvery, false, err
	}
	due, lacking := verifyEvery-time.Since(verified), 0
	err = s.eachWindow(ctx, "/", nil, func(files []metadata.File) error {
		findings, cluster := s.examine(ctx, files, due <= 0), s.View.Now()
		made, err := s.mend(ctx, findings, awaited)
		lacking += max(0, len(slices.DeleteFunc(findings, func(f finding) bool { return f.healthy(cluster) }))-made)
		return err
	})
	if err == nil && due <= 0 {
		due, err = verifyEvery, s.Catalog.NoteVerified()
	}
	if meter.Lacking.Set(float64(lacking)); lacking > 0 {
		zerolog.Ctx(ctx).Warn().Int("objects", lacking).Msg("some objects lack copies; `urmia check` lists them")
	}
	if err != nil {
		return verifyEvery, false, err
	}
	return due, lacking == 0, nil
}

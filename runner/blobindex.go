package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// openBlobStore opens the node's blobs, after rebuilding their index if that was asked for.
func (d *daemon) openBlobStore(ctx context.Context) (err error) {
	if d.RebuildIndex {
		if err := d.rebuildIndex(ctx); err != nil {
			return fmt.Errorf("--rebuild-index: %w", err)
		}
	}
	hasNeverJoined := d.data.Cluster == uuid.Nil
	d.blobs, err = blob.Open(d.DataDir, d.data.Node, hasNeverJoined)
	if errors.Is(err, blob.ErrIndexUnusable) {
		return fmt.Errorf("%w. The blob files are kept; start the runner once with --rebuild-index", err)
	}
	if err != nil {
		return err
	}
	d.epoch = d.blobs.Mark()
	return nil
}

func (d *daemon) rebuildIndex(ctx context.Context) error {
	session, err := d.dial(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := d.data.bind(session, d.RebuildCatalog); err != nil {
		return err
	}
	catalog, err := metadata.Open(session)
	if err != nil {
		return err
	}
	report, err := blob.RebuildIndex(d.DataDir, d.data.Node, func(visit func(metadata.File) error) error {
		return catalog.Reader().Walk("/", true, func(file metadata.File) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return visit(file)
		})
	})
	if err != nil {
		return err
	}
	logIndexReport(zerolog.Ctx(ctx), report)
	return nil
}

func logIndexReport(log *zerolog.Logger, report blob.IndexReport) {
	for _, file := range report.Lost {
		name := job.Text(file.Name)
		if len(file.Holders) == 1 {
			log.Error().Stringer("name", name).Msg("object lost: this node had its only replica")
		} else {
			log.Warn().Stringer("name", name).Msg("replica lost: it will be copied from another node that has one")
		}
	}
	for _, path := range report.Unidentified {
		log.Warn().Str("path", path).Msg("moved a file that matches no object in the catalog")
	}
	log.Info().Int("recovered", report.RecoveredCount).Int("lost", len(report.Lost)).Msg("rebuilt the blob index")
}

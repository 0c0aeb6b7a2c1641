package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/storage"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// epochStoreInterval bounds how often, and so how late, the catalog epoch is written to the disk. Writes
// of blobs store it themselves.
const epochStoreInterval = 250 * time.Millisecond

// heartbeatInterval is how long a node may go without a write. It can then detect a restore of any backup
// that is older than this.
const heartbeatInterval = 10 * time.Second

// restoredJobCause is the error of the jobs that were running according to a restored catalog.
const restoredJobCause = "ZooKeeper was restored or its catalog rebuilt while the job was running; " +
	"the job may have ended or been cancelled since the backup, so it is not run again"

var errRestorePending = errors.New("the catalog is older than another node's data directory, " +
	"as after ZooKeeper is restored: " + rebuildAdvice)

// startEpochSession refuses a catalog that is older than any node's disk, unless it is to be rebuilt.
func (d *daemon) startEpochSession(ctx context.Context, session coord.Session) (*coord.EpochSession, error) {
	catalogEpoch, err := metadata.ReadEpoch(session, d.data.Node)
	if err != nil {
		return nil, err
	}
	restore, _, err := metadata.WatchRestore(session)
	isBehind := catalogEpoch < d.epoch || d.data.NeedsRebuild
	switch {
	case err != nil:
	case d.RebuildCatalog: // the new epoch hides the rollback, so an interrupted rebuild needs another record
		err = d.data.setRestoreState(d.data.RestoreGeneration, isBehind)
	case isBehind:
		err = d.reportRollback(ctx, session)
	case restore.Pending:
		err = errRestorePending
	}
	if err != nil {
		return nil, err
	}
	if err := d.recheckBlobsIfStale(ctx, session, catalogEpoch); err != nil {
		return nil, err
	}
	return metadata.StartEpoch(session, d.data.Node, d.epoch)
}

// reportRollback stops the other nodes, and returns the error that stops this one.
func (d *daemon) reportRollback(ctx context.Context, session coord.Session) error {
	err := metadata.ReportRestore(session, d.data.RestoreGeneration)
	for errors.Is(err, coord.ErrRolledBack) { // each such failure replaces the session's rolled-back receipts
		err = metadata.ReportRestore(session, d.data.RestoreGeneration)
	}
	if errors.Is(err, coord.ErrSessionLost) {
		return err // the next session reports it
	}
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot report the rollback to the other nodes")
	}
	return fmt.Errorf("the catalog is older than %s, as after ZooKeeper is restored or emptied, "+
		"or a rebuild is interrupted: %s", d.DataDir, rebuildAdvice)
}

// recheckBlobsIfStale has the collector examine every blob if the data directory has missed removals.
func (d *daemon) recheckBlobsIfStale(ctx context.Context, session coord.Session, catalogEpoch uint64) error {
	removalEpoch, err := metadata.ReadRemovalEpoch(session, d.data.Node)
	if err != nil || d.blobs.Mark() >= cmp.Or(removalEpoch, catalogEpoch) {
		return err
	}
	zerolog.Ctx(ctx).Warn().Msg("the blob index is older than the catalog; collecting the objects removed since")
	return d.blobs.DoubtAll()
}

// rebuildCatalog ends the jobs from before the restore, and enters this node's blobs in the catalog.
func (d *daemon) rebuildCatalog(ctx context.Context, n *node, files *storage.Service) error {
	mux := http.NewServeMux()
	files.RebuildRoutes().Mount(mux, d.self.ID)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		wire.WriteError(w, job.Errorf(job.Unavailable, "the runner at %s is rebuilding the catalog", r.Host))
	})
	d.door.set(mux)
	// Each node does this: a job that started meanwhile has resolved its inputs without this node's objects.
	if err := n.FailRunningJobs(restoredJobCause); err != nil {
		return err
	}
	nodeNames := append(listNodeNames(n.View.Now()), d.data.NodeNames...)
	generation, err := metadata.BeginRebuild(n.Session, d.data.RestoreGeneration, nodeNames)
	if err != nil {
		return err
	}
	for {
		_, nodesChanged := n.View.Cluster()
		err = files.Rebuild(ctx)
		if !errors.Is(err, job.Unavailable) || ctx.Err() != nil {
			break
		}
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot rebuild the catalog until that node answers or is down")
		await.AtMost(ctx, time.Second, nodesChanged)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	d.RebuildCatalog = false
	return d.data.setRestoreState(generation, false)
}

func listNodeNames(cluster naming.Cluster) (names []string) {
	for _, node := range cluster.Sorted() {
		names = append(names, node.Name)
	}
	return names
}

// applyRestoreRecord tells the cluster that the catalog has this node's objects, and stores what the node
// needs for the next restore. The error is errRestorePending once another node has reported a rollback.
func (d *daemon) applyRestoreRecord(ctx context.Context, n *node) (coord.Changed, error) {
	restore, changed, err := metadata.WatchRestore(n.Session)
	if err != nil {
		return nil, err
	}
	if restore.Pending {
		return nil, errRestorePending
	}
	if restore, err = metadata.StopAwaiting(n.Session, d.Name); err != nil {
		return nil, err
	}
	d.awaitedNodes.Store(&restore.AwaitedNodes)
	nodeNames := append(listNodeNames(n.View.Now()), restore.AwaitedNodes...)
	err = errors.Join(d.data.setRestoreState(restore.Generation, false), d.data.setNodeNames(nodeNames))
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot store the state of the cluster")
	}
	return changed, nil
}

// followRestoreRecord calls applyRestoreRecord after each change of the record or of the nodes.
func (d *daemon) followRestoreRecord(ctx context.Context, n *node) error {
	for {
		_, nodesChanged := n.View.Cluster()
		recordChanged, err := d.applyRestoreRecord(ctx, n)
		if err != nil {
			return err
		}
		select {
		case <-recordChanged:
		case <-nodesChanged:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// checkCatalogComplete fails while nodes have yet to join after a restore.
func (d *daemon) checkCatalogComplete() error {
	awaited := *d.awaitedNodes.Load()
	if len(awaited) == 0 {
		return nil
	}
	return job.Errorf(job.Unavailable, "the catalog is incomplete until each of %s has been started with "+
		"--rebuild-catalog; `urmia nodes forget --force NODE` gives up a node's objects", strings.Join(awaited, ", "))
}

// storeEpochs keeps the disk's catalog epoch close to the session's, until ctx ends.
func (d *daemon) storeEpochs(ctx context.Context, session *coord.EpochSession) {
	for ctx.Err() == nil {
		advanced := session.Advanced()
		d.storeEpoch(ctx, session.Epoch())
		await.Pause(ctx, epochStoreInterval)
		isIdle := await.AtMost(ctx, heartbeatInterval, advanced)
		if isIdle && d.embedded == nil {
			_ = session.Write() // an error ends the session, and with it ctx
		}
	}
}

// storeEpoch tolerates a failure, so that a node with a full disk still serves reads.
func (d *daemon) storeEpoch(ctx context.Context, epoch uint64) {
	if err := d.blobs.RaiseMark(epoch); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot store the catalog epoch")
	}
}

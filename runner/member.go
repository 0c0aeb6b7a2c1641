package runner

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/api"
	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/internal/storage"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/naming"
)

// stayJoined opens one session after another, until ctx ends or joining is refused. It calls drain
// before it closes the last.
func (d *daemon) stayJoined(ctx context.Context, drain func()) error {
	log := zerolog.Ctx(ctx)
	if d.ZooKeeper != "" {
		log.Info().Str("zk", d.ZooKeeper).Msg("connecting to ZooKeeper")
	}
	for {
		session, err := d.dial(ctx)
		if err == nil {
			err = d.serveSession(ctx, session, drain)
			session.Close()
		}
		switch {
		case ctx.Err() != nil:
			log.Info().Msg("stopped")
			return nil
		case !errors.Is(err, coord.ErrSessionLost):
			return err
		}
		log.Warn().Err(err).Msg("not joined; trying again")
	}
}

func (d *daemon) dial(ctx context.Context) (coord.Session, error) {
	if d.embedded != nil {
		return coord.Sealed(d.embedded.Session(), d.key.SealSecret()), nil
	}
	log := zerolog.Ctx(ctx)
	session, err := coord.DialZooKeeper(ctx, coord.ZooKeeper{
		Servers: d.ZooKeeper, TLS: d.zkTLS, Password: d.key.ZooKeeperPassword(), SessionTimeout: d.SessionTimeout, Log: *log,
	})
	if err != nil {
		return nil, err
	}
	if granted := session.Timeout(); granted != d.SessionTimeout.Truncate(time.Millisecond) {
		log.Warn().Stringer("requested", d.SessionTimeout).Stringer("granted", granted).
			Msg("using the session timeout that ZooKeeper granted; see its minSessionTimeout and maxSessionTimeout")
	}
	return coord.Sealed(session, d.key.SealSecret()), nil
}

// serveSession serves until the session ends. If that is for a rollback, it reports it to the other nodes.
func (d *daemon) serveSession(ctx context.Context, session coord.Session, drain func()) error {
	if err := d.data.bind(session, d.RebuildCatalog); err != nil {
		return err
	}
	if err := naming.CheckNotRunning(ctx, session, d.self); err != nil {
		return err
	}
	epochSession, err := d.startEpochSession(ctx, session)
	if err != nil {
		return err
	}
	err = d.serveNode(ctx, epochSession, drain)
	epochSession.Close()
	d.epoch = epochSession.Epoch()
	d.storeEpoch(ctx, d.epoch)
	if !errors.Is(context.Cause(epochSession.Context()), coord.ErrRolledBack) {
		return err
	}
	if err := d.data.setRestoreState(d.data.RestoreGeneration, true); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot store that the catalog needs a rebuild")
	}
	return d.reportRollback(ctx, session)
}

// serveNode joins the cluster and runs the node's parts, until parent or the session ends.
func (d *daemon) serveNode(parent context.Context, session *coord.EpochSession, drain func()) error {
	d.self.Free, _ = d.blobs.Room()
	n, err := joinCluster(session, d.self, d.tasks, d.transport, d.HolderWait)
	if err != nil {
		return err
	}
	files := &storage.Service{
		Self: d.self, Session: session, View: n.View, Catalog: n.Catalog, Blobs: d.blobs, Exports: d.exports, Peers: n.peers,
		InUse: n.InUse,
	}
	n.Files = clusterFiles{files}
	n.executor.Files = clusterFiles{files}
	n.LossGrace = cmp.Or(session.Timeout(), d.SessionTimeout) + time.Second

	n.IsDiskFull = func() bool { return d.blobs.IsFull(0) }
	var duties sync.WaitGroup
	defer duties.Wait()
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	defer context.AfterFunc(session.Context(), func() { end(coord.ErrSessionLost) })()
	defer d.door.set(nil)
	duties.Go(func() {
		if err := naming.AnswerLivenessProbes(ctx, session, d.self); err != nil {
			end(err)
		}
	})
	if d.RebuildCatalog {
		if err := d.rebuildCatalog(ctx, n, files); err != nil {
			return err
		}
	}
	if err := files.InitRemovalEpoch(); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot store the catalog epoch")
	}
	if _, err := d.applyRestoreRecord(ctx, n); err != nil {
		return err
	}
	n.Start(ctx)
	duties.Go(n.Wait)
	duties.Go(func() { end(d.followRestoreRecord(ctx, n)) })
	duties.Go(func() { end(d.publishDiskState(ctx, session)) })
	duties.Go(func() { d.storeEpochs(ctx, session) })
	duties.Go(func() { files.Collect(ctx) })
	duties.Go(func() { files.MendDamage(ctx) })
	duties.Go(func() { files.Heal(ctx, storage.Healing{After: d.HealAfter, VerifyEvery: d.VerifyEvery}) })

	mux := http.NewServeMux()
	server := &api.Server{
		Lifetime: ctx, Queue: n.Queue, Storage: files, Trainer: n.executor.Trainer, Vitals: d.vitals,
		CheckCatalog: d.checkCatalogComplete,
	}
	server.Mount(mux)
	for _, routes := range []peer.Routes{files.Routes(), n.Routes(), n.Outputs.Routes(), n.executor.Trainer.Routes(), server.PeerRoutes()} {
		routes.Mount(mux, d.self.ID)
	}
	d.door.set(mux)
	d.view.Store(n.View)
	defer d.view.Store(nil)
	if err := d.data.write(wire.AddrFile, d.self.Addr); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot store the address; commands need --addr to find this runner")
	}
	zerolog.Ctx(ctx).Info().Str("addr", d.self.Addr).Stringer("id", d.self.ID).Int("slots", d.Slots).Msg("ready")

	for ctx.Err() == nil {
		cluster, changed := n.View.Cluster()
		if now := cluster[d.self.ID]; now.Up && now.Incarnation != d.self.Incarnation {
			end(errors.New("a runner with a copy of this data directory has taken this node's place"))
		}
		_ = await.Event(ctx, changed) // the loop looks at ctx
	}
	if parent.Err() != nil {
		drain()
	}
	return context.Cause(ctx)
}

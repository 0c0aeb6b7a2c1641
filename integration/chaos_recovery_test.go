package integration

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/clustertest"
	"github.com/urmia/urmia/internal/zktest"
	"github.com/urmia/urmia/job"
)

// breakDuringRecovery breaks a runner's connection to ZooKeeper twice: the second time after it has had
// replies, and before it has restored its watches.
func (s *storm) breakDuringRecovery(r *clustertest.Runner) {
	api := check.Must(s.Client(r.Addr))
	defer api.Close()
	for _, dropsSetWatches := range []bool{true, false} {
		for _, proxy := range s.toZooKeeper[r.Name] {
			proxy.DropSetWatches(dropsSetWatches)
		}
		for _, proxy := range s.toZooKeeper[r.Name] {
			proxy.Disconnect()
		}
		for range 3 {
			s.insist(func() error { return api.Put(s.t.Context(), "pace", strings.NewReader("x"), 0) })
		}
	}
}

// restoreEnsemble restores ZooKeeper from a backup under running runners, and rebuilds the catalog. Every
// runner must report the restore, and every put and remove that was acknowledged must hold afterwards.
func (s *storm) restoreEnsemble(*clustertest.Runner) {
	ctx := s.t.Context()
	acknowledged := map[string]string{}
	put := func(name string, replicaCount int) error {
		content := contentOf(fmt.Sprint(s.random.Int64()))
		err := s.api.Put(ctx, name, strings.NewReader(content), replicaCount)
		if err == nil {
			acknowledged[name] = content
		}
		return err
	}
	for _, name := range []string{"restore/kept", "restore/replaced", "restore/removed"} {
		s.insist(func() error { return put(name, 0) })
	}
	check.OK(s.t, zktest.BackUp(s.ensemble...))
	// With a replica on each node, none can serve a stale read before another has reported the restore.
	s.insist(func() error { return put("restore/added", len(s.Runners)) })
	s.insist(func() error { return put("restore/replaced", 0) })
	s.insist(func() error { return s.api.Remove(ctx, []string{"restore/removed"}, false) })
	delete(acknowledged, "restore/removed")

	check.OK(s.t, zktest.Restore(s.ensemble...))
	check.Fails(s.t, put("restore/refused", 0))
	s.waitForRollbackReports()
	s.stopClients()
	s.rebuildConcurrently()
	s.wasRestored = true
	s.awaitAllUp()

	for name, expected := range acknowledged {
		var content strings.Builder
		s.insist(func() error {
			content.Reset()
			return s.api.Cat(ctx, &content, name)
		})
		check.Equal(s.t, content.String() == expected, true)
	}
	s.try("cat", "restore/removed").failed(s.t, "no such file")
	s.history.verifyRebuild(s)
	for _, directory := range []string{"restore", "lost+found"} {
		s.insist(func() error {
			if err := s.api.Remove(ctx, []string{directory}, true); !errors.Is(err, job.NotFound) {
				return err
			}
			return nil
		})
	}
}

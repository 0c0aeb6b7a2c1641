package integration

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/zktest"
	"github.com/urmia/urmia/job"
)

// startEnsemble starts three ZooKeeper servers that belong to the test.
func startEnsemble(t *testing.T) []*zktest.Server {
	ensemble, err := zktest.StartEnsemble()
	for _, server := range ensemble {
		t.Cleanup(func() { check.OK(t, server.Close()) })
	}
	if errors.Is(err, zktest.ErrNotInstalled) {
		t.Skip(err)
	}
	check.OK(t, err)
	return ensemble
}

// startLocalZooKeeper starts one server whose data the test can back up and restore.
func startLocalZooKeeper(t *testing.T) *zktest.Server {
	server, err := zktest.StartLocal(zktest.QuickStartFlags...)
	if errors.Is(err, zktest.ErrNotInstalled) {
		t.Skip(err)
	}
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, server.Close()) })
	return server
}

// waitForRollbackReports waits until every runner has reported the restore and exited.
func (c *cluster) waitForRollbackReports() {
	c.t.Helper()
	for _, r := range c.Runners {
		check.OK(c.t, r.AwaitLog("the catalog is older than", 1))
		check.Receive(c.t, r.Exited())
	}
}

// rebuildConcurrently starts all runners at once with --rebuild-catalog.
func (c *cluster) rebuildConcurrently() {
	c.t.Helper()
	for _, r := range c.Runners {
		check.OK(c.t, r.Launch("--rebuild-catalog"))
	}
	for _, r := range c.Runners {
		check.OK(c.t, r.AwaitReady())
	}
}

func TestRestore_WithinSessionTimeout(t *testing.T) {
	t.Parallel()
	ensemble := startEnsemble(t)
	addresses := ensemble[0].Addr + "," + ensemble[1].Addr + "," + ensemble[2].Addr
	c := startClusterAt(t, addresses, 3, "--session-timeout", "60s")
	c.put("removed", "removed\n")
	check.OK(t, zktest.BackUp(ensemble...))
	// The runner that serves these is the only one that is certain to have written since the backup.
	check.OK(t, c.api.Put(t.Context(), "later", strings.NewReader("later\n"), 1))
	c.urmia("rm", "removed")
	check.OK(t, zktest.Restore(ensemble...))

	check.Equal(t, c.try("rm", "--addr", c.Runners[0].Addr, "removed").exit, 1)
	c.waitForRollbackReports()
	for _, r := range c.Runners {
		check.Fails(t, r.Start(), "the catalog is older than", "--rebuild-catalog")
	}
	c.rebuildConcurrently()
	check.Equal(t, c.urmia("ls"), "later\n")
	check.Equal(t, c.urmia("cat", "later"), "later\n")
}

func TestRestore_EarlierJobsDoNotRunAgain(t *testing.T) {
	t.Parallel()
	server := startLocalZooKeeper(t)
	c, finishing, cancelling := startClusterAt(t, server.Addr, 3), newGate(t), newGate(t)
	c.put("input", "from the job\n")
	saving := c.submit("-m", finishing.before("cat"), "--save", "report", "input")
	cancelled := c.submit("-m", cancelling.before("cat"), "input")
	finishing.next()
	cancelling.next()
	check.OK(t, zktest.BackUp(server))
	finishing.open()
	c.await(saving)
	c.urmia("job", "cancel", cancelled.String())
	cancelling.open()
	c.put("report", "newer\n")
	for _, r := range c.Runners {
		r.Kill()
	}
	check.OK(t, zktest.Restore(server))

	c.restart("--rebuild-catalog")
	for _, id := range []fmt.Stringer{saving, cancelled} {
		c.try("job", "watch", id.String()).failed(t, "ZooKeeper was restored")
	}
	check.Equal(t, c.urmia("cat", "report"), "newer\n")
	check.Equal(t, len(finishing.arrivals)+len(cancelling.arrivals), 0)
}

func TestRestore_CancellationIsTheOnlyLostWrite(t *testing.T) {
	t.Parallel()
	server := startLocalZooKeeper(t)
	c, g := startClusterAt(t, server.Addr, 1), newGate(t)
	id := c.submit("-m", g.before("cat"), "--range", "1:1")
	g.next()
	check.OK(t, zktest.BackUp(server))
	c.urmia("job", "cancel", id.String())
	c.Runners[0].Stop()
	check.OK(t, zktest.Restore(server))
	check.Fails(t, c.Runners[0].Start(), "the catalog is older than")
}

func TestRebuild_CatalogIsIncompleteUntilAllNodesJoin(t *testing.T) {
	c := startCluster(t)
	check.OK(t, c.api.Put(t.Context(), "a", strings.NewReader("a\n"), 3))
	for _, r := range c.Runners {
		check.Eventually(t, r.Name+" has stored the names of the nodes", func() bool {
			return strings.Contains(string(check.Must(os.ReadFile(r.DataDir+"/node.json"))), `["n1","n2","n3"]`)
		})
	}
	for _, r := range c.Runners {
		r.Stop()
		r.Args = append(r.Args, "--zk", c.ZooKeeper+"-empty")
	}
	first, late := c.Runners[0], c.Runners[1]
	check.OK(t, errors.Join(first.Launch("--rebuild-catalog"), first.AwaitReady()))
	c.try("job", "submit", "-o", "-m", "cat", ".").failed(t, "the catalog is incomplete", "n2, n3")
	c.try("nodes", "forget", "n3").failed(t, "has not joined", "--force")
	c.urmia("nodes", "forget", "--force", "n3")

	// Its refusal does not stop the node that has already rebuilt.
	check.Fails(t, late.Start(), "the catalog is older than")
	check.OK(t, errors.Join(late.Launch("--rebuild-catalog"), late.AwaitReady()))
	check.Equal(t, c.urmia("cat", "--addr", first.Addr, "a"), "a\n")
}

func TestRebuild_RefusedStartLeavesClusterRunning(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 2)
	r := c.Runners[1]
	r.Stop()
	check.OK(t, r.Launch("--rebuild-catalog", "--name", "n1"))
	check.Fails(t, r.AwaitReady(), "another node named n1 is up")
	check.OK(t, r.Start())
	c.put("a", "a\n")
}

func TestRebuild_InterruptedEntersNoRemovedObject(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 2)
	n1, n2 := c.Runners[0], c.Runners[1]
	c.put("removed", largeObject)
	n1.Stop()
	c.urmia("rm", "removed")
	c.awaitBlobs(1)
	n2.Stop()
	proxy := check.Must(zktest.NewProxy(n2.Addr))
	t.Cleanup(proxy.Close)
	for _, r := range c.Runners {
		r.Args = append(r.Args, "--zk", c.ZooKeeper+"-empty")
	}
	check.OK(t, errors.Join(n2.Launch("--rebuild-catalog", "--advertise", proxy.Addr), n2.AwaitReady()))

	// n1 is stopped while it asks n2, which has the only tombstone.
	proxy.Partition(true)
	check.OK(t, n1.Launch("--rebuild-catalog"))
	check.Eventually(t, "n1 has connected to n2", func() bool { return proxy.ConnectionCount() > 0 })
	n1.Stop()
	proxy.Partition(false)
	check.Fails(t, n1.Start(), "--rebuild-catalog")
	c.urmia("nodes", "forget", "--force", "n1")
	check.Equal(t, c.urmia("ls"), "")
}

func TestReconnect_JobEndsAfterSecondBreak(t *testing.T) {
	t.Parallel()
	proxy := check.Must(zktest.NewProxy(zooKeeper.Addr))
	t.Cleanup(proxy.Close)
	c := startClusterAt(t, zooKeeper.Addr, 1)
	worker := check.Must(c.Add("n2"))
	worker.Args = append(worker.Args, "--zk", strings.Replace(c.ZooKeeper, zooKeeper.Addr, proxy.Addr, 1))
	check.OK(t, worker.Start())
	request := job.Request{Range: &job.Range{First: 1, Last: 8}}
	request.Phases = []job.Phase{{Map: "cat"}, {Reduce: "@sum"}}
	c.await(check.Must(c.api.Submit(t.Context(), request)).ID) // so that the worker has set its watches

	proxy.DropSetWatches(true)
	proxy.Disconnect()
	c.urmia("ls", "--addr", worker.Addr)
	id := check.Must(c.api.Submit(t.Context(), request)).ID
	// The reply raises the worker's last zxid past the creation of its queue.
	c.urmia("ls", "--addr", worker.Addr)
	proxy.DropSetWatches(false)
	proxy.Disconnect()
	_, result := c.await(id)
	check.Equal(t, result, "36\n")
}

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/sample"
	"github.com/urmia/urmia/internal/zktest"
)

var largeObject = string(sample.AccessLog(1, 6000))

// putSome stores small and large objects, and returns all that `cat some` prints.
func (c *cluster) putSome() (all string) {
	for i := range 8 {
		content := fmt.Sprintln(i) + largeObject[:i%2*len(largeObject)]
		c.put(fmt.Sprint("some/", i), content)
		all += content
	}
	return all
}

func (c *cluster) awaitHealth() {
	c.t.Helper()
	check.Eventually(c.t, "all objects are healthy", func() bool { return c.try("check").exit == 0 })
}

func TestCheckFindsAndRepairsBadCopies(t *testing.T) {
	c := startCluster(t)
	c.put("a", largeObject)
	check.Contains(t, c.urmia("check"), "1 objects", "1 healthy")
	copies := c.blobs()
	damage(copies[0], 5)
	c.urmia("check", "--quick")
	found := c.try("check", "a")
	found.failed(t, "1 object(s) lack")
	check.Contains(t, found.stdout, "/tester/stor/a: 1 of 2 copies", " damaged")
	// Each has a good block where the other has a bad one.
	damage(copies[1], 400_000)
	check.Contains(t, c.try("check").stdout, "1 unreadable")
	check.Contains(t, c.urmia("check", "--repair"), "2 copies made")
	for _, path := range copies {
		check.Equal(t, string(check.Must(os.ReadFile(path))) == largeObject, true)
	}
}

func TestACopyThatFailsAReadIsReplaced(t *testing.T) {
	c := startCluster(t)
	c.put("a", largeObject)
	holder := c.Runner(c.holders("a")[0])
	damage(check.Must(filepath.Glob(holder.DataDir + "/blobs/*"))[0], 5)
	check.Equal(t, c.urmia("cat", "--addr", holder.Addr, "a") == largeObject, true)
	c.awaitHealth()
}

func TestCopiesAreMadeAgainByThemselves(t *testing.T) {
	c := startCluster(t, "--heal-after", "1s", "--verify-every", "1s")
	all := c.putSome()
	damage(c.blobs()[0], 5)
	c.awaitHealth()
	check.OK(t, os.Remove(c.blobs()[0]))
	c.awaitHealth()

	c.Runner("n1").Stop()
	c.awaitHealth()
	check.OK(t, c.Runner("n1").Start())
	c.awaitBlobs(8)

	// A wiped disk is a new node, which gets what another loses.
	for _, name := range []string{"n2", "n3"} {
		c.Runner(name).Stop()
		check.OK(t, errors.Join(os.RemoveAll(c.Runner(name).DataDir), c.Runner(name).Start()))
		c.awaitHealth()
	}
	check.Equal(t, c.urmia("cat", "some") == all, true)
}

func TestADrainedNodeIsNotMissed(t *testing.T) {
	c, g := startCluster(t), newGate(t)
	all := c.putSome()
	check.OK(t, c.api.Put(t.Context(), "single", strings.NewReader("x\n"), 1))
	check.OK(t, c.api.Put(t.Context(), "triple", strings.NewReader("x\n"), 3))
	retired := c.holders("single")[0]
	running := c.submit("-m", "cat", "--init", g.before("true"), "single")
	g.next()

	c.try("nodes", "drain", retired).failed(t, "/tester/stor/triple", "3 good copies")
	c.urmia("rm", "triple")
	c.urmia("nodes", "drain", retired)
	check.Contains(t, c.urmia("nodes"), "up,draining")
	for range 10 {
		c.put("later", "x\n")
		check.Equal(t, slices.Contains(c.holders("later"), retired), false)
	}
	c.Runner(retired).Stop()
	c.urmia("nodes", "forget", retired)
	g.open()
	_, result := c.await(running)
	check.Equal(t, result+c.urmia("cat", "some") == "x\n"+all, true)
	c.urmia("check")
	check.Equal(t, len(c.holders("single")), 1)
}

// restart starts the runners with more flags, for this once.
func (c *cluster) restart(flags ...string) {
	c.t.Helper()
	for _, r := range c.Runners {
		check.OK(c.t, r.Launch(flags...))
		check.OK(c.t, r.AwaitReady())
	}
}

func TestTheCatalogIsRebuiltFromTheDisks(t *testing.T) {
	c := startCluster(t)
	all := c.putSome()
	// n1 misses a removal and a replacement of what it holds.
	for _, name := range []string{"removed", "replaced"} {
		check.OK(t, c.api.Put(t.Context(), name, strings.NewReader(largeObject), 3))
	}
	c.Runner("n1").Stop()
	c.urmia("rm", "removed")
	c.put("replaced", "new\n")
	c.awaitBlobs(8 + 2)
	for _, r := range c.Runners[1:] {
		r.Stop()
	}
	for _, r := range c.Runners {
		r.Args = append(r.Args, "--zk", c.ZooKeeper+"-empty")
		check.Fails(t, r.Start(), "there is no cluster", "--rebuild-catalog")
	}
	check.Equal(t, len(c.blobs()), 10)
	c.restart("--rebuild-catalog")
	check.Equal(t, c.urmia("cat", "some", "replaced") == all+"new\n", true)
	c.try("cat", "removed").failed(t, "removed")
	c.awaitHealth()
	c.awaitBlobs(8)
}

func TestARebuildKeepsEveryVersionThatMayHaveBeenAcknowledged(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 2)
	// Each node has one version, and knows nothing of the other's.
	c.urmia("nodes", "drain", "--one-copy", "n2")
	c.put("name", "first\n")
	c.Runner("n1").Stop()
	c.urmia("nodes", "undrain", "n2")
	check.OK(t, c.api.Put(t.Context(), "name", strings.NewReader("second\n"), 1))
	for _, r := range c.Runners {
		r.Kill()
		r.Args = append(r.Args, "--zk", c.ZooKeeper+"-empty")
	}
	c.restart("--rebuild-catalog")
	check.Equal(t, c.urmia("cat", "name"), "second\n")
	check.Equal(t, c.urmia("cat", "lost+found/*/name"), "first\n")
	c.awaitHealth()
}

func TestADrainNeverCostsTheOnlyGoodCopy(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 2)
	c.put("a", largeObject)
	damage(check.Must(filepath.Glob(c.Runner("n1").DataDir + "/blobs/*"))[0], 5)
	c.try("nodes", "drain", "n2").failed(t, "would have one copy, on n1")
	c.Runner("n2").Stop()
	c.try("nodes", "drain", "--one-copy", "n2").failed(t, "still needed")
	c.try("check", "--quick", "--repair")
	check.OK(t, c.Runner("n2").Start())
	c.urmia("nodes", "drain", "--one-copy", "n2")
	c.Runner("n2").Stop()
	check.Equal(t, c.urmia("cat", "a") == largeObject, true)
}

func TestAnOlderZooKeeperDeletesNothing(t *testing.T) {
	t.Parallel()
	own := startLocalZooKeeper(t)
	c := startClusterAt(t, own.Addr, 2)
	c.put("earlier", "earlier\n")
	check.OK(t, zktest.BackUp(own))
	// Nothing has yet seen that the catalog names this.
	c.put("later", largeObject)
	for _, r := range c.Runners {
		r.Kill()
	}
	check.OK(t, zktest.Restore(own))
	check.Fails(t, c.Runners[0].Start(), "the catalog is older than", "its objects are kept")
	c.restart("--rebuild-catalog")
	check.Equal(t, c.urmia("cat", "earlier", "later") == "earlier\n"+largeObject, true)
}

func TestOneNodeMovesToZooKeeper(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1)
	all := c.putSome()
	c.Runners[0].Stop()
	c.ZooKeeper = zooKeeper.Addr + "/" + uuid.NewString()
	c.Runners[0].Args = append(c.Runners[0].Args, "--zk", c.ZooKeeper)
	c.restart("--rebuild-catalog")
	check.OK(t, check.Must(c.Add("n2")).Start())
	c.awaitHealth()
	c.Runners[0].Stop()
	check.Equal(t, c.urmia("cat", "some") == all, true)
	// The catalog that it had by itself is now out of date.
	c.Runners[0].Args = append(c.Runners[0].Args, "--zk", "")
	check.Fails(t, c.Runners[0].Start(), "the catalog is older than")
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	t.Parallel()
	r := startClusterAt(t, "", 1).Runners[0]
	r.Stop()
	check.OK(t, os.WriteFile(filepath.Join(r.DataDir, "node.json"), []byte(`{"format": 2}`), 0o644))
	check.Fails(t, r.Start(), "has format 2")
}

func TestAFullDiskFailsTheWriteAlone(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 0)
	r := check.Must(c.Add("n1"))
	mountSmallDisk(t, r)
	check.OK(t, r.Start())
	c.api = check.Must(c.Client(r.Addr))
	c.put("kept", largeObject)
	tooLarge := filepath.Join(t.TempDir(), "zeros")
	check.OK(t, os.WriteFile(tooLarge, make([]byte, 70<<20), 0o644))
	c.try("put", tooLarge, "kept").failed(t, "node n1", "the disk is nearly full")
	for _, filler := range []string{"yes", "yes >file || sleep 1000"} {
		filled := c.try("job", "submit", "-o", "-m", filler, "kept")
		check.Equal(t, regexp.MustCompile("nearly full|no space left").MatchString(filled.stderr), true)
		check.Eventually(t, "the node works again", func() bool { return c.try("job", "submit", "-o", "-m", "wc -l", "kept").stdout == "6000\n" })
	}
	c.put("more", largeObject)
}

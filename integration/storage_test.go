package integration

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/sample"
)

// blobs returns the files that hold large objects, on all runners.
func (c *cluster) blobs() []string { return check.Must(filepath.Glob(c.Dir + "/*/data/blobs/*")) }

func (c *cluster) awaitBlobs(count int) {
	check.Eventually(c.t, "only the blobs in use are left", func() bool { return len(c.blobs()) == count })
}

func TestAJobSeesTheVersionsThatItResolved(t *testing.T) {
	c, g := startCluster(t), newGate(t)
	old := string(sample.AccessLog(1, 2000))
	c.put("replaced", old)
	c.put("removed", old)
	c.put("unused", old)
	// The inputs are opened only after --init, or again after the node has stopped.
	id := c.submit("-m", "cat", "--init", g.before("true"), "-r", "wc -l", "replaced", "removed")
	node := g.next().node
	c.put("replaced", "new\n")
	c.urmia("rm", "removed", "unused")
	c.awaitBlobs(4)
	c.Runner(node).Stop()
	check.OK(t, c.Runner(node).Start())
	g.open()
	_, result := c.await(id)
	check.Equal(t, result, "4000\n")
	c.awaitBlobs(0)
	check.Equal(t, c.urmia("cat", "replaced"), "new\n")
	check.Eventually(t, "the tasks' files have gone", func() bool { return len(check.Must(filepath.Glob(c.Dir+"/*/data/tasks/*/*/*"))) == 0 })
}

func TestADamagedCopyIsNeverRead(t *testing.T) {
	c := startCluster(t)
	// A read that meets damage starts a repair, so each object is read just once.
	putDamaged := func(name string, offsets ...int64) string {
		earlier := c.blobs()
		c.put(name, largeObject)
		copies := slices.DeleteFunc(c.blobs(), func(path string) bool { return slices.Contains(earlier, path) })
		check.Equal(t, len(copies), len(offsets))
		for i, path := range copies {
			damage(path, offsets[i])
		}
		return name
	}
	// Neither copy is whole, so a reader meets damage whichever it starts with.
	printed, mapped := putDamaged("printed", 5, 400_000), putDamaged("mapped", 5, 400_000)
	lost := putDamaged("lost", 400_000, 400_000)
	check.Equal(t, c.urmia("cat", printed) == largeObject, true)
	check.Equal(t, c.urmia("job", "submit", "-o", "-m", "cat", mapped) == largeObject, true)
	c.try("job", "submit", "-o", "-m", "wc -l", lost).failed(t, "/tester/stor/lost", "damaged")
}

func TestAnInterruptedPutChangesNothing(t *testing.T) {
	c := startCluster(t)
	c.put("kept", "old\n")
	put := c.Command("put", "-", "kept")
	stdin := check.Must(put.StdinPipe())
	wait := begin(t, put)
	check.Must(io.WriteString(stdin, strings.Repeat("new\n", 5<<20)))
	check.OK(t, put.Process.Kill())
	wait()
	check.Equal(t, c.urmia("cat", "kept"), "old\n")
	check.Eventually(t, "no part of the upload is left", func() bool {
		return len(c.blobs())+len(check.Must(filepath.Glob(c.Dir+"/*/data/incoming/*"))) == 0
	})
}

func TestPutNeedsEnoughLiveNodes(t *testing.T) {
	c := startCluster(t)
	c.Runner("n2").Kill() // it still looks up
	c.put("a", "a\n")
	check.Equal(t, strings.Contains(strings.Join(c.holders("a"), ","), "n2"), false)
	c.Runner("n3").Stop()
	check.Fails(t, c.api.Put(t.Context(), "b", strings.NewReader("b\n"), 0), "2 copies", "only 1")
}

func TestExports(t *testing.T) {
	c := startCluster(t)
	dir := c.Runner("n2").ExportDir
	check.OK(t, os.WriteFile(filepath.Join(dir, "a.log"), []byte("a\n"), 0o644))
	check.OK(t, os.Symlink(c.KeyFile, filepath.Join(dir, "key.log")))
	check.OK(t, os.Symlink("a.log", filepath.Join(dir, "current.log")))
	ran := c.try("job", "submit", "-o", "-m", "cat", "/nodes/*/files/*.log")
	check.Equal(t, ran.succeeded(t), "a\n")
	check.Contains(t, ran.stderr, "skipped /nodes/n2/files/key.log", "no match on n1, n3", "current.log: the same file as")
	c.try("cat", "/nodes/n2/files/key.log").failed(t, "key.log")
	check.Equal(t, c.urmia("ls", "/nodes/n2"), "/nodes/n2/files/\n")
}

func TestAnExportedLogChangesDuringAJob(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1, "--slots", "1")
	log := filepath.Join(c.Runners[0].ExportDir, "b.log")
	check.OK(t, os.WriteFile(filepath.Join(c.Runners[0].ExportDir, "a.log"), nil, 0o644))
	during := func(change func() error) outcome {
		g := newGate(t)
		check.OK(t, os.WriteFile(log, []byte("one\n"), 0o644))
		wait := begin(t, c.Command("job", "submit", "-o", "-m", g.before("cat"), "/nodes/n1/files/*.log"))
		g.next()
		check.OK(t, change())
		g.open()
		return wait()
	}
	check.Equal(t, during(func() error { return os.WriteFile(log, []byte("one\ntwo\nthr"), 0) }).succeeded(t), "one\ntwo\n")
	during(func() error { return os.WriteFile(log, []byte("truncated, and longer\n"), 0) }).failed(t, "b.log", "truncated")
	during(func() error {
		check.OK(t, os.Rename(log, log+".1"))
		return os.WriteFile(log, []byte("fresh\n"), 0o644)
	}).failed(t, "/nodes/n1/files/b.log", "replaced")
}

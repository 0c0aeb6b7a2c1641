package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/clustertest"
	"github.com/urmia/urmia/job"
)

func copyDirectory(t *testing.T, source, destination string) {
	check.OK(t, os.RemoveAll(destination))
	check.OK(t, exec.Command("cp", "-a", source, destination).Run())
}

// mountSmallDisk puts a runner's data directory on a file system of 64 MiB.
func mountSmallDisk(t *testing.T, r *clustertest.Runner) {
	check.OK(t, os.MkdirAll(r.DataDir, 0o711))
	output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=64m,mode=711", "tmpfs", r.DataDir).CombinedOutput()
	if err != nil {
		t.Skipf("a small disk needs the right to mount: %s", output)
	}
	t.Cleanup(func() {
		r.Kill()
		check.OK(t, exec.Command("umount", "-l", r.DataDir).Run())
	})
}

// fillDisk leaves no free byte on a small disk, and returns the file that takes the space.
func fillDisk(t *testing.T, r *clustertest.Runner) string {
	path := filepath.Join(r.DataDir, "filler")
	check.Is(t, os.WriteFile(path, make([]byte, 65<<20), 0o600), syscall.ENOSPC)
	return path
}

func TestBlobIndex_RebuiltAfterDeletion(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 1)
	r := c.Runners[0]
	c.put("large", largeObject)
	c.put("small", "small\n")
	r.Stop()
	check.OK(t, os.Remove(filepath.Join(r.DataDir, "blobs.db")))
	check.Fails(t, r.Start(), "blobs.db is missing", "--rebuild-index")
	c.restart("--rebuild-index")
	check.Contains(t, r.Log(), `"name":"/tester/stor/small"`, "object lost")
	check.Equal(t, c.urmia("cat", "large") == largeObject, true)
	r.Stop()
	check.OK(t, r.Start())
}

func TestBlobIndex_DestroyedWhileRunning(t *testing.T) {
	c := startCluster(t)
	check.OK(t, c.api.Put(t.Context(), "small", strings.NewReader("small\n"), 3))
	truncated, deleted := c.Runners[1], c.Runners[2]
	check.OK(t, os.Truncate(filepath.Join(truncated.DataDir, "blobs.db"), 0))
	check.OK(t, os.Remove(filepath.Join(deleted.DataDir, "blobs.db")))
	for _, r := range []*clustertest.Runner{truncated, deleted} {
		check.Equal(t, c.try("put", "--addr", r.Addr, "--copies", "3", c.KeyFile, "more").exit, 1)
		check.OK(t, r.AwaitLog("Start the runner again", 1))
		check.Receive(t, r.Exited())
		if r == truncated {
			check.Fails(t, r.Start(), "--rebuild-index")
			check.OK(t, errors.Join(r.Launch("--rebuild-index"), r.AwaitReady()))
		}
	}
	// The runner has written the deleted file again.
	check.OK(t, deleted.Start())
	c.Runners[0].Stop()
	truncated.Stop()
	check.Equal(t, c.urmia("cat", "small"), "small\n")
}

func TestDataDirectory_OlderCopyIsCollected(t *testing.T) {
	t.Parallel()
	c, backup := startClusterAt(t, zooKeeper.Addr, 1), filepath.Join(t.TempDir(), "backup")
	r := c.Runners[0]
	c.put("removed", largeObject)
	c.put("kept", largeObject)
	// The sweep that collects this one also takes the other two out of doubt.
	c.put("temporary", largeObject)
	c.urmia("rm", "temporary")
	c.awaitBlobs(2)
	r.Stop()
	copyDirectory(t, r.DataDir, backup)
	check.OK(t, r.Start())
	c.urmia("rm", "removed")
	c.awaitBlobs(1)
	r.Stop()

	copyDirectory(t, backup, r.DataDir)
	check.OK(t, r.Start())
	c.awaitBlobs(1)
	r.Stop()
	c.restart("--rebuild-catalog")
	check.Equal(t, c.urmia("ls"), "kept\n")
}

func TestDataDirectory_CopyOfLiveNodeIsRefused(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 1)
	c.put("a", "a\n")
	original := c.Runners[0]
	original.Stop()
	for _, name := range []string{"n4", original.Name} {
		copyDirectory(t, original.DataDir, check.Must(c.Add(name)).DataDir)
	}
	check.OK(t, original.Start())
	for _, duplicate := range c.Runners[1:] {
		check.Fails(t, duplicate.Start(), "is a copy of that of node n1")
	}
	check.Equal(t, c.urmia("job", "submit", "-o", "-m", "cat", "a"), "a\n")
}

func TestForget_OnlyReplica(t *testing.T) {
	c := startCluster(t)
	check.OK(t, c.api.Put(t.Context(), "single", strings.NewReader("x\n"), 1))
	check.OK(t, c.api.Put(t.Context(), "triple", strings.NewReader("x\n"), 3))
	holder := c.holders("single")[0]
	c.Runner(holder).Stop()
	refusal := c.try("nodes", "forget", holder)
	refusal.failed(t, "only replica of 1 object", "/tester/stor/single", "--force")
	c.urmia("nodes", "forget", "--force", holder)
	check.Equal(t, len(check.Must(c.api.Nodes(t.Context()))), 2)
}

func TestFullDisk_WorkGoesToOtherNodes(t *testing.T) {
	c := startCluster(t)
	full := check.Must(c.Add("n4"))
	mountSmallDisk(t, full)
	check.OK(t, full.Start())
	check.OK(t, c.api.Put(t.Context(), "everywhere", strings.NewReader(largeObject), 4))
	check.OK(t, os.WriteFile(filepath.Join(full.ExportDir, "log"), []byte("exported\n"), 0o644))
	isFull := func() bool {
		return slices.ContainsFunc(check.Must(c.api.Nodes(t.Context())), func(node job.Node) bool { return node.DiskFull })
	}
	// Only this job's own output fills the small disk.
	status, result := c.await(c.submit("-m", "head -c 70000000 /dev/zero", "-m", "wc -c", "/nodes/n4/files/log"))
	check.Equal(t, result, "70000000\n")
	check.Contains(t, status.RerunCause, "the disk of node n4 is full")

	full.Stop()
	filler := fillDisk(t, full)
	check.OK(t, full.Start())
	check.Eventually(t, "the node is listed as full", isFull)
	check.Equal(t, c.urmia("cat", "--addr", full.Addr, "everywhere") == largeObject, true)
	expected := c.putParts(20)
	status, result = c.await(c.submit("--addr", full.Addr, "-m", "cat", "-r", "cat", "in", "/nodes/n4/files/log"))
	check.Equal(t, result, expected+"exported\n")
	check.Equal(t, status.Reruns, 0)

	check.OK(t, os.Remove(filler))
	check.Eventually(t, "the node is no longer listed as full", func() bool { return !isFull() })
}

func TestFullDisk_SingleNodeServesReadsAndRemovals(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 0)
	r := check.Must(c.Add("n1"))
	mountSmallDisk(t, r)
	check.OK(t, r.Start())
	c.urmia("job", "submit", "-w", "-m", "cat", "--range", "1:1", "--save", "kept")
	large := t.TempDir()
	for i := range 300 {
		check.OK(t, os.WriteFile(filepath.Join(large, fmt.Sprint(i)), []byte(largeObject[:40_000]), 0o644))
	}
	c.urmia("put", large, "large")
	r.Stop()
	fillDisk(t, r)
	check.OK(t, r.Start())
	check.Equal(t, c.urmia("cat", "kept"), "1\n")
	c.urmia("rm", "-r", "large")
	c.awaitBlobs(0)
}

func TestRepair_FailureIsLogged(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 2)
	c.put("a", largeObject)
	target := c.Runners[1]
	check.OK(t, os.Remove(check.Must(filepath.Glob(target.DataDir + "/blobs/*"))[0]))
	check.OK(t, os.Remove(filepath.Join(target.DataDir, "incoming")))
	check.Equal(t, c.try("check", "--repair").exit, 1)
	check.OK(t, c.Runners[0].AwaitLog("replica repair failed", 1))
	check.OK(t, target.AwaitLog(`"name":"/tester/stor/a"`, 1))
}

func TestCollect_InputListUnreachable(t *testing.T) {
	t.Parallel()
	c, inputs := startClusterAt(t, zooKeeper.Addr, 2, "--holder-wait", "10m"), t.TempDir()
	// The list of so many inputs is a blob, which only the first two nodes have.
	for i := range 200 {
		check.OK(t, os.WriteFile(filepath.Join(inputs, fmt.Sprint(i)), []byte("x\n"), 0o644))
	}
	c.urmia("put", inputs, "in")
	c.submit("--open", "-r", "@count", "in")
	remaining := check.Must(c.Add("n3"))
	check.OK(t, remaining.Start())
	c.Runners[0].Stop()
	c.Runners[1].Stop()
	api := check.Must(c.Client(remaining.Addr))
	defer api.Close()
	check.OK(t, errors.Join(
		api.Put(t.Context(), "unrelated", strings.NewReader(largeObject), 1),
		api.Remove(t.Context(), []string{"unrelated"}, false)))
	check.Eventually(t, "the unrelated blob is deleted", func() bool {
		return len(check.Must(filepath.Glob(remaining.DataDir+"/blobs/*"))) == 0
	})
	check.OK(t, remaining.AwaitLog("cannot read an input list", 1))
}

func TestKeepGoing_LongFailingCommand(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 1)
	command := "false " + strings.Repeat("x", 60_000)
	id := c.submit("--keep-going", "-m", command, "--range", "1:40")
	c.try("job", "watch", id.String()).failed(t, "40 failed task")
	check.Equal(t, check.Must(c.api.Status(t.Context(), id)).Phases[0].Tasks, 40)
}

func TestSave_ReplacedOutputIsCollectedWhileJobRuns(t *testing.T) {
	t.Parallel()
	c, g := startClusterAt(t, zooKeeper.Addr, 1), newGate(t)
	command := `if [ "$URMIA_INPUT" = 1 ]; then seq 20000; else ` + g.before("true") + "; fi"
	c.submit("-m", command, "--save", "out/", "--range", "1:2")
	g.next()
	check.Eventually(t, "the first output is saved", func() bool { return c.try("rm", "out/1").exit == 0 })
	c.awaitBlobs(0)
}

package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/sample"
	"github.com/urmia/urmia/internal/trust"
)

func TestTasksAreContained(t *testing.T) {
	t.Parallel()
	c, g := startClusterAt(t, "", 1), newGate(t)
	r, content := c.Runners[0], string(sample.AccessLog(1, 1000))
	c.put("object", content)
	exported := filepath.Join(r.ExportDir, "open")
	check.OK(t, os.WriteFile(exported, []byte("exported\n"), 0o666))
	// File modes must not be what keeps a task out.
	check.OK(t, os.Chmod(exported, 0o666))
	check.OK(t, os.Chmod(c.KeyFile, 0o644))
	c.submit("-m", "echo secret >file; "+g.before("true"), "object")
	g.next()
	othersFile := check.Must(filepath.Glob(r.DataDir + "/tasks/*/work/0/file"))[0]
	check.Equal(t, string(check.Must(os.ReadFile(othersFile))), "secret\n")

	for _, forbidden := range []string{
		"cat " + c.KeyFile, "cat " + r.DataDir + "/blobs.db", "cat " + othersFile,
		fmt.Sprintf("cat /proc/%d/environ", r.PID()), fmt.Sprintf("true </proc/%d/mem", r.PID()), fmt.Sprintf("kill -0 %d", r.PID()),
		`echo x >>"$URMIA_INPUT_FILE"`, "echo x >>/dev/stdin", "echo x >>" + exported,
	} {
		refused := c.try("job", "submit", "-o", "-m", forbidden, "object")
		if refused.failed(t); !strings.Contains(refused.stderr, "denied") && !strings.Contains(refused.stderr, "not permitted") {
			t.Errorf("%s failed for another reason: %s", forbidden, refused.stderr)
		}
	}
	check.Equal(t, c.urmia("cat", "object") == content, true)
	check.OK(t, os.WriteFile(filepath.Join(r.ExportDir, "private"), []byte("the runner's\n"), 0o600))
	check.Equal(t, c.urmia("job", "submit", "-o", "-m", `cat "$URMIA_INPUT_FILE" /dev/stdin`, "/nodes/n1/files/private"), "the runner's\nthe runner's\n")
	check.Equal(t, c.urmia("job", "submit", "-o", "-m", `cat "$URMIA_INPUT_FILE" >$(mktemp); cat tmp.*`, "/nodes/n1/files/open"), "exported\n")
}

func TestEveryPortDemandsTheKey(t *testing.T) {
	c := startCluster(t)
	otherKey := filepath.Join(t.TempDir(), "key")
	c.urmia("keygen", otherKey)
	c.try("nodes", "--key-file", otherKey).failed(t, "different cluster key")

	stranger := trust.NewKey().TLS()
	stranger.VerifyConnection = nil
	for _, config := range []*tls.Config{stranger, {InsecureSkipVerify: true}} {
		request := check.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+c.Runners[0].Addr+"/v1/nodes", nil))
		if response, err := (&http.Transport{TLSClientConfig: config}).RoundTrip(request); err == nil {
			t.Errorf("a client without the key got %s (%v)", response.Status, response.Body.Close())
		}
	}

	conn, _, err := zk.Connect([]string{zooKeeper.Addr}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	check.OK(t, err)
	defer conn.Close()
	_, _, err = conn.Children(strings.TrimPrefix(c.ZooKeeper, zooKeeper.Addr) + "/1/jobs")
	check.Is(t, err, zk.ErrNoAuth)

	intruder := check.Must(c.Add("n4"))
	intruder.Args = append(intruder.Args, "--key-file", otherKey)
	check.Fails(t, intruder.Start(), "different key")
}

func TestNodesKeepTheirNames(t *testing.T) {
	c := startCluster(t, "--session-timeout", "60s")
	check.Fails(t, check.Must(c.Add("n1")).Start(), "another node named n1 is up")
	c.Runner("n2").Kill()
	check.OK(t, c.Runner("n2").Start())

	c.try("nodes", "forget", "n3").failed(t, "n3 is up")
	c.Runner("n3").Stop()
	c.urmia("nodes", "forget", "n3")
	check.Equal(t, len(check.Must(c.api.Nodes(t.Context()))), 2)

	stray := c.Runner("n3")
	stray.Args = append(slices.Clone(stray.Args), "--zk", c.ZooKeeper+"-other")
	check.Fails(t, stray.Start(), "belongs to cluster")
}

func TestRunLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		g, temp := newGate(t), t.TempDir()
		run := exec.Command(binary, "run", "-m", "cat", "-m", strings.Replace(g.before("true"), "; echo", "; setsid sleep 1000 & echo", 1), "doc.go")
		run.Env = append(os.Environ(), "TMPDIR="+temp)
		wait := begin(t, run)
		task := g.next()
		check.OK(t, run.Process.Signal(signal))
		wait()
		check.Equal(t, run.ProcessState.Sys().(syscall.WaitStatus).Signal(), signal)
		check.Receive(t, task.gone)
		if signal != syscall.SIGKILL {
			check.Equal(t, len(check.Must(os.ReadDir(temp))), 0)
		}
	}
}

// Someone who has seen ZooKeeper's password, which travels in the clear, still lacks the key.
func TestAJobWrittenStraightIntoZooKeeperIsNotRun(t *testing.T) {
	c, g := startCluster(t), newGate(t)
	c.putParts(1)
	genuine := c.submit("-m", g.before("cat"), "in")
	node := c.Runner(g.next().node)
	conn, root, forged := c.connect(zooKeeper.Addr), strings.TrimPrefix(c.ZooKeeper, zooKeeper.Addr)+"/1", genuine
	defer conn.Close()
	forged[0]++
	// It is a copy of all that a running job has, so only the seals are wrong.
	for depth := range 5 {
		for _, path := range slices.Sorted(slices.Values(nodesBelow(conn, root, depth))) {
			if data, _, err := conn.Get(path); err == nil && strings.Contains(path, genuine.String()) {
				check.Must(conn.Create(strings.ReplaceAll(path, genuine.String(), forged.String()), data, 0, zk.WorldACL(zk.PermAll)))
			}
		}
	}
	check.OK(t, node.AwaitLog("not written with this cluster's key", 1))
	// Nor does it keep the others from taking a real job over.
	c.Runner("n1").Stop()
	g.open()
	_, result := c.await(genuine)
	check.Equal(t, result, "line 0\n")
	check.Equal(t, len(check.Must(c.api.Jobs(t.Context()))), 1)
	for _, r := range c.Runners {
		check.Equal(t, strings.Contains(r.Log(), `"job":"`+forged.String()+`","batch"`), false)
	}
}

func TestConnectionsBeyondTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1, "--max-connections", "3")
	var held []*client.Client
	for range 3 {
		held = append(held, check.Must(c.Client(c.Addr())))
		check.Must(held[len(held)-1].Nodes(t.Context()))
	}
	c.try("nodes").failed(t, "--max-connections")
	for _, api := range held {
		api.Close()
	}
	check.Eventually(t, "the runner has room again", func() bool { return c.try("nodes").exit == 0 })
}

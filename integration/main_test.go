package integration

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/clustertest"
	"github.com/urmia/urmia/internal/zktest"
	"github.com/urmia/urmia/job"
)

var (
	binary    string
	zooKeeper *zktest.Server
)

func TestMain(m *testing.M) {
	dir := check.Must(os.MkdirTemp("", "urmia-bin"))
	defer os.RemoveAll(dir)
	info, _ := debug.ReadBuildInfo()
	binary = check.Must(clustertest.Build(dir, slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})))
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0"); err != nil {
		panic(err)
	}
	zooKeeper = check.Must(zktest.Start())
	defer zooKeeper.Close()
	m.Run()
}

// quickLoss makes a cluster notice a killed runner soon.
var quickLoss = []string{"--session-timeout", "4s"}

// A cluster belongs to one test, and fails it if a runner has crashed or raced.
type cluster struct {
	*clustertest.Cluster
	t   *testing.T
	api *client.Client
}

func startCluster(t *testing.T, flags ...string) *cluster {
	t.Parallel()
	return startClusterAt(t, zooKeeper.Addr, 3, flags...)
}

func startClusterAt(t *testing.T, zooKeeper string, runners int, flags ...string) *cluster {
	flags = append([]string{"--slots", "2", "--session-timeout", "30s", "--log-level", "debug"}, flags...)
	started, err := clustertest.Start(binary, zooKeeper, runners, flags...)
	check.OK(t, err)
	c := &cluster{started, t, check.Must(started.Client(cmp.Or(started.Addr(), "127.0.0.1")))} // a test may add its runners later
	t.Cleanup(func() {
		c.api.Close()
		check.OK(t, c.Close())
		for _, r := range c.Runners {
			if t.Failed() || crashed(r.Log()) {
				t.Errorf("log of %s:\n%s", r.Name, r.Log())
			}
		}
	})
	return c
}

// crashed passes over the races that the ZooKeeper client has with itself while it reconnects.
func crashed(log string) bool {
	for _, report := range strings.Split(log, "WARNING: DATA RACE")[1:] {
		if racer := strings.SplitN(report, "\n", 4)[2]; !strings.Contains(racer, "go-zookeeper/zk") {
			return true
		}
	}
	return strings.Contains(log, "\ngoroutine ")
}

// An outcome is how a command ended.
type outcome struct {
	stdout, stderr string
	exit           int
}

// begin starts a command, and returns the function that waits for it.
func begin(t *testing.T, cmd *exec.Cmd) func() outcome {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check.OK(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // the outcome has the status
	}()
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() outcome {
		t.Helper()
		check.Receive(t, ended)
		return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

func (o outcome) succeeded(t *testing.T) string {
	t.Helper()
	if o.exit != 0 {
		t.Fatalf("exit status %d:\n%s", o.exit, o.stderr)
	}
	return o.stdout
}

func (o outcome) failed(t *testing.T, parts ...string) {
	t.Helper()
	check.Contains(t, o.stderr, parts...)
	check.Equal(t, o.exit, 1)
}

func (c *cluster) try(args ...string) outcome { return begin(c.t, c.Command(args...))() }

// urmia runs a command that must succeed, and returns its output.
func (c *cluster) urmia(args ...string) string {
	c.t.Helper()
	return c.try(args...).succeeded(c.t)
}

func (c *cluster) put(name, content string) {
	c.t.Helper()
	check.OK(c.t, c.api.Put(c.t.Context(), name, strings.NewReader(content), 0))
}

// putParts stores n objects of one line each under in/, and returns them joined.
func (c *cluster) putParts(n int) (joined string) {
	for i := range n {
		line := fmt.Sprintf("line %d\n", i)
		c.put(fmt.Sprintf("in/%03d", i), line)
		joined += line
	}
	return joined
}

func (c *cluster) submit(args ...string) uuid.UUID {
	c.t.Helper()
	return uuid.MustParse(strings.TrimSpace(c.urmia(append([]string{"job", "submit"}, args...)...)))
}

// await returns the status and the result of a job that must succeed.
func (c *cluster) await(id uuid.UUID) (job.Status, string) {
	c.t.Helper()
	c.urmia("job", "watch", id.String())
	return check.Must(c.api.Status(c.t.Context(), id)), c.urmia("job", "result", id.String())
}

func (c *cluster) holders(name string) (holders []string) {
	check.OK(c.t, c.api.List(c.t.Context(), []string{name}, false, func(entry job.Entry) error {
		holders = entry.Holders
		return nil
	}))
	return holders
}

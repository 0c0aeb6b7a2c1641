// Package clustertest starts clusters of real `urmia runner` processes on loopback, for the
// integration tests and the benchmarks.
package clustertest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/internal/zktest"
)

// Build builds the command into dir, and returns its path.
func Build(dir string, race bool) (string, error) {
	_, source, _, _ := runtime.Caller(0)
	binary := filepath.Join(dir, "urmia")
	build := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", binary, "./cmd/urmia")
	if build.Dir = filepath.Join(filepath.Dir(source), "..", ".."); !race {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build urmia: %w\n%s", err, out)
	}
	return binary, nil
}

// A Cluster is runners named n1, n2 and so on. Each exports a directory of its own as "files".
type Cluster struct {
	Binary  string
	Dir     string
	KeyFile string
	Runners []*Runner
	// ZooKeeper is the runners' --zk, with a root that no other cluster has.
	ZooKeeper string

	flags []string
}

// Start starts runners with the given flags. Without a ZooKeeper address there can be just one.
func Start(binary, zooKeeper string, runners int, flags ...string) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "urmia-cluster")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Binary: binary, Dir: dir, KeyFile: filepath.Join(dir, "key"), flags: flags}
	if zooKeeper != "" {
		c.ZooKeeper = zooKeeper + "/" + uuid.NewString()
	}
	err = errors.Join(os.Chmod(dir, 0o755), trust.NewKey().Save(c.KeyFile))
	for ; err == nil && len(c.Runners) < runners; err = c.Runners[len(c.Runners)-1].Start() {
		if _, err = c.Add(fmt.Sprint("n", len(c.Runners)+1)); err != nil {
			break
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Add prepares another runner, and does not start it.
func (c *Cluster) Add(name string) (*Runner, error) {
	addr, err := zktest.FreeAddr()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(c.Dir, fmt.Sprint(len(c.Runners)+1))
	r := &Runner{Name: name, Addr: addr, DataDir: filepath.Join(dir, "data"), ExportDir: filepath.Join(dir, "files"), binary: c.Binary}
	r.Args = append([]string{
		"runner", "--name", name, "--listen", addr, "--data", r.DataDir, "--key-file", c.KeyFile, "--export", "files=" + r.ExportDir,
	}, c.flags...)
	if c.ZooKeeper != "" {
		r.Args = append(r.Args, "--zk", c.ZooKeeper)
	}
	c.Runners = append(c.Runners, r)
	return r, os.MkdirAll(r.ExportDir, 0o755)
}

// Runner returns the runner with a name.
func (c *Cluster) Runner(name string) *Runner {
	for _, r := range c.Runners {
		if r.Name == name {
			return r
		}
	}
	return nil
}

// Addr lists all runners.
func (c *Cluster) Addr() string {
	var addrs []string
	for _, r := range c.Runners {
		addrs = append(addrs, r.Addr)
	}
	return strings.Join(addrs, ",")
}

// Owner is who the cluster's commands and clients are.
const Owner = "tester"

// Env returns the settings that lead commands to the cluster.
func (c *Cluster) Env() []string {
	return []string{"URMIA_ADDR=" + c.Addr(), "URMIA_KEY_FILE=" + c.KeyFile, "URMIA_OWNER=" + Owner}
}

// Command prepares a command that talks to the cluster.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.Binary, args...)
	cmd.Env = append(os.Environ(), c.Env()...)
	return cmd
}

// Client returns a client that tries the runners at addr.
func (c *Cluster) Client(addr string) (*client.Client, error) {
	return client.New(client.Config{Addr: addr, KeyFile: c.KeyFile, Owner: Owner})
}

// Close kills the runners and removes their files.
func (c *Cluster) Close() error {
	for _, r := range c.Runners {
		r.Kill()
	}
	return disk.RemoveAll(c.Dir)
}

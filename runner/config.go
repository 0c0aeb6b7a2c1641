package runner

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

// The defaults of a Config.
const (
	DefaultSessionTimeout = 10 * time.Second
	DefaultHolderWait     = 30 * time.Second
	DefaultHealAfter      = 10 * time.Minute
	DefaultVerifyEvery    = 7 * 24 * time.Hour
	DefaultMaxConnections = 8192
)

// Config says how to run a node. The zero value is a one-node cluster on loopback.
type Config struct {
	// ZooKeeper is "host:port,...", with an optional "/root". Without it the node is its own cluster.
	ZooKeeper string
	// The connections to ZooKeeper use TLS if any of these is set. The last three are PEM files.
	ZooKeeperTLS                             bool
	ZooKeeperCA, ZooKeeperCert, ZooKeeperKey string
	SessionTimeout                           time.Duration
	// HolderWait is how long a job waits for a node that it cannot do without.
	HolderWait time.Duration
	// HealAfter is how long a node may be down before its copies are replaced, and VerifyEvery how
	// often all copies are read. Those of the first live node, by name, count.
	HealAfter, VerifyEvery time.Duration
	// RebuildCatalog enters the node's objects in the catalog first, which may be empty or older than its disk.
	RebuildCatalog bool
	// RebuildIndex first rebuilds the index of the data directory, from its files and the catalog.
	RebuildIndex   bool
	MaxConnections int

	Name    string
	DataDir string
	KeyFile string
	// Listen is where the node serves, and Advertise how others reach it.
	Listen, Advertise string
	// Monitor, if set, is where it serves metrics and health checks, with no key.
	Monitor string
	// Exports has the directories that jobs read in place, by name.
	Exports map[string]string

	Slots int
	// Memory is the budget for sorting and counting; 0 is a quarter of what the process may use.
	Memory job.Size
	// TaskUser is who tasks run as if the runner is root. The default is nobody.
	TaskUser string
	// TaskRead and TaskWrite are paths that tasks may use, beyond the system's and their own.
	TaskRead, TaskWrite []string
	// Uncontained lets tasks do all that their user may.
	Uncontained bool

	Log zerolog.Logger
}

func (c *Config) fillDefaults() error {
	host, _ := os.Hostname()
	c.Name = cmp.Or(c.Name, host)
	c.Slots = cmp.Or(c.Slots, runtime.GOMAXPROCS(0))
	c.SessionTimeout = cmp.Or(c.SessionTimeout, DefaultSessionTimeout)
	c.HolderWait = cmp.Or(c.HolderWait, DefaultHolderWait)
	c.HealAfter, c.VerifyEvery = cmp.Or(c.HealAfter, DefaultHealAfter), cmp.Or(c.VerifyEvery, DefaultVerifyEvery)
	c.MaxConnections = cmp.Or(c.MaxConnections, DefaultMaxConnections)
	if c.Listen == "" && c.ZooKeeper == "" {
		c.Listen = "127.0.0.1:" + wire.DefaultPort
	}
	c.Listen = cmp.Or(c.Listen, ":"+wire.DefaultPort)
	var err error
	if c.DataDir, err = filepath.Abs(cmp.Or(c.DataDir, wire.DefaultDataDir())); err != nil {
		return err
	}
	switch {
	case c.ZooKeeper != "" && c.KeyFile == "":
		return job.Errorf(job.Invalid, "a runner with --zk needs the cluster's --key-file; `urmia keygen FILE` makes one")
	case min(c.Slots, c.MaxConnections) < 0 || min(c.SessionTimeout, c.HolderWait, c.HealAfter, c.VerifyEvery) < 0:
		return job.Errorf(job.Invalid, "counts and times cannot be negative")
	}
	for name := range c.Exports {
		err = errors.Join(err, naming.CheckName(name))
	}
	return errors.Join(err, naming.CheckName(c.Name))
}

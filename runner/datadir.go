package runner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/metadata"
)

const (
	identityFile = "node.json"
	lockFile     = "lock"
	// dataFormat is the version of everything in a data directory.
	dataFormat = 1
)

// A node never lets a catalog that may not know of its blobs judge them.
const (
	refusal       = "its objects are kept, and the runner does not join"
	rebuildAdvice = refusal + ". Check --zk; if the catalog is really lost, start each runner once with --rebuild-catalog"
)

type identity struct {
	Format  int       `json:"format"`
	Node    uuid.UUID `json:"node"`
	Cluster uuid.UUID `json:"cluster,omitzero"`
	// RestoreGeneration is the metadata.Restore generation in which the node last served.
	RestoreGeneration int `json:"restore_generation,omitempty"`
	// NeedsRebuild is set from a detected rollback until a rebuild of the catalog completes.
	NeedsRebuild bool `json:"needs_rebuild,omitempty"`
	// NodeNames are the cluster's nodes as last seen, which a rebuild of a lost catalog awaits.
	NodeNames []string `json:"node_names,omitempty"`
}

// A dataDir is a node's locked directory. The node is the id in it.
type dataDir struct {
	identity
	path string
	lock *flock.Flock
}

func openDataDir(path string) (*dataDir, error) {
	// Others may pass through, to a task's directory. Each entry guards itself.
	if err := os.MkdirAll(path, 0o711); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	named := func(names ...string) func(fs.DirEntry) bool {
		return func(entry fs.DirEntry) bool { return slices.Contains(names, entry.Name()) }
	}
	if !slices.ContainsFunc(entries, named(identityFile)) && len(slices.DeleteFunc(entries, named(lockFile, wire.KeyFile, "lost+found"))) > 0 {
		return nil, fmt.Errorf("%s has other files in it; a runner needs a data directory of its own", path)
	}
	d := &dataDir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another runner is using %s", path)
	}
	if err := d.loadIdentity(); err != nil {
		d.close()
		return nil, fmt.Errorf("%s: %w", filepath.Join(path, identityFile), err)
	}
	return d, nil
}

func (d *dataDir) close() { _ = d.lock.Close() }

func (d *dataDir) loadIdentity() error {
	text, err := os.ReadFile(filepath.Join(d.path, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		d.identity = identity{Format: dataFormat, Node: uuid.New()}
		return d.saveIdentity()
	}
	if err == nil {
		err = json.Unmarshal(text, &d.identity)
	}
	if err == nil && d.Format != dataFormat {
		return fmt.Errorf("the directory has format %d, and this version of Urmia reads format %d", d.Format, dataFormat)
	}
	return err
}

func (d *dataDir) saveIdentity() error {
	text, _ := json.Marshal(d.identity)
	if err := d.write(identityFile, string(text)); err != nil {
		return err
	}
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// setRestoreState stores the two fields of the identity, if they have changed.
func (d *dataDir) setRestoreState(generation int, needsRebuild bool) error {
	if d.RestoreGeneration == generation && d.NeedsRebuild == needsRebuild {
		return nil
	}
	d.RestoreGeneration = generation
	d.NeedsRebuild = needsRebuild
	return d.saveIdentity()
}

func (d *dataDir) setNodeNames(names []string) error {
	if slices.Equal(d.NodeNames, names) {
		return nil
	}
	d.NodeNames = names
	return d.saveIdentity()
}

// identifyLock returns a value that only processes that exclude each other through the lock file share.
func (d *dataDir) identifyLock() (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(d.lock.Path(), &stat); err != nil {
		return "", fmt.Errorf("stat %s: %w", d.lock.Path(), err)
	}
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has one
	return fmt.Sprintf("%s:%d:%d", bytes.TrimSpace(bootID), stat.Dev, stat.Ino), nil
}

func (d *dataDir) write(name, line string) error {
	if current, err := os.ReadFile(filepath.Join(d.path, name)); err == nil && string(current) == line+"\n" {
		return nil
	}
	return disk.Replace(filepath.Join(d.path, name), true, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, line)
		return err
	})
}

// loadKey reads a key file. Given none, it uses the directory's own, which it makes the first time.
func (d *dataDir) loadKey(file string) (trust.Key, string, error) {
	if file == "" {
		file = filepath.Join(d.path, wire.KeyFile)
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			if err := trust.NewKey().Save(file); err != nil {
				return trust.Key{}, "", err
			}
		}
	}
	key, err := trust.LoadKey(file)
	return key, file, err
}

// bind ties a new node to the session's cluster, and keeps any other from joining a different one.
func (d *dataDir) bind(s coord.Session, mayRebuild bool) error {
	if err := s.Sync(); err != nil {
		return err
	}
	found, err := metadata.ClusterID(s, uuid.Nil)
	if err == nil && found == uuid.Nil && (d.Cluster == uuid.Nil || mayRebuild) {
		found, err = metadata.ClusterID(s, cmp.Or(d.Cluster, uuid.New()))
	}
	switch {
	case err != nil:
		return err
	case d.Cluster == uuid.Nil:
		d.Cluster = found
		return d.saveIdentity()
	case found == uuid.Nil:
		return fmt.Errorf("%s belongs to cluster %s, and there is no cluster where --zk leads: %s", d.path, d.Cluster, rebuildAdvice)
	case found != d.Cluster:
		return fmt.Errorf("%s belongs to cluster %s, and --zk leads to cluster %s: %s. To rebuild its catalog, give --zk a /root that no runner has used; to join as a new node, give another --data", d.path, d.Cluster, found, refusal)
	}
	return nil
}

package blob

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/urmia/urmia/internal/boltfile"
)

// ErrIndexUnusable means that the index is missing, corrupt, or older than the blob files.
var ErrIndexUnusable = errors.New("the blob index is unusable")

func checkIndexExists(indexPath string) error {
	info, err := os.Stat(indexPath)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is missing", ErrIndexUnusable, indexPath)
	}
	if err == nil && info.Size() == 0 {
		return fmt.Errorf("%w: %s is empty", ErrIndexUnusable, indexPath)
	}
	return err
}

// ownerKey has the id of the node whose index it is. Another node's catalog epoch would pass for a rollback.
var ownerKey = []byte("owner")

// readOwner returns uuid.Nil if the index has no readable owner.
func readOwner(index *boltfile.DB) (owner uuid.UUID) {
	_ = index.View(func(tx *bbolt.Tx) error {
		copy(owner[:], tx.Bucket(nodeBucket).Get(ownerKey))
		return nil
	})
	return owner
}

// recordOwner ignores a failure, as on a full disk: the next start tries again.
func (s *Store) recordOwner(node uuid.UUID) {
	if readOwner(s.index) == uuid.Nil {
		_ = s.index.Update(func(tx *bbolt.Tx) error { return tx.Bucket(nodeBucket).Put(ownerKey, node[:]) })
	}
}

// checkIndex verifies that the index is that of node, that every record decodes, and that every blob file
// has an entry.
func (s *Store) checkIndex(node uuid.UUID) error {
	if owner := readOwner(s.index); owner != uuid.Nil && owner != node {
		return fmt.Errorf("it belongs to node %s, and this is node %s", owner, node)
	}
	if err := s.EachBlob(func(map[uuid.UUID]Meta) error { return nil }); err != nil {
		return err
	}
	if err := s.EachRemoval(func(map[uuid.UUID]string) error { return nil }); err != nil {
		return err
	}
	if _, err := s.Doubtful(); err != nil {
		return err
	}
	unindexed, err := s.listUnindexedFiles()
	if err == nil && len(unindexed) > 0 {
		return fmt.Errorf("it has no entry for %d file(s), such as %s", len(unindexed), s.path(unindexed[0]))
	}
	return err
}

func (s *Store) listUnindexedFiles() (versions []uuid.UUID, err error) {
	entries, err := os.ReadDir(s.dir.Name())
	if err != nil {
		return nil, err
	}
	err = s.index.View(func(tx *bbolt.Tx) error {
		for _, entry := range entries {
			version, parseErr := uuid.Parse(entry.Name())
			if parseErr == nil && tx.Bucket(blobsBucket).Get(version[:]) == nil {
				versions = append(versions, version)
			}
		}
		return nil
	})
	return versions, err
}

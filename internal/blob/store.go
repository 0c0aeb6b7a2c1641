// Package blob keeps the copies of objects that one node holds.
//
// A blob is one version of an object, and never changes. The index, a bbolt file, has its name and
// a CRC32C for each block. A small blob lives in the index too, so that a thousand of them cost
// one sync; a larger one is the file blobs/VERSION.
//
// A blob is in doubt from when it arrives until the catalog is seen to name it, and again once it
// is reported removed. Only blobs in doubt are ever deleted.
package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/urmia/urmia/internal/boltfile"
	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/metadata"
)

const (
	blockSize = 256 << 10
	maxInline = 32 << 10
)

// All buckets but the last are keyed by version.
var (
	blobsBucket    = []byte("blobs")    // Meta
	inlineBucket   = []byte("inline")   // the bytes of small blobs
	doubtfulBucket = []byte("doubtful") // nothing
	removedBucket  = []byte("removed")  // tombstone
	nodeBucket     = []byte("node")     // the mark and the owner, each under its name
)

// Meta describes a blob.
type Meta struct {
	Name     string           `cbor:"1,keyasint,omitempty"`
	Size     int64            `cbor:"2,keyasint"`
	Checksum uint32           `cbor:"3,keyasint"`
	Blocks   []uint32         `cbor:"4,keyasint"`
	Written  int64            `cbor:"5,keyasint"` // Unix seconds
	Leases   []metadata.Lease `cbor:"6,keyasint"`
	Copies   int              `cbor:"7,keyasint,omitempty"` // as asked for
}

func (m Meta) inline() bool { return m.Size <= maxInline }

// A Store is a node's blobs.
type Store struct {
	index    *boltfile.DB
	dir      *os.File // blobs/
	incoming string
	arrived  chan struct{}
	// deleting keeps a blob from being written anew while it is being deleted.
	deleting sync.RWMutex
}

// The names in a data directory.
const (
	indexFile      = "blobs.db"
	blobsDirectory = "blobs"
)

var allBuckets = [][]byte{blobsBucket, inlineBucket, doubtfulBucket, removedBucket, nodeBucket}

// Open opens the store of node, in a data directory that the caller has locked. Unless isNew is set, the
// index must exist. The error is ErrIndexUnusable if only [RebuildIndex] can make the store usable.
func Open(dataDir string, node uuid.UUID, isNew bool) (*Store, error) {
	indexPath := filepath.Join(dataDir, indexFile)
	if !isNew {
		if err := checkIndexExists(indexPath); err != nil {
			return nil, err
		}
	}
	s, err := openWithIndex(dataDir, indexPath)
	if errors.Is(err, boltfile.ErrCorrupt) {
		return nil, fmt.Errorf("%w: %w", ErrIndexUnusable, err)
	}
	if err != nil {
		return nil, err
	}
	if err := s.checkIndex(node); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %s: %w", ErrIndexUnusable, indexPath, err), s.Close())
	}
	s.recordOwner(node)
	return s, nil
}

func openWithIndex(dataDir, index string) (*Store, error) {
	s := &Store{incoming: filepath.Join(dataDir, "incoming"), arrived: make(chan struct{}, 1)}
	blobs := filepath.Join(dataDir, blobsDirectory)
	err := errors.Join(os.RemoveAll(s.incoming), os.MkdirAll(s.incoming, 0o700), os.MkdirAll(blobs, 0o700))
	if err != nil {
		return nil, err
	}
	if s.dir, err = os.Open(blobs); err != nil {
		return nil, err
	}
	if s.index, err = boltfile.Open(index, allBuckets...); err != nil {
		return nil, errors.Join(err, s.dir.Close())
	}
	return s, nil
}

// Close closes the store.
func (s *Store) Close() error { return errors.Join(s.index.Close(), s.dir.Close()) }

// OnFailure is [boltfile.DB.OnFailure] for the index.
func (s *Store) OnFailure(report func(error)) { s.index.OnFailure(report) }

// Room returns the bytes left on the store's disk, and its size.
func (s *Store) Room() (free, size int64) {
	free, size, _ = disk.Free(s.dir.Fd()) // an unknown disk counts as full
	return free, size
}

// IsFull reports whether the store's disk has less free space than its reserve plus a margin, which is a
// fraction of the reserve.
func (s *Store) IsFull(margin float64) bool {
	free, size := s.Room()
	return float64(free) < float64(disk.Reserve(size))*(1+margin)
}

// Arrived receives after new blobs have come into doubt.
func (s *Store) Arrived() <-chan struct{} { return s.arrived }

func (s *Store) path(version uuid.UUID) string { return filepath.Join(s.dir.Name(), version.String()) }

func (s *Store) updateEach(versions []uuid.UUID, update func(tx *bbolt.Tx, key []byte) error) error {
	if len(versions) == 0 {
		return nil
	}
	return s.index.Update(func(tx *bbolt.Tx) error {
		for i := range versions {
			if err := update(tx, versions[i][:]); err != nil {
				return err
			}
		}
		return nil
	})
}

// Doubt puts blobs in doubt. It passes over those that the store does not have.
func (s *Store) Doubt(versions []uuid.UUID) error {
	return s.updateEach(versions, func(tx *bbolt.Tx, key []byte) error {
		if tx.Bucket(blobsBucket).Get(key) == nil {
			return nil
		}
		return tx.Bucket(doubtfulBucket).Put(key, nil)
	})
}

// DoubtAll puts every blob in doubt.
func (s *Store) DoubtAll() error {
	return s.EachBlob(func(blobs map[uuid.UUID]Meta) error { return s.Doubt(slices.Collect(maps.Keys(blobs))) })
}

// Settle takes blobs out of doubt.
func (s *Store) Settle(versions []uuid.UUID) error {
	return s.updateEach(versions, func(tx *bbolt.Tx, key []byte) error { return tx.Bucket(doubtfulBucket).Delete(key) })
}

// Doubtful returns the blobs in doubt.
func (s *Store) Doubtful() (map[uuid.UUID]Meta, error) {
	doubtful := map[uuid.UUID]Meta{}
	return doubtful, s.index.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(doubtfulBucket).ForEach(func(key, _ []byte) (err error) {
			doubtful[uuid.UUID(key)], err = codec.Decode[Meta](tx.Bucket(blobsBucket).Get(key))
			return err
		})
	})
}

// Delete removes blobs, except those that have been written anew under other leases. The files go
// first: after a crash the index still knows what is left to do.
func (s *Store) Delete(blobs map[uuid.UUID]Meta) error {
	s.deleting.Lock()
	defer s.deleting.Unlock()
	var versions []uuid.UUID
	for version, seen := range blobs {
		if now, _, err := s.lookup(version); err == nil && !slices.Equal(now.Leases, seen.Leases) {
			continue
		}
		if err := os.Remove(s.path(version)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		versions = append(versions, version)
	}
	// A file that came back after a power cut would have no index entry, which Open refuses.
	if err := s.dir.Sync(); err != nil {
		return err
	}
	return s.updateEach(versions, func(tx *bbolt.Tx, key []byte) error {
		return errors.Join(tx.Bucket(blobsBucket).Delete(key), tx.Bucket(inlineBucket).Delete(key), tx.Bucket(doubtfulBucket).Delete(key))
	})
}

// lookup returns a blob's description, and its bytes if it is small.
func (s *Store) lookup(version uuid.UUID) (meta Meta, inline []byte, err error) {
	err = s.index.View(func(tx *bbolt.Tx) error {
		encoded := tx.Bucket(blobsBucket).Get(version[:])
		if encoded == nil {
			return ErrMissing
		}
		inline = bytes.Clone(tx.Bucket(inlineBucket).Get(version[:]))
		if err := codec.Unmarshal(encoded, &meta); err != nil || int64(len(meta.Blocks)) != (meta.Size+blockSize-1)/blockSize {
			return fmt.Errorf("%w: so is its entry in the index", ErrDamaged)
		}
		return nil
	})
	return meta, inline, err
}

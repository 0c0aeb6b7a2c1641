package blob

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/urmia/urmia/internal/codec"
)

// A tombstone records a removal, so that a catalog rebuilt from the disks need not undo it.
type tombstone struct {
	Name    string `cbor:"1,keyasint"`
	Removed int64  `cbor:"2,keyasint"` // Unix seconds
}

// TombstoneLife is how long a removal is remembered.
const TombstoneLife = 30 * 24 * time.Hour

// Bury records that blobs have lost their names for good.
func (s *Store) Bury(blobs map[uuid.UUID]Meta) error {
	var versions []uuid.UUID
	for version, meta := range blobs {
		if meta.Name != "" && !s.Buried(version) {
			versions = append(versions, version)
		}
	}
	return s.updateEach(versions, func(tx *bbolt.Tx, key []byte) error {
		return tx.Bucket(removedBucket).Put(key, codec.Marshal(tombstone{blobs[uuid.UUID(key)].Name, time.Now().Unix()}))
	})
}

// Buried reports whether a version is known to have been removed.
func (s *Store) Buried(version uuid.UUID) (buried bool) {
	_ = s.index.View(func(tx *bbolt.Tx) error { // a closed store knows nothing
		buried = tx.Bucket(removedBucket).Get(version[:]) != nil
		return nil
	})
	return buried
}

// ForgetRemovals drops the tombstones from before a time.
func (s *Store) ForgetRemovals(before time.Time) error {
	return inPages(s, removedBucket, func(page map[uuid.UUID]tombstone) error {
		var old []uuid.UUID
		for version, stone := range page {
			if stone.Removed < before.Unix() {
				old = append(old, version)
			}
		}
		return s.updateEach(old, func(tx *bbolt.Tx, key []byte) error { return tx.Bucket(removedBucket).Delete(key) })
	})
}

// EachBlob visits all blobs, some at a time.
func (s *Store) EachBlob(visit func(map[uuid.UUID]Meta) error) error {
	return inPages(s, blobsBucket, visit)
}

// EachRemoval visits the names of the versions that were removed, some at a time.
func (s *Store) EachRemoval(visit func(names map[uuid.UUID]string) error) error {
	return inPages(s, removedBucket, func(page map[uuid.UUID]tombstone) error {
		names := map[uuid.UUID]string{}
		for version, stone := range page {
			names[version] = stone.Name
		}
		return visit(names)
	})
}

// inPages calls visit outside any transaction, so that it may take its time.
func inPages[T any](s *Store, bucket []byte, visit func(map[uuid.UUID]T) error) error {
	const pageSize = 4096
	for from := []byte{}; from != nil; {
		page := map[uuid.UUID]T{}
		err := s.index.View(func(tx *bbolt.Tx) (err error) {
			cursor := tx.Bucket(bucket).Cursor()
			key, value := cursor.Seek(from)
			for ; key != nil && len(page) < pageSize && err == nil; key, value = cursor.Next() {
				page[uuid.UUID(key)], err = codec.Decode[T](value)
			}
			from = bytes.Clone(key)
			return err
		})
		if err == nil && len(page) > 0 {
			err = visit(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Verify reports whether a blob is there with its size, and if deep is set, with all of its checksums.
// It stops reading when ctx ends.
func (s *Store) Verify(ctx context.Context, version uuid.UUID, size int64, deep bool) error {
	if deep || (Meta{Size: size}).inline() {
		return s.Read(cancellableDiscard{ctx}, version, 0, size)
	}
	if _, _, err := s.lookup(version); err != nil {
		return err
	}
	info, err := os.Stat(s.path(version))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	} else if err == nil && info.Size() != size {
		return ErrDamaged
	}
	return err
}

// A cancellableDiscard is io.Discard until its context ends.
type cancellableDiscard struct{ ctx context.Context }

func (d cancellableDiscard) Write(data []byte) (int, error) { return len(data), context.Cause(d.ctx) }

var markKey = []byte("mark")

// Mark returns the highest mark that a batch has committed.
func (s *Store) Mark() (mark uint64) {
	_ = s.index.View(func(tx *bbolt.Tx) error { mark = markOf(tx); return nil }) // a closed store has none
	return mark
}

func markOf(tx *bbolt.Tx) uint64 {
	if value := tx.Bucket(nodeBucket).Get(markKey); len(value) == 8 {
		return binary.BigEndian.Uint64(value)
	}
	return 0
}

func raiseMark(tx *bbolt.Tx, mark uint64) error {
	if mark <= markOf(tx) {
		return nil
	}
	return tx.Bucket(nodeBucket).Put(markKey, binary.BigEndian.AppendUint64(nil, mark))
}

// RaiseMark stores a mark, unless it is no higher than the last.
func (s *Store) RaiseMark(mark uint64) error {
	if mark <= s.Mark() {
		return nil
	}
	return s.index.Update(func(tx *bbolt.Tx) error { return raiseMark(tx, mark) })
}

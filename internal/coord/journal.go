package coord

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/urmia/urmia/internal/boltfile"
	"github.com/urmia/urmia/internal/codec"
)

// treeBucket maps each path to its Node. Its name carries the format's version.
var treeBucket = []byte("tree/1")

// A journal keeps the persistent nodes of an embedded tree in a file.
type journal struct{ db *boltfile.DB }

// OpenEmbedded returns the tree stored in file, which it creates if need be. Every write is on
// disk before it is acknowledged.
func OpenEmbedded(file string) (*Embedded, error) {
	db, err := boltfile.Open(file, treeBucket)
	if err != nil {
		return nil, err
	}
	e := NewEmbedded()
	e.journal = &journal{db}
	err = db.View(func(tx *bbolt.Tx) error {
		// Byte order puts each parent before its children.
		return tx.Bucket(treeBucket).ForEach(func(path, data []byte) error {
			node, err := codec.Decode[Node](data)
			e.put(string(path), &treeNode{Node: node, children: map[string]bool{}})
			return err
		})
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", file, err), db.Close())
	}
	return e, nil
}

// OnFailure is [boltfile.DB.OnFailure] for the file of a tree that OpenEmbedded returned.
func (e *Embedded) OnFailure(report func(error)) { e.journal.db.OnFailure(report) }

// Close closes the tree's file, if it has one.
func (e *Embedded) Close() error {
	if e.journal == nil {
		return nil
	}
	return e.journal.db.Close()
}

func (j *journal) record(changes []change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change) bool {
		return c.before != nil && c.before.owner != nil || c.after != nil && c.after.owner != nil
	})
	if len(changes) == 0 {
		return nil
	}
	return j.db.Update(func(tx *bbolt.Tx) (err error) {
		bucket := tx.Bucket(treeBucket)
		for _, c := range changes {
			if c.after == nil {
				err = bucket.Delete([]byte(c.path))
			} else {
				err = bucket.Put([]byte(c.path), codec.Marshal(c.after.Node))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

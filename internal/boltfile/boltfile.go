// Package boltfile opens a node's bbolt files. bbolt panics on a corrupt page; this package returns
// [ErrCorrupt] instead.
package boltfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime/debug"
	"slices"

	"go.etcd.io/bbolt"
)

// ErrCorrupt means that a file is not a valid database.
var ErrCorrupt = errors.New("the file is corrupt")

// A DB is an open file.
type DB struct {
	bolt *bbolt.DB
	file os.FileInfo
	// failed is cancelled, with the cause, once the DB is of no more use.
	failed context.Context
	fail   context.CancelCauseFunc
}

// Open verifies and opens a file. It creates the file and the buckets if they are missing, and
// otherwise writes nothing, so it works on a full disk.
func Open(path string, buckets ...[]byte) (*DB, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if err := verifyInChildProcess(path); err != nil {
			return nil, fmt.Errorf("open %s: %w", path, err)
		}
	}
	db, err := open(path, &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return nil, err
	}
	if err := db.createMissingBuckets(buckets); err != nil {
		return nil, errors.Join(fmt.Errorf("create the buckets of %s: %w", path, err), db.Close())
	}
	return db, nil
}

// OpenUnverified opens a file read-only, for salvaging what is not corrupt.
func OpenUnverified(path string) (*DB, error) {
	return openGuarded(path, bbolt.Options{ReadOnly: true})
}

// guardSize exceeds a page element's 32-bit offset plus its length.
const guardSize = 8 << 30

// openGuarded maps guardSize bytes beyond the end of the file. A corrupt offset then always faults, instead of
// reading whatever memory follows the mapping.
func openGuarded(path string, options bbolt.Options) (*DB, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	options.InitialMmapSize = int(min(info.Size()+guardSize, math.MaxInt))
	db, err := open(path, &options)
	if err == nil || errors.Is(err, ErrCorrupt) {
		return db, err
	}
	options.InitialMmapSize = 0 // the address space may be limited
	return open(path, &options)
}

func open(path string, options *bbolt.Options) (*DB, error) {
	db := new(DB)
	db.failed, db.fail = context.WithCancelCause(context.Background())
	err := recoverFromCorruption(func() (err error) {
		db.bolt, err = bbolt.Open(path, 0o600, options)
		return err
	})
	if err == nil {
		db.file, err = os.Stat(path)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

func (db *DB) createMissingBuckets(buckets [][]byte) error {
	isComplete := false
	err := db.View(func(tx *bbolt.Tx) error {
		isComplete = !slices.ContainsFunc(buckets, func(name []byte) bool { return tx.Bucket(name) == nil })
		return nil
	})
	if err != nil || isComplete {
		return err
	}
	return db.Update(func(tx *bbolt.Tx) error {
		for _, name := range buckets {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return nil
	})
}

// View runs a read-only transaction.
func (db *DB) View(read func(*bbolt.Tx) error) error {
	return db.access(func() error { return db.bolt.View(read) })
}

// Update runs a read-write transaction.
func (db *DB) Update(write func(*bbolt.Tx) error) error {
	return db.access(func() error {
		// bbolt's own Update rebuilds the free list after a panic, in a goroutine that would panic in turn.
		tx, err := db.bolt.Begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		if err := write(tx); err != nil {
			return err
		}
		if err := tx.Commit(); err != nil {
			return err
		}
		return db.checkStillLinked()
	})
}

// checkStillLinked fails the DB if its file was deleted or replaced: its writes would be lost at Close. It
// first writes a deleted file again, from the open descriptor.
func (db *DB) checkStillLinked() error {
	path := db.bolt.Path()
	current, err := os.Stat(path)
	if err == nil && os.SameFile(current, db.file) {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = db.bolt.View(func(tx *bbolt.Tx) error { return tx.CopyFile(path, 0o600) })
	}
	db.fail(errors.Join(fmt.Errorf("%s was deleted or replaced while it was open", path), err))
	return context.Cause(db.failed)
}

// access fails a writable DB at its first corrupt page, since bbolt's panic may have left its locks held.
func (db *DB) access(transaction func() error) error {
	if err := context.Cause(db.failed); err != nil {
		return err
	}
	err := recoverFromCorruption(transaction)
	if errors.Is(err, ErrCorrupt) && !db.bolt.IsReadOnly() {
		db.fail(fmt.Errorf("%s: %w", db.bolt.Path(), err))
	}
	return err
}

// OnFailure calls report once the file is found corrupt, deleted or replaced. Transactions that had begun by
// then may block forever.
func (db *DB) OnFailure(report func(error)) {
	context.AfterFunc(db.failed, func() { report(context.Cause(db.failed)) })
}

// Close closes the file. After a failure it does not wait, because bbolt's locks may never be released.
func (db *DB) Close() error {
	if err := context.Cause(db.failed); err != nil {
		go func() { _ = db.bolt.Close() }()
		return err
	}
	return db.bolt.Close()
}

func recoverFromCorruption(access func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // reading a truncated file's mapping faults
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrCorrupt, cause)
		}
	}()
	return access()
}

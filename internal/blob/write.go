package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
)

const (
	maxPendingBlobs = 4096
	maxPendingBytes = 16 << 20 // of small blobs, which wait in memory
	syncsInFlight   = 16
	roomInterval    = 4 * blockSize
)

// A Batch adds blobs to the store, with few syncs for many of them.
type Batch struct {
	// Mark is stored with the blobs, unless a higher one has been.
	Mark uint64
	// Cold says that the next blobs are not likely to be read here soon.
	Cold bool

	store   *Store
	syncs   errgroup.Group
	pending []pendingBlob
	held    int
}

type pendingBlob struct {
	version uuid.UUID
	meta    Meta
	inline  []byte
}

// NewBatch starts a batch. The caller must call Commit or Abort.
func (s *Store) NewBatch() *Batch {
	b := &Batch{store: s}
	b.syncs.SetLimit(syncsInFlight)
	return b
}

func (b *Batch) incoming(version uuid.UUID) string {
	return filepath.Join(b.store.incoming, fmt.Sprintf("%s.%p", version, b)) // two batches may be mending one blob
}

// Add stores all of r as a blob that the leases keep until the catalog names it. It sets the size and
// the checksums. After an error the batch is as it was.
func (b *Batch) Add(version uuid.UUID, meta Meta, r io.Reader) (disk.Digest, error) {
	blob := pendingBlob{version: version, meta: meta}
	var digest disk.Digest
	var file *os.File
	err := disk.WithBuffer(func(buffer []byte) error {
		for {
			block, err := fill(r, buffer[:blockSize])
			if err != nil || len(block) == 0 {
				return err
			}
			if digest.Size%roomInterval == 0 {
				if err := disk.CheckReserve(b.store.dir.Fd()); err != nil {
					return job.Errorf(job.Unavailable, "%v", err) // another node may have room
				}
			}
			_, _ = digest.Write(block)
			blob.meta.Blocks = append(blob.meta.Blocks, disk.CRC(0, block))
			if digest.Size <= maxInline {
				blob.inline = bytes.Clone(block)
				return nil
			}
			if file == nil {
				if file, err = createReadOnly(b.incoming(version)); err != nil {
					return err
				}
			}
			if _, err := file.Write(block); err != nil {
				return err
			} else if b.Cold {
				disk.DropBehind(file.Fd(), digest.Size-int64(len(block)), digest.Size)
			}
		}
	})
	if err != nil {
		if file != nil {
			_, _ = file.Close(), os.Remove(file.Name())
		}
		return digest, err
	} else if file != nil {
		b.syncs.Go(func() error { return errors.Join(file.Sync(), file.Close()) })
	}
	blob.meta.Size, blob.meta.Checksum = digest.Size, digest.Checksum
	if isFull := b.enqueue(blob); isFull {
		err = b.Commit()
	}
	return digest, err
}

// enqueue adds a blob to those that wait for the next index transaction.
func (b *Batch) enqueue(blob pendingBlob) (isFull bool) {
	b.pending = append(b.pending, blob)
	b.held += len(blob.inline)
	return len(b.pending) >= maxPendingBlobs || b.held >= maxPendingBytes
}

// createReadOnly makes a file that a task of any user can read through a link, whatever the umask.
// The directory keeps everyone else out.
func createReadOnly(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return nil, err
	}
	return file, file.Chmod(0o444)
}

// fill reads until the buffer is full or r has ended. Unlike io.ReadFull it tells a short file
// from a broken stream.
func fill(r io.Reader, buffer []byte) ([]byte, error) {
	filled := 0
	for filled < len(buffer) {
		n, err := r.Read(buffer[filled:])
		if filled += n; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return buffer[:filled], nil
}

// Commit returns once every blob added so far would survive a power cut.
func (b *Batch) Commit() error {
	if err := b.syncs.Wait(); err != nil || len(b.pending) == 0 {
		return err
	}
	b.store.deleting.RLock()
	defer b.store.deleting.RUnlock()
	// The index comes before the files, so that a crash leaves no file that nothing knows of.
	if err := b.store.index.Update(b.index); err != nil {
		return err
	}
	moved := false
	for _, blob := range b.pending {
		if !blob.meta.inline() {
			if err := os.Rename(b.incoming(blob.version), b.store.path(blob.version)); err != nil {
				return err
			}
			moved = true
		}
	}
	b.pending, b.held = nil, 0
	select {
	case b.store.arrived <- struct{}{}:
	default:
	}
	if moved {
		return b.store.dir.Sync()
	}
	return nil
}

func (b *Batch) index(tx *bbolt.Tx) error {
	blobs, inline, doubtful := tx.Bucket(blobsBucket), tx.Bucket(inlineBucket), tx.Bucket(doubtfulBucket)
	// Versions grow with time, so pages are appended to and may be left full.
	blobs.FillPercent, inline.FillPercent = 0.9, 0.9
	for _, blob := range b.pending {
		err := errors.Join(blobs.Put(blob.version[:], codec.Marshal(blob.meta)), doubtful.Put(blob.version[:], nil))
		if err == nil && blob.inline != nil {
			err = inline.Put(blob.version[:], blob.inline)
		}
		if err != nil {
			return err
		}
	}
	return raiseMark(tx, b.Mark)
}

// Abort drops the blobs that were not committed.
func (b *Batch) Abort() {
	_ = b.syncs.Wait()
	for _, blob := range b.pending {
		_ = os.Remove(b.incoming(blob.version)) // what is left goes at the next start
	}
	b.pending = nil
}

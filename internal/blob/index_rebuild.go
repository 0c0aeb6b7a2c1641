package blob

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/urmia/urmia/internal/boltfile"
	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/metadata"
)

// An IndexReport says what RebuildIndex could and could not recover.
type IndexReport struct {
	RecoveredCount int
	// Lost has the catalog entries whose replica is missing or fails its checksum.
	Lost []metadata.File
	// Unidentified has the new paths of the files that neither the old index nor the catalog describes.
	Unidentified []string
}

// An indexBuilder fills a new index.
type indexBuilder struct {
	store        *Store
	node         uuid.UUID
	lostFoundDir string
	oldIndex     *boltfile.DB // nil if it cannot be opened
	// batch buffers the entries; its files are already in place.
	batch  *Batch
	report IndexReport
}

// A CatalogWalker visits every entry of the catalog.
type CatalogWalker func(visit func(metadata.File) error) error

// RebuildIndex replaces the index in the locked data directory of node. It keeps what the old index still
// has, and indexes each blob whose bytes have the size and checksum of its catalog entry. The old index stays
// in place until the new one is complete.
func RebuildIndex(dataDir string, node uuid.UUID, walkCatalog CatalogWalker) (IndexReport, error) {
	indexPath := filepath.Join(dataDir, indexFile)
	newIndexPath := indexPath + ".new"
	if err := os.Remove(newIndexPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return IndexReport{}, err
	}
	store, err := openWithIndex(dataDir, newIndexPath)
	if err != nil {
		return IndexReport{}, err
	}
	defer store.Close()
	builder := &indexBuilder{store: store, node: node, batch: store.NewBatch()}
	builder.lostFoundDir = filepath.Join(dataDir, "lost+found")
	if oldIndex, err := boltfile.OpenUnverified(indexPath); err == nil {
		defer oldIndex.Close()
		builder.oldIndex = oldIndex
	}
	if err := builder.salvageRecords(); err != nil {
		return IndexReport{}, err
	}
	if err := walkCatalog(builder.addReplica); err != nil {
		return IndexReport{}, err
	}
	if err := builder.flush(); err != nil {
		return IndexReport{}, err
	}
	if err := builder.moveUnindexedFiles(); err != nil {
		return IndexReport{}, err
	}
	return builder.report, os.Rename(newIndexPath, indexPath)
}

// forEachOldRecord visits the records of a bucket of the old index, up to its first corrupt page.
func (b *indexBuilder) forEachOldRecord(bucket []byte, visit func(key, value []byte) error) (visitErr error) {
	_ = b.oldIndex.View(func(tx *bbolt.Tx) error { // an error of the old index only ends the salvage
		return tx.Bucket(bucket).ForEach(func(key, value []byte) error {
			visitErr = visit(key, value)
			return visitErr
		})
	})
	return visitErr
}

// readOldValue returns nil if the old index has no readable value for key.
func (b *indexBuilder) readOldValue(bucket, key []byte) (value []byte) {
	if b.oldIndex != nil {
		_ = b.oldIndex.View(func(tx *bbolt.Tx) error { // an error leaves the value nil
			stored := tx.Bucket(bucket).Get(key)
			value = bytes.Clone(stored[:min(len(stored), maxInline)]) // a corrupt length can be huge
			return nil
		})
	}
	return value
}

// salvageRecords copies the entries, tombstones and catalog epoch that are still readable.
func (b *indexBuilder) salvageRecords() error {
	if b.oldIndex == nil {
		return nil
	}
	if owner := readOwner(b.oldIndex); owner != uuid.Nil && owner != b.node {
		return nil
	}
	err := b.forEachOldRecord(blobsBucket, func(key, value []byte) error {
		version, keyErr := uuid.FromBytes(key)
		meta, valueErr := codec.Decode[Meta](value)
		if keyErr != nil || valueErr != nil {
			return nil
		}
		return b.add(pendingBlob{version: version, meta: meta, inline: b.readOldValue(inlineBucket, key)})
	})
	if err != nil {
		return err
	}
	return b.store.index.Update(func(tx *bbolt.Tx) error {
		if epoch := b.readOldValue(nodeBucket, markKey); epoch != nil {
			if err := tx.Bucket(nodeBucket).Put(markKey, epoch); err != nil {
				return err
			}
		}
		return b.forEachOldRecord(removedBucket, func(key, value []byte) error {
			if _, err := codec.Decode[tombstone](value); err != nil || len(key) != len(uuid.Nil) {
				return nil
			}
			return tx.Bucket(removedBucket).Put(bytes.Clone(key), bytes.Clone(value))
		})
	})
}

// addReplica indexes the blob of a catalog entry, even if the entry does not list this node: the catalog may
// be in the middle of its own rebuild.
func (b *indexBuilder) addReplica(file metadata.File) error {
	blob, isValid, err := b.verifyReplica(file)
	if err != nil {
		return err
	}
	if isValid {
		b.report.RecoveredCount++
		return b.add(blob)
	}
	if slices.Contains(file.Holders, b.node) {
		b.report.Lost = append(b.report.Lost, file)
	}
	return nil
}

func (b *indexBuilder) verifyReplica(file metadata.File) (blob pendingBlob, isValid bool, err error) {
	blob.version = file.Version
	blob.meta = Meta{Name: file.Name, Size: file.Size, Checksum: file.Checksum, Written: file.Modified, Copies: file.Copies}
	var content io.Reader
	if blob.meta.inline() {
		if !slices.Contains(file.Holders, b.node) {
			return blob, false, nil
		}
		stored := b.readOldValue(inlineBucket, file.Version[:])
		blob.inline = stored[:min(int64(len(stored)), file.Size)]
		content = bytes.NewReader(blob.inline)
	} else {
		blobFile, err := b.openBlobFile(file.Version)
		if errors.Is(err, fs.ErrNotExist) {
			return blob, false, nil
		}
		if err != nil {
			return blob, false, err
		}
		defer blobFile.Close()
		content = blobFile
	}
	digest, blockChecksums, readErr := computeChecksums(content)
	blob.meta.Blocks = blockChecksums
	return blob, readErr == nil && digest == disk.Digest{Size: file.Size, Checksum: file.Checksum}, nil
}

// openBlobFile also moves back a file that an earlier rebuild could not identify.
func (b *indexBuilder) openBlobFile(version uuid.UUID) (*os.File, error) {
	path := b.store.path(version)
	if file, err := os.Open(path); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := os.Rename(filepath.Join(b.lostFoundDir, version.String()), path); err != nil {
		return nil, err
	}
	return os.Open(path)
}

func computeChecksums(content io.Reader) (digest disk.Digest, blockChecksums []uint32, err error) {
	err = disk.WithBuffer(func(buffer []byte) error {
		for {
			block, err := fill(content, buffer[:blockSize])
			if err != nil || len(block) == 0 {
				return err
			}
			_, _ = digest.Write(block)
			blockChecksums = append(blockChecksums, disk.CRC(0, block))
		}
	})
	return digest, blockChecksums, err
}

func (b *indexBuilder) add(blob pendingBlob) error {
	if isFull := b.batch.enqueue(blob); isFull {
		return b.flush()
	}
	return nil
}

func (b *indexBuilder) flush() error {
	err := b.store.index.Update(b.batch.index)
	b.batch = b.store.NewBatch()
	return err
}

// moveUnindexedFiles keeps such files, since a catalog that is itself out of date may have lost their names.
func (b *indexBuilder) moveUnindexedFiles() error {
	versions, err := b.store.listUnindexedFiles()
	if err != nil {
		return err
	}
	for _, version := range versions {
		if err := os.MkdirAll(b.lostFoundDir, 0o700); err != nil {
			return err
		}
		newPath := filepath.Join(b.lostFoundDir, version.String())
		if err := os.Rename(b.store.path(version), newPath); err != nil {
			return err
		}
		b.report.Unidentified = append(b.report.Unidentified, newPath)
	}
	return b.store.dir.Sync()
}

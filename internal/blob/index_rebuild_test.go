package blob

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/metadata"
)

var testNode = uuid.UUID{1}

// A storedDirectory is a closed data directory, with the catalog entries and contents of its blobs.
type storedDirectory struct {
	path     string
	files    []metadata.File
	contents map[uuid.UUID][]byte
}

// createDirectory stores smallCount blobs in the index, and then two in files.
func createDirectory(t *testing.T, smallCount int) storedDirectory {
	d := storedDirectory{path: t.TempDir(), contents: map[uuid.UUID][]byte{}}
	s := check.Must(Open(d.path, testNode, true))
	batch, random := s.NewBatch(), rand.NewChaCha8([32]byte{})
	for _, size := range append(slices.Repeat([]int{100}, smallCount), maxInline+1, 2*blockSize+1) {
		content := make([]byte, size)
		_, _ = random.Read(content)
		version := check.Must(uuid.NewRandomFromReader(random))
		file := metadata.File{Name: "/a/stor/" + version.String(), Version: version, Size: int64(size)}
		file.Checksum = disk.CRC(0, content)
		file.Holders = []uuid.UUID{testNode}
		check.Must(batch.Add(version, Meta{Name: file.Name}, bytes.NewReader(content)))
		d.files = append(d.files, file)
		d.contents[version] = content
	}
	check.OK(t, errors.Join(batch.Commit(), s.Close()))
	return d
}

// rebuildAndVerify checks that each blob is then either readable or reported as lost.
func (d storedDirectory) rebuildAndVerify(t *testing.T) IndexReport {
	report, err := RebuildIndex(d.path, testNode, func(visit func(metadata.File) error) error {
		for _, file := range d.files {
			if err := visit(file); err != nil {
				return err
			}
		}
		return nil
	})
	check.OK(t, err)
	s, err := Open(d.path, testNode, false)
	check.OK(t, err)
	defer s.Close()
	for _, file := range d.files {
		var content bytes.Buffer
		err := s.Read(&content, file.Version, 0, file.Size)
		isLost := slices.ContainsFunc(report.Lost, func(lost metadata.File) bool { return lost.Version == file.Version })
		check.Equal(t, err == nil && bytes.Equal(content.Bytes(), d.contents[file.Version]), !isLost)
	}
	return report
}

func TestRebuildIndex_IndexMissingOrEmpty(t *testing.T) {
	for _, destroy := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		d := createDirectory(t, 3)
		check.OK(t, destroy(filepath.Join(d.path, indexFile)))
		_, err := Open(d.path, testNode, false)
		check.Is(t, err, ErrIndexUnusable)
		report := d.rebuildAndVerify(t)
		check.Equal(t, report.Lost, d.files[:3])
		check.Equal(t, report.RecoveredCount, 2)
	}
}

func TestRebuildIndex_KeepsFilesThatMatchNoCatalogEntry(t *testing.T) {
	d := createDirectory(t, 0)
	check.OK(t, os.Remove(filepath.Join(d.path, indexFile)))
	allFiles, unlisted := d.files, d.files[0].Version
	d.files = d.files[1:]
	report := d.rebuildAndVerify(t)
	check.Equal(t, len(report.Unidentified), 1)
	check.Equal(t, check.Must(os.ReadFile(report.Unidentified[0])), d.contents[unlisted])

	d.files = allFiles
	check.Equal(t, d.rebuildAndVerify(t), IndexReport{RecoveredCount: 2})
}

func TestRebuildIndex_IndexOfAnotherNode(t *testing.T) {
	path, otherNode := t.TempDir(), uuid.UUID{2}
	foreign := check.Must(Open(path, otherNode, true))
	check.OK(t, errors.Join(foreign.RaiseMark(99), foreign.Close()))
	_, err := Open(path, testNode, false)
	check.Is(t, err, ErrIndexUnusable)
	storedDirectory{path: path}.rebuildAndVerify(t)
	check.Equal(t, openStore(t, path).Mark(), 0)
}

func TestOpen_IndexOlderThanFiles(t *testing.T) {
	d := createDirectory(t, 0)
	check.OK(t, os.WriteFile(filepath.Join(d.path, blobsDirectory, uuid.NewString()), []byte("x"), 0o444))
	_, err := Open(d.path, testNode, false)
	check.Is(t, err, ErrIndexUnusable)
}

func TestRebuildIndex_RandomCorruption(t *testing.T) {
	d := createDirectory(t, 300)
	indexPath := filepath.Join(d.path, indexFile)
	intact := check.Must(os.ReadFile(indexPath))
	pageSize, random := os.Getpagesize(), rand.New(rand.NewPCG(1, 0))
	usedPageCount := len(bytes.TrimRight(intact, "\x00")) / pageSize
	refusalCount := 0
	for range 40 {
		corrupt := slices.Clone(intact)
		// A page starts with its header and its elements' offsets.
		offset := random.IntN(usedPageCount)*pageSize + random.IntN(64)
		for i := range 1 + random.IntN(8) {
			corrupt[offset+i] = byte(random.IntN(256))
		}
		// A runner exits after a refusal. This process may keep bbolt's lock, so each step gets a new file.
		writeCorruptIndex := func() {
			check.OK(t, os.Remove(indexPath))
			check.OK(t, os.WriteFile(indexPath, corrupt, 0o600))
		}
		writeCorruptIndex()
		s, err := Open(d.path, testNode, false)
		if err == nil {
			check.OK(t, s.Close())
			continue
		}
		check.Is(t, err, ErrIndexUnusable)
		refusalCount++
		writeCorruptIndex()
		report := d.rebuildAndVerify(t)
		hasFile := func(file metadata.File) bool { return file.Size > maxInline }
		check.Equal(t, slices.ContainsFunc(report.Lost, hasFile), false)
	}
	check.Equal(t, refusalCount > 10, true)
}

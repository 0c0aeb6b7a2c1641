package blob

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/metadata"
)

func openStore(t *testing.T, dir string) *Store {
	s := check.Must(Open(dir, testNode, true))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func add(t check.T, s *Store, size int) (uuid.UUID, []byte) {
	version, data, batch := uuid.New(), make([]byte, size), s.NewBatch()
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	check.Must(batch.Add(version, Meta{Name: "name"}, bytes.NewReader(data)))
	check.OK(t, batch.Commit())
	return version, data
}

func TestEveryRangeReadsBackAfterARestart(t *testing.T) {
	dir := t.TempDir()
	s, stored := openStore(t, dir), map[int]uuid.UUID{}
	sizes := []int{0, 1, maxInline, maxInline + 1, blockSize, blockSize + 1, 3*blockSize - 1}
	var data []byte
	for _, size := range sizes {
		stored[size], data = add(t, s, size)
	}
	check.OK(t, s.Close())
	s = openStore(t, dir)
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom(sizes).Draw(t, "size")
		from := rapid.IntRange(0, size).Draw(t, "from")
		to := rapid.IntRange(from, size).Draw(t, "to")
		var got bytes.Buffer
		check.OK(t, s.Read(&got, stored[size], int64(from), int64(to-from)))
		check.Equal(t, bytes.Equal(got.Bytes(), data[from:to]), true)
	})
}

func TestNoDamagedByteIsHandedOut(t *testing.T) {
	s := openStore(t, t.TempDir())
	version, data := add(t, s, 2*blockSize)
	data[blockSize+7]++
	check.OK(t, os.Remove(s.path(version)))
	check.OK(t, os.WriteFile(s.path(version), data, 0o600))

	var got bytes.Buffer
	check.Is(t, s.Read(&got, version, 0, 2*blockSize), ErrDamaged)
	check.Equal(t, got.Len(), blockSize)
	link := filepath.Join(t.TempDir(), "link")
	check.Is(t, s.Link(version, 2*blockSize, link), ErrDamaged)
	check.Is(t, os.Remove(link), os.ErrNotExist)
}

func TestABrokenStreamLeavesNothing(t *testing.T) {
	s := openStore(t, t.TempDir())
	batch := s.NewBatch()
	broken := io.MultiReader(bytes.NewReader(make([]byte, 2*blockSize)), iotest.ErrReader(io.ErrUnexpectedEOF))
	_, err := batch.Add(uuid.New(), Meta{Name: "name"}, broken)
	check.Is(t, err, io.ErrUnexpectedEOF)
	batch.Abort()
	check.Equal(t, len(check.Must(os.ReadDir(s.incoming)))+len(check.Must(s.Doubtful())), 0)
}

func TestDoubt(t *testing.T) {
	s := openStore(t, t.TempDir())
	version, _ := add(t, s, blockSize)
	inDoubt := func() int { return len(check.Must(s.Doubtful())) }
	check.Equal(t, inDoubt(), 1)
	check.OK(t, s.Settle([]uuid.UUID{version}))
	check.Equal(t, inDoubt(), 0)
	check.OK(t, s.Doubt([]uuid.UUID{version, uuid.New()}))
	check.Equal(t, inDoubt(), 1)
	check.OK(t, s.Delete(map[uuid.UUID]Meta{version: {Leases: []metadata.Lease{"an earlier one"}}}))
	check.OK(t, s.Verify(t.Context(), version, blockSize, true))
	check.OK(t, s.Delete(check.Must(s.Doubtful())))
	check.Equal(t, inDoubt()+len(check.Must(os.ReadDir(s.dir.Name()))), 0)
	check.Is(t, s.Read(io.Discard, version, 0, 1), ErrMissing)
}

func TestRemovalsAreRememberedForATime(t *testing.T) {
	s := openStore(t, t.TempDir())
	version, _ := add(t, s, 1)
	check.OK(t, s.Bury(check.Must(s.Doubtful())))
	for limit, kept := range []bool{true, false} {
		check.OK(t, s.ForgetRemovals(time.Now().Add(time.Duration(2*limit-1)*time.Minute)))
		check.Equal(t, s.Buried(version), kept)
	}
}

func TestVerify_StopsWhenCancelled(t *testing.T) {
	s := openStore(t, t.TempDir())
	version, data := add(t, s, 3*blockSize)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	check.Is(t, s.Verify(ctx, version, int64(len(data)), true), context.Canceled)
}

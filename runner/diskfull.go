package runner

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/naming"
)

const (
	// diskPollInterval spaces the reads of the disk's free space, for which the kernel has no event.
	diskPollInterval = 250 * time.Millisecond
	// diskFullHysteresis is the fraction of the reserve by which a full disk must exceed it to count as free.
	diskFullHysteresis = 0.1
)

// The reserve file gives its space to the node's databases when something else has filled the disk. Even
// deleting a blob writes to them first.
const (
	reserveFileName    = "reserve"
	maxReserveFileSize = 4 << 20
)

// adjustReserveFile removes the reserve file if the disk has almost no space, and creates it if the disk is
// not full. The next call repeats whatever fails.
func (d *daemon) adjustReserveFile() {
	directory, err := os.Open(d.DataDir)
	if err != nil {
		return
	}
	defer directory.Close()
	free, size, err := disk.Free(directory.Fd())
	if err != nil {
		return
	}
	path := filepath.Join(d.DataDir, reserveFileName)
	fileSize := min(maxReserveFileSize, disk.Reserve(size)/2) // the disk still counts as full without it
	_, statErr := os.Stat(path)
	if statErr == nil && free < fileSize/4 {
		_ = os.Remove(path)
	} else if statErr != nil && free > disk.Reserve(size)+2*fileSize {
		_ = os.WriteFile(path, make([]byte, fileSize), 0o600)
	}
}

// publishDiskState tells the cluster whenever the node's disk becomes full or has space again.
func (d *daemon) publishDiskState(ctx context.Context, session coord.Session) error {
	for wasFull := false; ctx.Err() == nil; await.Pause(ctx, diskPollInterval) {
		d.adjustReserveFile()
		isFull := d.blobs.IsFull(0) || wasFull && d.blobs.IsFull(diskFullHysteresis)
		if isFull == wasFull {
			continue
		}
		if err := naming.SetDiskFull(session, d.self, isFull); err != nil {
			return err
		}
		wasFull = isFull
		if isFull {
			zerolog.Ctx(ctx).Warn().Msg("the disk is full; tasks and replicas go to other nodes")
		} else {
			zerolog.Ctx(ctx).Info().Msg("the disk has free space again")
		}
	}
	return context.Cause(ctx)
}

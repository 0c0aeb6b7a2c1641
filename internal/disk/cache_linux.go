package disk

import "golang.org/x/sys/unix"

// DropBehind is called as a file grows from one size to another, and keeps all but its latest part
// out of the page cache. Filling the cache costs more than the disk's write, and evicts what is read.
func DropBehind(fd uintptr, before, after int64) {
	const window, lag = 8 << 20, 3
	end := after / window * window
	if end <= before || end < lag*window {
		return
	}
	// Both are advice. Neither waits for the disk, so an error is left for the file's sync to report.
	_ = unix.SyncFileRange(int(fd), end-window, window, unix.SYNC_FILE_RANGE_WRITE)
	_ = unix.Fadvise(int(fd), max(0, end-2*lag*window), min(end-window, (2*lag-1)*window), unix.FADV_DONTNEED)
}

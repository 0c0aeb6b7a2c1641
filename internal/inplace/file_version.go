package inplace

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/urmia/urmia/metadata"
)

// A Version identifies the content of a regular file without reading it. The zero value is no version.
type Version struct {
	Inode uint64
	Size  int64
	// Modified and Changed are the mtime and the ctime in Unix nanoseconds. A program can restore only the mtime.
	Modified, Changed int64
}

// Two writes within a timestamp's resolution may get the same timestamp.
const (
	fineResolution   = 20 * time.Millisecond // two ticks of the slowest kernel clock
	coarseResolution = 2 * time.Second       // of FAT; other file systems without fractions have 1 s
)

func newVersion(info fs.FileInfo) Version {
	stat := info.Sys().(*syscall.Stat_t)
	changed := statusChangeTime(stat)
	return Version{Inode: stat.Ino, Size: info.Size(), Modified: info.ModTime().UnixNano(), Changed: changed.Nano()}
}

// ambiguousFor returns for how much longer a write could leave the version unchanged.
func (v Version) ambiguousFor() time.Duration {
	resolution := fineResolution
	if v.Changed%int64(time.Second) == 0 {
		resolution = coarseResolution
	}
	age := max(time.Since(time.Unix(0, v.Changed)), 0)
	return max(resolution-age, 0)
}

// StatVersion returns the current version of a listed file. A stream has none, and neither has a file
// whose inode or size differs from the listing.
func StatVersion(tree Tree, listed metadata.File) Version {
	if listed.Inode == 0 {
		return Version{}
	}
	info, err := tree.Stat(listed.Name)
	if err != nil {
		return Version{} // the task that reads the file reports the error
	}
	version := newVersion(info)
	if version.Inode != listed.Inode || version.Size != listed.Size {
		return Version{}
	}
	return version
}

// StatVersions calls StatVersion for each file. It returns once every further write changes the version.
func StatVersions(tree Tree, files []metadata.File) []Version {
	versions := make([]Version, len(files))
	var delay time.Duration
	for i, file := range files {
		versions[i] = StatVersion(tree, file)
		delay = max(delay, versions[i].ambiguousFor())
	}
	time.Sleep(delay)
	return versions
}

package inplace

import (
	"errors"
	"io"
	"os"

	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/metadata"
)

var (
	errTruncatedDuringRead = errors.New("the file was truncated while it was read")
	errRewrittenDuringRead = errors.New("the file was rewritten while it was read")
	errReplacedDuringRead  = errors.New("the file was replaced or removed while it was read")
)

// A readVerifier checks that the bytes written to digest are a snapshot of a regular file from offset on.
type readVerifier struct {
	file   *os.File
	name   string
	offset int64
	digest disk.Digest
	before Version
	// ambiguous means that a write may have left the version unchanged.
	ambiguous bool
}

func newReadVerifier(file *os.File, name string, offset int64) (*readVerifier, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	before := newVersion(info)
	ambiguous := before.ambiguousFor() > 0
	return &readVerifier{file: file, name: name, offset: offset, before: before, ambiguous: ambiguous}, nil
}

// verify accepts a file that is unchanged or has only been appended to, unless it is compressed.
func (v *readVerifier) verify() error {
	info, err := v.file.Stat()
	if err != nil {
		return err
	}
	// The files of /proc and /sys do not have their stated size, and may differ on each read.
	isVirtual := v.before.Size == 0 || v.offset+v.digest.Size != v.before.Size
	if newVersion(info) == v.before && (!v.ambiguous || isVirtual) {
		return nil
	}
	var reread disk.Digest
	if err := disk.Copy(&reread, io.NewSectionReader(v.file, v.offset, v.digest.Size)); err != nil {
		return err
	}
	if info, err = v.file.Stat(); err != nil {
		return err
	}
	switch after := newVersion(info); {
	case after.Size < v.before.Size:
		return errTruncatedDuringRead
	case reread != v.digest, after.Size == v.before.Size && after.Modified != v.before.Modified:
		return errRewrittenDuringRead
	case after.Size > v.before.Size && decode.Needed(v.name):
		return ErrUnfinished
	}
	return nil
}

// CopySnapshot copies file from its current offset to w. A regular file is copied up to its current size,
// and it is an error if the file changes during the copy other than by growing.
func CopySnapshot(w io.Writer, file *os.File, name string) error {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return disk.Copy(w, file)
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	verifier, err := newReadVerifier(file, name, offset)
	if err != nil {
		return err
	}
	expectedSize := verifier.before.Size - offset
	if err := disk.Copy(io.MultiWriter(w, &verifier.digest), io.LimitReader(file, expectedSize)); err != nil {
		return err
	}
	if err := verifier.verify(); err != nil {
		return err
	}
	// A file that was truncated and has grown back ends the copy early.
	if n, _ := file.ReadAt(make([]byte, 1), offset+verifier.digest.Size); n > 0 && verifier.digest.Size < expectedSize {
		return errTruncatedDuringRead
	}
	return nil
}

// CopyListedSnapshot is CopySnapshot for a listed local file. It also fails if the file has been truncated
// or replaced since the listing.
func CopyListedSnapshot(w io.Writer, listed metadata.File) error {
	file, err := Local.Open(listed.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() < listed.Size {
		return errTruncatedDuringRead
	}
	if err := CopySnapshot(w, file, listed.Name); err != nil || listed.IsStream() {
		return err
	}
	if info, err := Local.Stat(listed.Name); err != nil || newVersion(info).Inode != listed.Inode {
		return errReplacedDuringRead
	}
	return nil
}

// ReadSnapshotFrom is [ReadFrom] that also fails if the file is rewritten in place while it is read, or is
// compressed and still growing.
func ReadSnapshotFrom(tree Tree, w io.Writer, listed metadata.File, offset int64) error {
	file, err := tree.Open(listed.Name)
	if err != nil {
		return disk.Cause(err)
	}
	defer file.Close()
	verifier, err := newReadVerifier(file, listed.Name, offset)
	if err != nil {
		return err
	}
	if verifier.before.Size > listed.Size && decode.Needed(listed.Name) {
		return ErrUnfinished
	}
	if err := ReadFrom(tree, io.MultiWriter(w, &verifier.digest), listed, offset); err != nil {
		return err
	}
	return verifier.verify()
}

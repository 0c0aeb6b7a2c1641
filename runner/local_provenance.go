package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"os"
	"slices"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/metadata"
)

// provenanceAttribute is the extended attribute of a local output. Its value is the output's provenance,
// followed by the XXH64 of its content: an edit in place keeps the attribute, and may keep the size and mtime.
const provenanceAttribute = "user.urmia.provenance"

// writeWithProvenance writes an output and, if the file system has extended attributes, its provenance.
func writeWithProvenance(file *os.File, fill func(io.Writer) error, provenance []byte) error {
	contentHash := xxhash.New()
	if err := fill(io.MultiWriter(file, contentHash)); err != nil {
		return err
	}
	if provenance != nil {
		value := contentHash.Sum(slices.Clone(provenance))
		_ = unix.Fsetxattr(int(file.Fd()), provenanceAttribute, value, 0) // without it, the task runs again
	}
	return nil
}

func (*localFiles) HasProvenance(ctx context.Context, output metadata.File, provenance []byte) bool {
	file, err := os.Open(output.Name)
	if err != nil {
		return false
	}
	defer file.Close()
	contentHash := xxhash.New()
	value := make([]byte, len(provenance)+contentHash.Size())
	size, err := unix.Fgetxattr(int(file.Fd()), provenanceAttribute, value)
	if err != nil || size != len(value) || !bytes.HasPrefix(value, provenance) {
		return false
	}
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	return disk.Copy(contentHash, file) == nil && bytes.Equal(value[len(provenance):], contentHash.Sum(nil))
}

func (*localFiles) StatVersions(_ context.Context, files []metadata.File) ([]inplace.Version, error) {
	return inplace.StatVersions(inplace.Local, files), nil
}

// HashAttachments includes exported functions and the scripts that the commands name, since a local job
// need not attach them.
func (f *localFiles) HashAttachments(ctx context.Context, attachments []metadata.File) ([]byte, error) {
	f.hashedFiles = slices.Concat(attachments, f.scripts)
	f.hashedVersions = inplace.StatVersions(inplace.Local, f.hashedFiles)
	if slices.ContainsFunc(f.hashedFiles, metadata.File.IsStream) {
		return nil, nil
	}
	hash, _ := hashContents(f.hashedFiles, func(w io.Writer, file metadata.File) error {
		return f.ReadFrom(ctx, w, file, 0)
	})
	if hash == nil {
		return nil, nil // a task that needs an unreadable file reports that
	}
	withFunctions := sha256.Sum256(codec.Marshal([]any{hash, listExportedFunctions()}))
	return withFunctions[:], nil
}

// attachmentsChanged reports whether tasks may have read other attachments than HashAttachments did.
func (f *localFiles) attachmentsChanged() bool {
	for i, file := range f.hashedFiles {
		if inplace.StatVersion(inplace.Local, file) != f.hashedVersions[i] {
			return true
		}
	}
	return false
}

// hashContents returns one hash of the contents of files, in order.
func hashContents(files []metadata.File, read func(io.Writer, metadata.File) error) ([]byte, error) {
	total := sha256.New()
	for _, file := range files {
		hash := sha256.New()
		if err := read(hash, file); err != nil {
			return nil, err
		}
		total.Write(hash.Sum(nil))
	}
	return total.Sum(nil), nil
}

package jobqueue

import (
	"context"
	"io"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/metadata"
)

// A Finder returns what has exactly this name, or an error if nothing could be saved under it.
type Finder func(name string) (file metadata.File, exists bool, err error)

// A Product is something that a job writes.
type Product int

// The products.
const (
	InputList Product = iota
	Result
	Model
	FailureList
)

// Files is where a job's inputs are and its products go: a cluster's storage, or the local disk.
type Files interface {
	// Matcher returns the matcher for one request.
	Matcher() Matcher
	// SmallMatcher returns one that fails unless a few reads do, and what then makes a write fail unless
	// they are still right. It may return none.
	SmallMatcher() (_ Matcher, unchanged func() []coord.Op)
	// Aliases returns those of a node's files in place that are another of them, each with that one's name.
	Aliases(ctx context.Context, node uuid.UUID, names []string) (map[string]string, error)
	// Finder returns the finder for one request.
	Finder() Finder
	// StatVersions returns the version of each file in place, by position in files.
	StatVersions(ctx context.Context, files []metadata.File) ([]inplace.Version, error)
	// HashAttachments returns a hash of the contents of a job's attachments, or nil if that is not possible.
	HashAttachments(ctx context.Context, attachments []metadata.File) ([]byte, error)
	// HasProvenance reports whether an output was saved with this provenance and is unchanged since.
	HasProvenance(ctx context.Context, output metadata.File, provenance []byte) bool
	// Write stores a product, which the leases keep. If the file that it returns is an object, the
	// caller names it in the catalog.
	Write(ctx context.Context, product Product, name string, leases []metadata.Lease, fill func(io.Writer) error) (metadata.File, error)
	// Read reads part of what Write stored.
	Read(ctx context.Context, w io.Writer, file metadata.File, offset, length int64) error
}

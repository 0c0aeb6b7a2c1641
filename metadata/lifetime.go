package metadata

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
)

// What tells a holder that a blob may go, and what makes it wait:
//
//	/removals/NODE       the node's catalog epoch when it last took removals
//	/removals/NODE/ID    versions on that node that the catalog no longer lists there
//	/holds/upload-ID     ephemeral: blobs are being written that nothing names yet
//	/holds/resolve-ID    ephemeral: names are being resolved for a job that does not list them yet
const (
	removalsPath = "/removals"
	holdsPath    = "/holds"
)

// A Lease is a path that keeps a blob for as long as it exists and has not been rewritten.
type Lease string

// Check is the operation that fails a write once the lease is over.
func (l Lease) Check() coord.Op { return coord.Check(string(l), 0) }

// Release is the operation that ends a hold.
func (l Lease) Release() coord.Op { return coord.DeleteEphemeral(string(l), 0) }

// A Purpose is what a hold is for.
type Purpose string

// The purposes.
const (
	// ForUpload keeps the blobs that name the hold as their lease.
	ForUpload Purpose = "upload"
	// ForResolving also keeps every version that had a name when the hold began.
	ForResolving Purpose = "resolve"
)

// Hold takes a lease that ends, at the latest, with the session.
func (c *Catalog) Hold(purpose Purpose) (Lease, error) {
	path := holdsPath + "/" + string(purpose) + "-" + uuid.NewString()
	return Lease(path), c.session.Write(coord.CreateEphemeral(path, nil))
}

// Drop ends a hold that no write has released.
func (c *Catalog) Drop(hold Lease) {
	_ = c.session.Write(hold.Release()) // fails only if the hold is over already
}

// InForce reports whether a lease still keeps its blobs.
func (c *Catalog) InForce(lease Lease) (bool, error) {
	node, err := c.session.Get(string(lease))
	return err == nil && node.Version == 0, coord.Ignore(err, coord.ErrNoNode)
}

// AwaitResolvers returns once every job that was resolving names has listed them, or given up.
func (c *Catalog) AwaitResolvers(ctx context.Context) error {
	holds, err := c.session.Children(holdsPath)
	for _, hold := range holds {
		if err == nil && strings.HasPrefix(hold, string(ForResolving)) {
			_, err = coord.AwaitChange(ctx, c.session, holdsPath+"/"+hold)
		}
	}
	return err
}

func removalsOf(holder uuid.UUID) string { return removalsPath + "/" + holder.String() }

func removal(holder uuid.UUID, versions []uuid.UUID) coord.Op {
	return coord.Create(removalsOf(holder)+"/"+uuid.NewString(), codec.Marshal(versions))
}

// AdmitHolder prepares the catalog for objects on a node.
func (c *Catalog) AdmitHolder(holder uuid.UUID) error {
	return coord.Ensure(c.session, removalsOf(holder))
}

// TakeRemovals passes to note the versions on holder that have lost their names, and forgets them
// once note has returned. The watch fires when there may be more.
func (c *Catalog) TakeRemovals(holder uuid.UUID, note func(versions []uuid.UUID) error) (coord.Changed, error) {
	dir := removalsOf(holder)
	names, changed, err := c.session.WatchChildren(dir)
	if err != nil || len(names) == 0 {
		return changed, err
	}
	records, err := coord.ReadEach[[]uuid.UUID](c.session, dir, names)
	if err != nil {
		return nil, err
	}
	var versions []uuid.UUID
	var forget []coord.Op
	for name, record := range records {
		versions = append(versions, record...)
		forget = append(forget, coord.Delete(dir+"/"+name, coord.AnyVersion))
	}
	if err := note(versions); err != nil {
		return nil, err
	}
	return changed, coord.WriteInParts(c.session, forget)
}

// SetRemovalEpoch records the catalog epoch that holder has stored after its latest removals.
func (c *Catalog) SetRemovalEpoch(holder uuid.UUID, epoch uint64) error {
	return c.session.Write(coord.Set(removalsOf(holder), codec.Marshal(epoch), coord.AnyVersion))
}

// ReadRemovalEpoch returns the catalog epoch that holder had stored when it last took removals. A data
// directory with a lower epoch is an older copy, and lacks some of them.
func ReadRemovalEpoch(s coord.Session, holder uuid.UUID) (uint64, error) {
	node, err := s.Get(removalsOf(holder))
	if err != nil || len(node.Data) == 0 {
		return 0, coord.Ignore(err, coord.ErrNoNode)
	}
	return codec.Decode[uint64](node.Data)
}

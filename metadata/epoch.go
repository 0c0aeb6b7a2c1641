package metadata

import (
	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
)

// Each node has a catalog epoch, which its writes increment and which it also stores on its disk. If
// ZooKeeper's value is the lower one, ZooKeeper was restored from an older copy. The epochs are kept
// with the catalog's pages, so that they go if those do.
func epochDirectory(node uuid.UUID) string { return catalogPath + "/epoch-" + node.String() }

// initialEpochPath has the epoch of a node that has only ever run a release without epoch counters.
func initialEpochPath(node uuid.UUID) string { return catalogPath + "/mark-" + node.String() }

// ReadEpoch returns the catalog epoch of node, which starts at 0.
func ReadEpoch(s coord.Session, node uuid.UUID) (uint64, error) {
	epoch, err := coord.ReadEpoch(s, epochDirectory(node))
	if err != nil || epoch > 0 {
		return epoch, err
	}
	epoch, _, err = coord.Read[uint64](s, initialEpochPath(node))
	return epoch, coord.Ignore(err, coord.ErrNoNode)
}

// StartEpoch returns a session whose writes increment the catalog epoch of node, from above previous.
func StartEpoch(s coord.Session, node uuid.UUID, previous uint64) (*coord.EpochSession, error) {
	if _, err := Open(s); err != nil {
		return nil, err
	}
	return coord.StartEpoch(s, epochDirectory(node), previous)
}

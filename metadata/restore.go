package metadata

import (
	"errors"
	"slices"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
)

const restorePath = "/restore"

// A Restore tells all nodes that ZooKeeper was restored from an older copy. Only a node that has lost
// writes can detect that by itself.
type Restore struct {
	// Generation counts the restores. A node stores the generation that it last served in, and so tells a
	// new restore from one that the cluster has recovered from while the node was down.
	Generation int `cbor:"Generation"`
	// Pending is set from the detection until a node has ended the jobs from before the restore.
	Pending bool `cbor:"Pending"`
	// AwaitedNodes names the nodes that have not joined since, and may have objects that the catalog lacks.
	AwaitedNodes []string `cbor:"AwaitedNodes,omitempty"`

	version int32
}

// WatchRestore returns the cluster's restore record, which it creates if there is none.
func WatchRestore(s coord.Session) (Restore, coord.Changed, error) {
	node, changed, err := s.Watch(restorePath)
	if errors.Is(err, coord.ErrNoNode) {
		err = s.Write(coord.Create(restorePath, codec.Marshal(Restore{})))
		if coord.Ignore(err, coord.ErrExists) != nil {
			return Restore{}, nil, err
		}
		node, changed, err = s.Watch(restorePath)
	}
	if err != nil {
		return Restore{}, nil, err
	}
	restore, err := codec.Decode[Restore](node.Data)
	restore.version = node.Version
	return restore, changed, err
}

// updateRestore applies a read-modify-write to the record, and returns the record that it leaves.
func updateRestore(s coord.Session, modify func(*Restore) (isChanged bool)) (Restore, error) {
	for {
		restore, _, err := WatchRestore(s)
		if err != nil || !modify(&restore) {
			return restore, err
		}
		err = s.Write(coord.Set(restorePath, codec.Marshal(restore), restore.version))
		if !coord.IsConflict(err) {
			return restore, err
		}
	}
}

// ReportRestore marks a restore as pending, unless the record is already past knownGeneration.
func ReportRestore(s coord.Session, knownGeneration int) error {
	_, err := updateRestore(s, func(restore *Restore) bool {
		if restore.Generation > knownGeneration {
			return false
		}
		restore.Generation = knownGeneration + 1
		restore.Pending = true
		return true
	})
	return err
}

// BeginRebuild starts to await nodeNames, unless another node has begun a rebuild since knownGeneration.
// The caller has ended all running jobs. It returns the generation of the latest restore.
func BeginRebuild(s coord.Session, knownGeneration int, nodeNames []string) (int, error) {
	restore, err := updateRestore(s, func(restore *Restore) bool {
		if !restore.Pending && restore.Generation > knownGeneration {
			return false
		}
		restore.Generation = max(restore.Generation, knownGeneration+1)
		restore.Pending = false
		restore.AwaitedNodes = slices.Compact(slices.Sorted(slices.Values(append(restore.AwaitedNodes, nodeNames...))))
		return true
	})
	return restore.Generation, err
}

// StopAwaiting removes a node from the AwaitedNodes, and returns the record that it leaves.
func StopAwaiting(s coord.Session, nodeName string) (Restore, error) {
	return updateRestore(s, func(restore *Restore) bool {
		index := slices.Index(restore.AwaitedNodes, nodeName)
		if index < 0 {
			return false
		}
		restore.AwaitedNodes = slices.Delete(restore.AwaitedNodes, index, index+1)
		return true
	})
}

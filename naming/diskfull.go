package naming

import (
	"maps"

	"github.com/urmia/urmia/internal/coord"
)

func (n Node) diskFullName() string { return n.liveName() + "@full" }

// SetDiskFull tells all nodes whether the disk of self is full, until the session ends.
func SetDiskFull(s coord.Session, self Node, isFull bool) error {
	path := livePath + "/" + self.diskFullName()
	// An existing znode may belong to an earlier session, and would go with that one.
	err := coord.Ignore(s.Write(coord.DeleteEphemeral(path, coord.AnyVersion)), coord.ErrNoNode)
	if err != nil || !isFull {
		return err
	}
	return s.Write(coord.CreateEphemeral(path, nil))
}

// Excluding returns the cluster with the selected nodes marked as down, unless no node would be up.
func (c Cluster) Excluding(isExcluded func(Node) bool) Cluster {
	remaining := maps.Clone(c)
	anyUp := false
	for id, node := range c {
		node.Up = node.Up && !isExcluded(node)
		anyUp = anyUp || node.Up
		remaining[id] = node
	}
	if !anyUp {
		return c
	}
	return remaining
}

package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// maxListedNames bounds the object names in Forget's error.
const maxListedNames = 20

// Forget removes the registration of a node that is down. Unless force is set, it refuses if the node
// has the only replica of an object.
func (s *Service) Forget(ctx context.Context, name string, force bool) error {
	cluster, err := s.View.Fresh()
	if err != nil {
		return err
	}
	restore, _, err := metadata.WatchRestore(s.Session)
	if err != nil {
		return err
	}
	node := cluster.Named(name)
	isAwaited := slices.Contains(restore.AwaitedNodes, name)
	switch {
	case node.Up || force:
	case isAwaited:
		return job.Errorf(job.Conflict, "node %s has not joined since the catalog was rebuilt, and may have objects "+
			"that it lacks; start the node with --rebuild-catalog, or give --force to lose them", name)
	case node.Name != "":
		if err := s.checkReplicatedElsewhere(ctx, node); err != nil {
			return err
		}
	}
	// A catalog that was lost awaits nodes for which it has no registration.
	err = naming.Forget(s.Session, name)
	if !isAwaited || err != nil && !errors.Is(err, job.NotFound) {
		return err
	}
	_, err = metadata.StopAwaiting(s.Session, name)
	return err
}

func (s *Service) checkReplicatedElsewhere(ctx context.Context, node naming.Node) error {
	var names strings.Builder
	objectCount := 0
	isOnNode := func(file metadata.File) bool { return slices.Contains(file.Holders, node.ID) }
	err := s.eachWindow(ctx, "/", isOnNode, func(files []metadata.File) error {
		for _, found := range s.examine(ctx, files, true) {
			if found.hasReplicaBesides(node.ID) {
				continue
			}
			objectCount++
			if objectCount <= maxListedNames {
				fmt.Fprintf(&names, "\n  %v", job.Text(found.Name))
			}
		}
		return nil
	})
	if err != nil || objectCount == 0 {
		return err
	}
	if objectCount > maxListedNames {
		fmt.Fprintf(&names, "\n  and %d more, which `urmia check` lists", objectCount-maxListedNames)
	}
	return job.Errorf(job.Conflict, "node %s has the only replica of %d object(s); "+
		"start it and drain it, or give --force to lose them:%s", node.Name, objectCount, names.String())
}

// hasReplicaBesides counts a replica on another registered node that is down, which may come back.
func (f finding) hasReplicaBesides(node uuid.UUID) bool {
	for i, holder := range f.Holders {
		if holder != node && (f.conditions[i] == good || f.conditions[i] == away) {
			return true
		}
	}
	return false
}

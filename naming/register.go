// Package naming knows which nodes exist, which are up, and their addresses.
//
// A node is the UUID in its data directory; its name is for people. It is registered until someone
// forgets it, and up while its session lives. Each start of its process is an incarnation, and
// whatever an incarnation held in memory or in temporary files ends with it.
//
//	/nodes/NAME              the registration
//	/live/NAME@INCARNATION   ephemeral
//	/live/NAME@INCARNATION@full  ephemeral: the node's disk is full
//	/live/NAME@draining      the node is to hold nothing; it is here so that one watch shows both
package naming

import (
	"errors"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

const (
	nodesPath = "/nodes"
	livePath  = "/live"
)

// A Node is a registration.
type Node struct {
	ID          uuid.UUID
	Incarnation uuid.UUID
	Name        string
	Addr        string
	Slots       int
	Free        int64 // bytes on its disk when it joined
	Exports     []string
	// DirectoryLock identifies the lock on the data directory, and differs between copies of that directory.
	DirectoryLock string `cbor:",omitempty"`
	// Rebuilding is set if the incarnation started in order to rebuild the catalog.
	Rebuilding bool `cbor:",omitempty"`
	Up         bool `cbor:"-"`
	DiskFull   bool `cbor:"-"`
	Draining   bool `cbor:"-"`
}

func drainingName(name string) string { return name + "@draining" }

func (n Node) liveName() string { return n.Name + "@" + n.Incarnation.String() }

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]*$`)

// CheckName checks the name of a node or of an export.
func CheckName(name string) error {
	if !validName.MatchString(name) || len(name) > 128 {
		return job.Errorf(job.Invalid, "%q is not a valid name: use up to 128 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// Join registers self and marks it up. It refuses the name of another node that is up. A node
// that restarts replaces its own mark, and does not wait for its old session to expire.
func Join(s coord.Session, self Node) error {
	if err := CheckName(self.Name); err != nil {
		return err
	}
	if err := coord.Ensure(s, nodesPath, livePath); err != nil {
		return err
	}
	for {
		if err := tryJoin(s, self); !coord.IsConflict(err) {
			return err
		}
	}
}

func tryJoin(s coord.Session, self Node) error {
	registered, err := coord.ReadChildren[Node](s, nodesPath)
	if err != nil {
		return err
	}
	var ops []coord.Op
	register := coord.Create(nodesPath+"/"+self.Name, codec.Marshal(self))
	for name, other := range registered {
		if name != self.Name && other.ID != self.ID {
			continue
		}
		other, version, unmark, err := inspect(s, name)
		if err != nil {
			return err
		}
		if other.Up && other.ID != self.ID {
			return job.Errorf(job.Conflict, "another node named %s is up, at %s; choose a different --name", name, other.Addr)
		}
		if ops = append(ops, unmark...); other.ID != self.ID {
			if err := Drain(s, name, false); err != nil {
				return err
			}
		}
		if name == self.Name {
			register = coord.Set(nodesPath+"/"+name, codec.Marshal(self), version)
		} else {
			ops = append(ops, coord.Delete(nodesPath+"/"+name, version))
		}
	}
	return s.Write(append(ops, register, coord.CreateEphemeral(livePath+"/"+self.liveName(), nil))...)
}

// inspect returns a registration, its version, and the write that marks the node down.
func inspect(s coord.Session, name string) (node Node, version int32, unmark []coord.Op, err error) {
	if node, version, err = coord.Read[Node](s, nodesPath+"/"+name); err != nil {
		return node, 0, nil, err
	}
	mark := livePath + "/" + node.liveName()
	if _, err = s.Get(mark); err == nil {
		node.Up, unmark = true, []coord.Op{coord.Delete(mark, coord.AnyVersion)}
	}
	return node, version, unmark, coord.Ignore(err, coord.ErrNoNode)
}

// Forget removes a node that is down.
func Forget(s coord.Session, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	for {
		node, version, _, err := inspect(s, name)
		switch {
		case errors.Is(err, coord.ErrNoNode):
			return job.Errorf(job.NotFound, "no node is named %s", name)
		case err != nil:
			return err
		case node.Up:
			return job.Errorf(job.Conflict, "node %s is up; stop it first", name)
		}
		if err := s.Write(coord.Delete(nodesPath+"/"+name, version)); !coord.IsConflict(err) {
			if err != nil {
				return err
			}
			err = s.Write(coord.Delete(livePath+"/"+drainingName(name), coord.AnyVersion))
			return coord.Ignore(err, coord.ErrNoNode)
		}
	}
}

// Drain says that a node is to hold no copies, or that it may again.
func Drain(s coord.Session, name string, draining bool) error {
	if err := CheckName(name); err != nil {
		return err
	}
	mark := livePath + "/" + drainingName(name)
	change := coord.Delete(mark, coord.AnyVersion)
	if draining {
		change = coord.Create(mark, nil)
	}
	err := s.Write(coord.Check(nodesPath+"/"+name, coord.AnyVersion), change)
	if coord.ConflictBelow(err, nodesPath) {
		return job.Errorf(job.NotFound, "no node is named %s", name)
	} else if coord.IsConflict(err) {
		return nil // it is so already
	}
	return err
}

func nameOfMark(mark string) string {
	name, _, _ := strings.Cut(mark, "@")
	return name
}

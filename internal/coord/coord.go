// Package coord is the small part of ZooKeeper that Urmia needs: a tree of versioned nodes with
// watches, ephemeral nodes and atomic writes.
//
// There are two implementations, [DialZooKeeper] and [Embedded], and everything above them is
// written once. Both promise more than ZooKeeper does, so that callers need no recovery code:
//
//   - A [Session] is one session. When it is lost, it stays lost.
//   - A call rides out a broken connection, and a write applies exactly once. Only [ErrSessionLost]
//     leaves a write's outcome unknown.
//   - No write applies after its session has expired, so every write is fenced.
//
// An ensemble that is restored from a backup can keep its sessions. An [EpochSession] detects that.
package coord

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The errors of a Session. Test for them with errors.Is.
var (
	ErrNoNode      = errors.New("no such node")
	ErrExists      = errors.New("node exists")
	ErrBadVersion  = errors.New("node has changed")
	ErrNotEmpty    = errors.New("node has children")
	ErrTooLarge    = errors.New("write is too large")
	ErrSessionLost = errors.New("coordination session lost")
	// ErrRolledBack wraps ErrSessionLost. The tree lacks a write that was acknowledged to the session.
	ErrRolledBack = fmt.Errorf("%w: ZooKeeper was restored to an earlier state", ErrSessionLost)
)

// IsConflict reports whether a write failed because someone else changed the tree first.
func IsConflict(err error) bool {
	return errors.Is(err, ErrNoNode) || errors.Is(err, ErrExists) ||
		errors.Is(err, ErrBadVersion) || errors.Is(err, ErrNotEmpty)
}

// A Node is the content of a path. Version starts at 0 and counts the writes since.
type Node struct {
	Data    []byte
	Version int32
}

// AnyVersion makes an operation apply whatever the node's version.
const AnyVersion int32 = -1

// Changed is closed once what was read may have changed, or the session is lost. Read again then.
type Changed <-chan struct{}

// A Session reads and writes the tree. Paths start with a slash, and hold no text from users.
// No call takes a context: each returns at the latest when the session is lost.
type Session interface {
	Get(path string) (Node, error)
	// Children returns the names below path, sorted.
	Children(path string) ([]string, error)
	// Watch is Get with a watch. A missing node is an error, and is not watched.
	Watch(path string) (Node, Changed, error)
	// WatchChildren is Children with a watch, which also fires when path itself goes.
	WatchChildren(path string) ([]string, Changed, error)
	// Write applies all of ops, in order, or none.
	Write(ops ...Op) error
	// Sync makes later reads see every write that any session has had acknowledged.
	Sync() error
	// ConnectionCount returns how many connections the session has had. It grows before a new
	// connection serves any call.
	ConnectionCount() uint64
	// Timeout returns the session timeout that the server granted, or 0 if the session cannot expire.
	Timeout() time.Duration
	// Context ends when the session is lost or closed.
	Context() context.Context
	// Close ends the session, and with it its ephemeral nodes.
	Close()
}

type opKind int

const (
	opCreate opKind = iota
	opCreateEphemeral
	opSet
	opDelete
	opDeleteEphemeral
	opCheck
)

// An Op is one step of an atomic write.
type Op struct {
	kind    opKind
	path    string
	data    []byte
	version int32
}

// Create makes a node whose parent exists.
func Create(path string, data []byte) Op { return Op{kind: opCreate, path: path, data: data} }

// CreateEphemeral makes a node that goes with the session.
func CreateEphemeral(path string, data []byte) Op {
	return Op{kind: opCreateEphemeral, path: path, data: data}
}

// Set replaces the data of a node that is at version.
func Set(path string, data []byte, version int32) Op {
	return Op{kind: opSet, path: path, data: data, version: version}
}

// Delete removes a childless node that is at version.
func Delete(path string, version int32) Op { return Op{kind: opDelete, path: path, version: version} }

// DeleteEphemeral is Delete for a node that CreateEphemeral made.
func DeleteEphemeral(path string, version int32) Op {
	return Op{kind: opDeleteEphemeral, path: path, version: version}
}

// Check fails the write unless the node is at version.
func Check(path string, version int32) Op { return Op{kind: opCheck, path: path, version: version} }

const (
	// maxWrite is half of what makes a ZooKeeper server drop the connection of every caller.
	maxWrite = 512 << 10
	// WriteBudget is how much a caller that cuts its work into several writes puts in one. It
	// leaves room for the operations that guard the write.
	WriteBudget = 256 << 10
	// opOverhead bounds an operation's header, root prefix, ACL and seal.
	opOverhead = 192
)

// Size bounds the encoded size of ops.
func Size(ops ...Op) int {
	size := 0
	for _, op := range ops {
		size += opOverhead + len(op.path) + len(op.data)
	}
	return size
}

func checkSize(ops []Op) error {
	if size := Size(ops...); size > maxWrite {
		return fmt.Errorf("%s: %w: %d bytes, and the limit is %d", ops[0].path, ErrTooLarge, size, maxWrite)
	}
	return nil
}

// A PathError says which node an operation failed on.
type PathError struct {
	Path string
	Err  error
}

func (e *PathError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *PathError) Unwrap() error { return e.Err }

// ConflictBelow reports whether err is a conflict on a path that starts with prefix.
func ConflictBelow(err error, prefix string) bool {
	var at *PathError
	return IsConflict(err) && errors.As(err, &at) && strings.HasPrefix(at.Path, prefix)
}

func pathError(path string, err error) error {
	if err == nil {
		return nil
	}
	return &PathError{path, err}
}

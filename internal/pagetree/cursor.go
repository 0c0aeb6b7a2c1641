package pagetree

import (
	"errors"

	"github.com/urmia/urmia/internal/coord"
)

// A Cursor reads a tree that others may be changing. It sees every entry that stays untouched.
type Cursor struct {
	tree  Tree
	tx    *Txn
	brief bool
}

// Cursor returns a reader. It remembers pages, so make a new one to see later writes.
func (t Tree) Cursor() *Cursor { return &Cursor{tree: t, tx: t.Begin()} }

// BriefCursor returns one that fails where another would forget pages, and after briefPages.
func (t Tree) BriefCursor() *Cursor { return &Cursor{tree: t, tx: t.Begin(), brief: true} }

// Unchanged makes a write fail unless all that a brief cursor has seen is still so.
func (c *Cursor) Unchanged() []coord.Op { return c.tx.Ops() }

var errNotBrief = errors.New("too many pages were read")

const (
	cursorPages, briefPages = 256, 6
	// maxRestarts tells a damaged tree from a busy one.
	maxRestarts = 100
)

// Seek returns the first entry at or after key. Its value is nil if there is none.
func (c *Cursor) Seek(key string) (found string, value []byte, err error) {
	switch pages := len(c.tx.pages); {
	case c.brief && pages > briefPages:
		return "", nil, errNotBrief
	case c.brief:
		return c.tx.Seek(key)
	case pages > cursorPages:
		c.tx = c.tree.Begin()
	}
	for range maxRestarts {
		if found, value, err = c.tx.Seek(key); !errors.Is(err, coord.ErrNoNode) {
			break
		}
		c.tx = c.tree.Begin()
	}
	return found, value, err
}

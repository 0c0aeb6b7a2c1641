// Package pagetree is an ordered map kept in coordination nodes: a B+ tree with one node for each
// page. A listing costs one read for a hundred entries, and no node has many children.
//
// Transactions are optimistic, and readers take no lock. One rule makes that safe: the range of
// keys that a page answers for never shrinks. A page that splits is deleted and replaced by two
// new ones, so whoever follows an outdated parent finds either the right page or none, and then
// starts again.
package pagetree

import (
	"crypto/rand"
	"slices"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
)

const (
	rootID = "root"
	// DefaultPageSize balances the cost of rewriting a page against the reads of a long listing.
	DefaultPageSize = 16 << 10
	// minToSplit leaves both halves two entries, so that the tree stays shallow with long keys.
	minToSplit = 4
)

// A Tree is stored in the children of Dir.
type Tree struct {
	Session  coord.Session
	Dir      string
	PageSize int
}

// content is a page as stored. An inner page's values are the ids of its children, and its first
// key is ignored: the first child takes everything below the second key.
type content struct {
	_      struct{} `cbor:",toarray"`
	Inner  bool
	Keys   []string
	Values [][]byte
}

type page struct {
	content
	id      string
	version int32
	size    int
	stored  bool // it exists outside the transaction
	dirty   bool
	deleted bool
}

func (p *page) measure() {
	p.size = 0
	for i, key := range p.Keys {
		p.size += len(key) + len(p.Values[i])
	}
}

// Init creates the tree unless it exists.
func (t Tree) Init() error {
	err := t.Session.Write(coord.Create(t.Dir, nil), coord.Create(t.Dir+"/"+rootID, codec.Marshal(content{})))
	return coord.Ignore(err, coord.ErrExists)
}

// Outdated reports whether err means that a transaction met another, and should start again.
func (t Tree) Outdated(err error) bool { return coord.ConflictBelow(err, t.Dir+"/") }

// A Txn reads and changes a private copy of the pages that it touches.
type Txn struct {
	tree  Tree
	pages map[string]*page
}

// Begin starts a transaction. Writing its Ops commits it.
func (t Tree) Begin() *Txn { return &Txn{t, map[string]*page{}} }

// A step is a page on the way to a key, and the key's position in it.
type step struct {
	*page
	at int
}

func (tx *Txn) descend(key string) ([]step, error) {
	var trail []step
	for id := rootID; ; {
		p := tx.pages[id]
		if p == nil {
			var err error
			if p, err = tx.tree.read(id); err != nil {
				return nil, err
			}
			tx.pages[id] = p
		}
		if !p.Inner {
			at, _ := slices.BinarySearch(p.Keys, key)
			return append(trail, step{p, at}), nil
		}
		at, exact := slices.BinarySearch(p.Keys[1:], key)
		if exact {
			at++
		}
		trail, id = append(trail, step{p, at}), string(p.Values[at])
	}
}

func (t Tree) read(id string) (*page, error) {
	path := t.Dir + "/" + id
	if id == rootID {
		_, _, _ = t.Session.Watch(path) // a watched node is read from memory, and the root seldom changes
	}
	stored, version, err := coord.Read[content](t.Session, path)
	p := &page{content: stored, id: id, version: version, stored: true}
	p.measure()
	return p, err
}

func (s step) holds(key string) bool { return s.at < len(s.Keys) && s.Keys[s.at] == key }

// Get returns the value of key, or nil.
func (tx *Txn) Get(key string) ([]byte, error) {
	trail, err := tx.descend(key)
	if err != nil || !trail[len(trail)-1].holds(key) {
		return nil, err
	}
	leaf := trail[len(trail)-1]
	return leaf.Values[leaf.at], nil
}

// Seek returns the first entry at or after key. Its value is nil if there is none.
func (tx *Txn) Seek(key string) (string, []byte, error) {
	for {
		trail, err := tx.descend(key)
		if err != nil {
			return "", nil, err
		}
		limit := "" // where the next leaf starts
		for _, s := range trail[:len(trail)-1] {
			if s.at+1 < len(s.Keys) {
				limit = s.Keys[s.at+1]
			}
		}
		if leaf := trail[len(trail)-1]; leaf.at < len(leaf.Keys) && (limit == "" || leaf.Keys[leaf.at] < limit) {
			return leaf.Keys[leaf.at], leaf.Values[leaf.at], nil
		}
		if limit == "" {
			return "", nil, nil
		}
		key = limit
	}
}

// Put sets the value of key, or removes the key if value is nil.
func (tx *Txn) Put(key string, value []byte) error {
	trail, err := tx.descend(key)
	if err != nil {
		return err
	}
	leaf := trail[len(trail)-1]
	var replacement content
	if value != nil {
		replacement = content{Keys: []string{key}, Values: [][]byte{value}}
	}
	if leaf.holds(key) {
		tx.splice(trail, 1, replacement)
	} else if value != nil {
		tx.splice(trail, 0, replacement)
	}
	return nil
}

// splice replaces n entries at the end of the trail, and mends the pages above.
func (tx *Txn) splice(trail []step, n int, with content) {
	p, above := trail[len(trail)-1], trail[:len(trail)-1]
	p.Keys = slices.Replace(p.Keys, p.at, p.at+n, with.Keys...)
	p.Values = slices.Replace(p.Values, p.at, p.at+n, with.Values...)
	p.dirty = true
	p.measure()

	var successors content
	if p.size > tx.tree.PageSize && len(p.Keys) >= minToSplit {
		successors = tx.halves(p.content)
	} else if len(p.Keys) > 0 {
		return
	}
	if len(above) == 0 {
		p.content = successors
		p.measure()
		return
	}
	if parent := above[len(above)-1]; successors.Inner {
		successors.Keys[0] = parent.Keys[parent.at]
	}
	p.deleted = true
	tx.splice(above, 1, successors)
}

// halves makes two new pages of c, and returns the entries that point to them.
func (tx *Txn) halves(c content) content {
	pointers := content{Inner: true}
	for _, part := range [][2]int{{0, len(c.Keys) / 2}, {len(c.Keys) / 2, len(c.Keys)}} {
		half := &page{id: rand.Text(), dirty: true, content: content{
			Inner: c.Inner, Keys: slices.Clone(c.Keys[part[0]:part[1]]), Values: slices.Clone(c.Values[part[0]:part[1]]),
		}}
		half.measure()
		tx.pages[half.id] = half
		pointers.Keys = append(pointers.Keys, half.Keys[0])
		pointers.Values = append(pointers.Values, []byte(half.id))
	}
	return pointers
}

// Size estimates the size of Ops, without encoding anything.
func (tx *Txn) Size() int {
	size := len(tx.pages) * coord.Size(coord.Check(tx.tree.Dir, 0))
	for _, p := range tx.pages {
		if p.dirty && !p.deleted {
			size += p.size + 6*len(p.Keys)
		}
	}
	return size
}

// Ops returns the write that commits the transaction, unless anything that it saw has changed.
func (tx *Txn) Ops() []coord.Op {
	var ops []coord.Op
	for id, p := range tx.pages {
		path := tx.tree.Dir + "/" + id
		switch {
		case p.deleted && p.stored:
			ops = append(ops, coord.Delete(path, p.version))
		case p.deleted:
		case !p.stored:
			ops = append(ops, coord.Create(path, codec.Marshal(p.content)))
		case p.dirty:
			ops = append(ops, coord.Set(path, codec.Marshal(p.content), p.version))
		case !p.Inner:
			ops = append(ops, coord.Check(path, p.version))
		}
	}
	return ops
}

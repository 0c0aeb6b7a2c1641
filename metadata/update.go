package metadata

import (
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/pagetree"
	"github.com/urmia/urmia/job"
)

// An Update changes the catalog. A small one is atomic. One too large for a single write applies
// in order, each name atomically.
type Update struct {
	// Put names these objects, in place of any with the same names.
	Put []File
	// Remove takes these names out. One that is missing is passed over.
	Remove []string
	// Revise changes entries by what they are at the time.
	Revise []Revision
	// Request, if set, makes a repeat of the update do nothing.
	Request uuid.UUID
	// Guard is part of every write, and Finish of the last.
	Guard, Finish []coord.Op
}

// A Revision says what a name's entry becomes. One that is no object stands for none.
type Revision struct {
	Name string
	Of   func(entry File) File
}

// Apply makes the update, and tells the holders of each copy that the catalog no longer lists.
func (c *Catalog) Apply(update Update) error {
	changes := slices.Clone(update.Revise)
	for _, file := range update.Put {
		changes = append(changes, Revision{file.Name, func(File) File { return file }})
	}
	for _, name := range update.Remove {
		changes = append(changes, Revision{name, func(File) File { return File{} }})
	}
	for {
		ops, taken, err := c.nextWrite(update, changes)
		if err == nil && len(ops) > 0 {
			err = c.session.Write(ops...)
		}
		if c.tree.Outdated(err) || coord.ConflictBelow(err, receiptsPath) {
			continue
		}
		if changes = changes[taken:]; err != nil || len(changes) == 0 {
			return err
		}
	}
}

// nextWrite returns a write for as many of the changes as fit in one.
func (c *Catalog) nextWrite(update Update, changes []Revision) (ops []coord.Op, taken int, err error) {
	finish := update.Finish
	if update.Request != uuid.Nil {
		applied, record, err := c.receipt(update.Request)
		if applied || err != nil {
			return nil, len(changes), err
		}
		finish = append(slices.Clone(finish), record)
	}
	tx, dropped, droppedSize := c.tree.Begin(), map[uuid.UUID][]uuid.UUID{}, 0
	for ; taken < len(changes) && tx.Size()+droppedSize < coord.WriteBudget; taken++ {
		old, err := change(tx, changes[taken])
		if err != nil {
			return nil, 0, err
		}
		for _, holder := range old.Holders {
			if dropped[holder] == nil {
				droppedSize += coord.Size(removal(holder, nil))
			}
			dropped[holder] = append(dropped[holder], old.Version)
			droppedSize += len(old.Version) + 1
		}
	}
	ops = slices.Concat(update.Guard, tx.Ops())
	for holder, versions := range dropped {
		ops = append(ops, removal(holder, versions))
	}
	if taken == len(changes) {
		ops = append(ops, finish...)
	}
	return ops, taken, nil
}

// change makes a revision, and returns what was there, with the holders that it has lost.
func change(tx *pagetree.Txn, revision Revision) (old File, err error) {
	name := revision.Name
	value, err := tx.Get(name)
	if value != nil {
		old, err = decodeEntry(name, value)
	}
	file := revision.Of(old)
	if value == nil && err == nil && file.IsObject() {
		err = checkFree(tx, name)
	}
	if err != nil {
		return File{}, err
	}
	if !file.IsObject() {
		return old, tx.Put(name, nil)
	}
	if file.Version == old.Version {
		if slices.Equal(file.Holders, old.Holders) {
			return File{}, nil
		}
		old.Holders = slices.DeleteFunc(slices.Clone(old.Holders), func(holder uuid.UUID) bool { return slices.Contains(file.Holders, holder) })
	}
	file.Name = "" // the key has it
	return old, tx.Put(name, codec.Marshal(file))
}

// checkFree keeps a name from being both an object and a directory, which no disk could hold.
func checkFree(tx *pagetree.Txn, name string) error {
	if key, _, err := tx.Seek(name + "/"); err != nil {
		return err
	} else if strings.HasPrefix(key, name+"/") {
		return job.Errorf(job.Conflict, "%v is a directory", job.Text(name))
	}
	// The first two levels, /OWNER/stor, are never objects.
	for dir := path.Dir(name); strings.Count(dir, "/") > 2; dir = path.Dir(dir) {
		if value, err := tx.Get(dir); err != nil {
			return err
		} else if value != nil {
			return job.Errorf(job.Conflict, "%v: %v is an object, not a directory", job.Text(name), job.Text(dir))
		}
	}
	return nil
}

// CheckFree returns the error that naming an object so would meet now.
func (c *Catalog) CheckFree(name string) error {
	for {
		if err := checkFree(c.tree.Begin(), name); !c.tree.Outdated(err) {
			return err
		}
	}
}

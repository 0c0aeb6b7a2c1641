package metadata

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/pagetree"
	"github.com/urmia/urmia/job"
)

const catalogPath = "/catalog"

// A File is something that a job or a client can read: a version of an object, or a file in place.
type File struct {
	Name     string      `cbor:"1,keyasint,omitempty"`
	Size     int64       `cbor:"2,keyasint,omitempty"`
	Modified int64       `cbor:"3,keyasint,omitempty"` // Unix seconds
	Holders  []uuid.UUID `cbor:"4,keyasint,omitempty"`

	// Version tells one write of an object from every other. A file in place has none.
	Version  uuid.UUID `cbor:"5,keyasint,omitzero"`
	Checksum uint32    `cbor:"6,keyasint,omitempty"` // CRC32C of an object, or a file's fingerprint

	// Inode tells a file in place from one that has taken its name.
	Inode uint64 `cbor:"7,keyasint,omitempty"`
	// Device is the inode's file system. It is not stored or sent: the number can change with a mount.
	Device uint64 `cbor:"-"`
	// Unreachable says why Name, which is then a glob or a Dir, could not be expanded.
	Unreachable string `cbor:"8,keyasint,omitempty"`
	// Dir marks a directory in a listing.
	Dir bool `cbor:"9,keyasint,omitempty"`
	// Copies is how many an object was asked to have, or 0 for the default.
	Copies int `cbor:"10,keyasint,omitempty"`
	// Provenance is a hash of the command and input that produced a saved output; --resume compares it.
	Provenance []byte `cbor:"11,keyasint,omitempty"`
}

// IsObject tells an object from a file in place.
func (f File) IsObject() bool { return f.Version != uuid.Nil }

// IsStream reports whether the file is a pipe or a device, which can be read once.
func (f File) IsStream() bool { return f.Name != "" && !f.IsObject() && f.Inode == 0 }

// A Catalog maps names to objects. Reads see the session's own writes; Sync the session first to
// see everyone's.
type Catalog struct {
	session coord.Session
	tree    pagetree.Tree
}

// Open returns the cluster's catalog, and creates it if the cluster is new.
func Open(s coord.Session) (*Catalog, error) {
	c := &Catalog{s, pagetree.Tree{Session: s, Dir: catalogPath, PageSize: pagetree.DefaultPageSize}}
	if err := coord.Ensure(s, append(receiptLayout(), removalsPath, holdsPath)...); err != nil {
		return nil, err
	}
	return c, c.tree.Init()
}

func decodeEntry(name string, value []byte) (File, error) {
	file, err := codec.Decode[File](value)
	file.Name = name
	return file, err
}

// A Reader reads the catalog. It remembers pages, so it is for one request.
type Reader struct{ cursor *pagetree.Cursor }

// Reader starts reading.
func (c *Catalog) Reader() Reader { return Reader{c.tree.Cursor()} }

// BriefReader returns a reader that fails after a few pages, and can say what it relied on.
func (c *Catalog) BriefReader() Reader { return Reader{c.tree.BriefCursor()} }

// Unchanged makes a write fail unless all that a brief reader has returned is still so.
func (r Reader) Unchanged() []coord.Op { return r.cursor.Unchanged() }

// Lookup returns the object with exactly this name.
func (r Reader) Lookup(name string) (file File, found bool, err error) {
	key, value, err := r.cursor.Seek(name)
	if value == nil || key != name {
		return File{}, false, err
	}
	file, err = decodeEntry(key, value)
	return file, true, err
}

// Walk visits, in byte order, the object with this name or those in the directory. Unless deep is
// set, it visits each subdirectory in place of what is in it.
func (r Reader) Walk(name string, deep bool, visit func(File) error) error {
	if file, found, err := r.Lookup(name); err != nil {
		return err
	} else if found {
		return visit(file)
	}
	prefix := dirPrefix(name)
	for from := prefix; ; {
		key, value, err := r.cursor.Seek(from)
		if value == nil || !strings.HasPrefix(key, prefix) {
			return err
		}
		var file File
		if child, _, nested := strings.Cut(key[len(prefix):], "/"); nested && !deep {
			file, from = File{Name: prefix + child, Dir: true}, prefix+child+string(rune('/'+1))
		} else if file, err = decodeEntry(key, value); err != nil {
			return err
		} else {
			from = key + "\x00"
		}
		if err := visit(file); err != nil {
			return err
		}
	}
}

// Match returns, in byte order, the objects that a name, directory or glob selects. An existing
// name wins over its reading as a glob.
func (r Reader) Match(input string) ([]File, error) {
	files, _, err := r.MatchWithOptions(input, MatchOptions{})
	return files, err
}

// MatchWithOptions is Match with options. It also returns notes for the user.
func (r Reader) MatchWithOptions(input string, options MatchOptions) (files []File, notes []string, err error) {
	selector, exists := NewSelector(input, options), false
	visit := func(file File) error {
		exists = true
		if selector.Select(file.Name) {
			files = append(files, file)
		}
		return nil
	}
	err = r.Walk(input, true, visit)
	if glob, isGlob := ParseGlob(input); err == nil && !exists && isGlob {
		if err = CheckGlob(input); err == nil {
			err = r.Walk(glob.Base, true, visit)
		}
	}
	return files, DescribeHidden(input, selector.HiddenCount()), err
}

// Reachable returns an error that names each of the files that is Unreachable.
func Reachable(files []File) error {
	var causes []error
	for _, file := range files {
		if file.Unreachable != "" && file.Dir { // asking again does not help
			causes = append(causes, fmt.Errorf("%v: %s", job.Text(file.Name), file.Unreachable))
		} else if file.Unreachable != "" {
			causes = append(causes, job.Errorf(job.Unavailable, "%v: %s", job.Text(file.Name), file.Unreachable))
		}
	}
	return errors.Join(causes...)
}

package inplace

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/metadata"
)

// Exports is the tree below /nodes/NODE. No link leads out of an export.
type Exports struct {
	dir  string
	dirs map[string]string
}

// NewExports returns the tree of a node's exports, given each one's directory by its name.
func NewExports(node string, dirs map[string]string) (*Exports, error) {
	e := &Exports{path.Join(metadata.ExportRoot, node), map[string]string{}}
	for name, dir := range dirs {
		absolute, err := filepath.Abs(dir)
		if e.dirs[name] = absolute; err == nil {
			_, err = e.ReadDir(e.dir + "/" + name)
		}
		if err != nil {
			return nil, fmt.Errorf("export %s: %s: %w", name, dir, disk.Cause(err))
		}
	}
	return e, nil
}

// Names returns the names of the exports.
func (e *Exports) Names() []string { return slices.Sorted(maps.Keys(e.dirs)) }

func (e *Exports) locate(name string) (dir, inside string) {
	export, inside, _ := strings.Cut(strings.TrimPrefix(name, e.dir+"/"), "/")
	return e.dirs[export], path.Clean(inside)
}

// Path implements Tree.
func (e *Exports) Path(name string) string {
	dir, inside := e.locate(name)
	return filepath.Join(dir, inside)
}

// within opens the export anew each time, so it follows a directory that is replaced or remounted.
func within[T any](e *Exports, name string, use func(*os.Root, string) (T, error)) (none T, err error) {
	dir, inside := e.locate(name)
	if dir == "" {
		return none, fs.ErrNotExist
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return none, err
	}
	defer root.Close()
	return use(root, inside)
}

// Open implements Tree. It does not block on a named pipe that has taken a file's place.
func (e *Exports) Open(name string) (*os.File, error) {
	return within(e, name, func(root *os.Root, inside string) (*os.File, error) {
		return root.OpenFile(inside, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	})
}

// Stat implements Tree.
func (e *Exports) Stat(name string) (fs.FileInfo, error) {
	if metadata.Below(e.dir, name) {
		return impliedDir(path.Base(name))
	}
	return within(e, name, (*os.Root).Stat)
}

// Lstat implements Tree.
func (e *Exports) Lstat(name string) (fs.FileInfo, error) {
	if metadata.Below(e.dir, name) {
		return impliedDir(path.Base(name))
	}
	return within(e, name, (*os.Root).Lstat)
}

// ReadDir implements Tree.
func (e *Exports) ReadDir(name string) ([]fs.DirEntry, error) {
	if metadata.Below(e.dir, name) {
		children := e.Names()
		if name != e.dir {
			children = []string{path.Base(e.dir)}
		}
		entries := make([]fs.DirEntry, len(children))
		for i, child := range children {
			info, err := impliedDir(child)
			if err != nil {
				return nil, err
			}
			entries[i] = fs.FileInfoToDirEntry(info)
		}
		return entries, nil
	}
	dir, err := e.Open(name)
	if err != nil {
		return nil, err
	}
	entries, err := dir.ReadDir(-1)
	return entries, errors.Join(err, dir.Close())
}

// impliedDir describes a directory above the exports, which is on no disk.
func impliedDir(name string) (fs.FileInfo, error) {
	info, err := os.Stat("/")
	return renamed{info, name}, err
}

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }

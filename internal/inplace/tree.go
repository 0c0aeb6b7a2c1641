// Package inplace finds and opens files that Urmia reads where they lie: the local files of
// `urmia run`, and a node's exports. Others may be writing them, so it notices growth and rotation.
package inplace

import (
	"io/fs"
	"os"
	"path/filepath"
)

// A Tree is where names are looked up. It is not an fs.FS, which allows only UTF-8 names.
type Tree interface {
	Stat(name string) (fs.FileInfo, error)
	// Lstat is Stat that does not follow a symbolic link in the last segment of name.
	Lstat(name string) (fs.FileInfo, error)
	ReadDir(name string) ([]fs.DirEntry, error)
	Open(name string) (*os.File, error)
	// Path returns the path by which another process can open the file.
	Path(name string) string
}

// Local is the file system as this process's user sees it.
var Local Tree = local{}

type local struct{}

func (local) Stat(name string) (fs.FileInfo, error)      { return os.Stat(name) }
func (local) Lstat(name string) (fs.FileInfo, error)     { return os.Lstat(name) }
func (local) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(name) }

// Open takes "-" for standard input.
func (local) Open(name string) (*os.File, error) {
	if name == "-" {
		return os.Stdin, nil
	}
	return os.Open(name)
}

// Path is absolute, so that it survives a cd and is never taken for an option.
func (local) Path(name string) string {
	switch {
	case name == "-":
		return "/dev/stdin"
	case filepath.IsAbs(name):
		return name
	}
	return workingDir() + "/" + name
}

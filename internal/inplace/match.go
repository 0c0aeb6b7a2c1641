package inplace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

var workingDir = sync.OnceValue(func() string {
	dir, _ := os.Getwd() // without one, no relative name has matched
	return dir
})

// Matches are the files that an input selects, in byte order.
type Matches struct {
	Files []metadata.File
	// Skipped names what was there and is no file to read, each with the reason.
	Skipped []string
	// HiddenCount is how many hidden files and directories were skipped in selected directories.
	HiddenCount int
}

// Match expands a name, directory or glob. An existing name wins over its reading as a glob. With
// deep unset, a directory gives its own entries only, directories among them. One that may not be read
// stands in the result as Unreachable.
func Match(tree Tree, input string, deep bool) (Matches, error) {
	return MatchWithOptions(tree, input, deep, metadata.MatchOptions{})
}

// MatchWithOptions is Match with options.
func MatchWithOptions(tree Tree, input string, deep bool, options metadata.MatchOptions) (Matches, error) {
	m := &matcher{tree: tree, deep: deep, options: options, seen: map[string]bool{}, denied: map[string]bool{}}
	info, err := tree.Stat(input)
	switch glob, isGlob := metadata.ParseGlob(input); {
	case err == nil && info.IsDir():
		err = m.walk(input)
	case err == nil && (info.Mode().IsRegular() || tree == Local):
		m.Files = append(m.Files, describe(input, info))
	case err == nil:
		err = job.Errorf(job.Invalid, "%v: not a regular file", job.Text(input))
	case !absent(err):
		err = named(input, err)
	case isGlob:
		err = m.glob(glob)
	default:
		err = nil
	}
	slices.SortFunc(m.Files, func(a, b metadata.File) int { return strings.Compare(a.Name, b.Name) })
	return m.Matches, err
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

func named(name string, err error) error {
	return fmt.Errorf("%v: %w", job.Text(name), disk.Cause(err))
}

// describe gives a pipe or a device no inode, which marks it as a stream that can be read once.
func describe(name string, info fs.FileInfo) metadata.File {
	file := metadata.File{Name: name, Dir: info.IsDir(), Modified: info.ModTime().Unix()}
	if info.Mode().IsRegular() {
		stat := info.Sys().(*syscall.Stat_t)
		file.Size, file.Inode, file.Device = info.Size(), stat.Ino, uint64(stat.Dev) //nolint:unconvert // macOS has another type
	}
	return file
}

type matcher struct {
	Matches
	tree         Tree
	deep         bool
	options      metadata.MatchOptions
	seen, denied map[string]bool
}

// readDir returns no entries for a directory that may not be read.
func (m *matcher) readDir(dir string) ([]fs.DirEntry, error) {
	entries, err := m.tree.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) {
		m.deny(dir, err)
		return nil, nil
	}
	return entries, err
}

func (m *matcher) deny(dir string, err error) {
	if dir = path.Clean(dir); !m.denied[dir] {
		m.denied[dir], m.Files = true, append(m.Files, metadata.File{Name: dir, Dir: true, Unreachable: disk.Cause(err).Error()})
	}
}

// join does not clean the path: "link/.." is not ".".
func join(dir, name string) string {
	switch {
	case name == ".":
		return dir
	case dir == "." && name != "-":
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

func (m *matcher) walk(dir string) error {
	entries, err := m.readDir(dir)
	if err != nil {
		return named(dir, err)
	}
	for _, entry := range entries {
		if m.options.Skips(entry.Name()) {
			m.HiddenCount++
			continue
		}
		if err := m.add(join(dir, entry.Name()), entry); err != nil {
			return err
		}
	}
	return nil
}

func (m *matcher) add(name string, entry fs.DirEntry) error {
	if m.seen[name] {
		return nil
	}
	m.seen[name] = true
	if entry.Type() == fs.ModeSymlink && disk.IsAttachmentLink(m.tree.Path(name)) {
		return nil
	}
	if entry.IsDir() && m.deep {
		return m.walk(name)
	}
	skip := func(why any) { m.Skipped = append(m.Skipped, fmt.Sprintf("skipped %v: %v", job.Text(name), why)) }
	switch info, err := m.tree.Stat(name); {
	case err != nil && entry.Type() == fs.ModeSymlink:
		skip(fmt.Sprintf("the link cannot be followed (%v)", disk.Cause(err)))
	case errors.Is(err, fs.ErrPermission):
		m.deny(path.Dir(name), err)
	case err != nil:
		return named(name, err)
	case info.Mode().IsRegular() || info.IsDir() && !m.deep:
		m.Files = append(m.Files, describe(name, info))
	case info.IsDir():
		skip("a link to a directory")
	default:
		skip("not a regular file")
	}
	return nil
}

package inplace

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/urmia/urmia/metadata"
)

func (m *matcher) glob(glob metadata.Glob) error {
	state, err := glob.Compile(m.options)
	if err != nil {
		return err
	}
	info, err := m.tree.Stat(glob.Base)
	switch {
	case errors.Is(err, fs.ErrPermission):
		m.deny(glob.Base, err)
		return nil
	case absent(err) || err == nil && !info.IsDir():
		return nil
	case err != nil:
		return named(glob.Base, err)
	}
	return m.globDirectory(glob.Base, fs.FileInfoToDirEntry(info), state)
}

// globDirectory adds what the glob selects at and below a directory, which has brought it to state.
func (m *matcher) globDirectory(dir string, entry fs.DirEntry, state metadata.GlobState) error {
	if state.SelectsDirectory() {
		if err := m.add(dir, entry); err != nil {
			return err
		}
	}
	entries, err := m.listCandidates(dir, state)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := m.globEntry(dir, entry, state); err != nil {
			return err
		}
	}
	return nil
}

// listCandidates returns the entries of dir that state may match.
func (m *matcher) listCandidates(dir string, state metadata.GlobState) (entries []fs.DirEntry, err error) {
	literals := state.ListLiterals()
	if state.HasWildcards() {
		if entries, err = m.readDir(dir); err != nil && !absent(err) {
			return nil, named(dir, err)
		}
		literals = slices.DeleteFunc(literals, func(name string) bool { return name != "." && name != ".." })
	}
	// Looking a name up needs no permission to list the directory.
	for _, name := range literals {
		info, err := m.tree.Lstat(join(dir, name))
		switch {
		case err == nil:
			entries = append(entries, fs.FileInfoToDirEntry(renamed{info, name}))
		case errors.Is(err, fs.ErrPermission):
			m.deny(dir, err)
		case !absent(err):
			return nil, named(join(dir, name), err)
		}
	}
	return entries, nil
}

func (m *matcher) globEntry(dir string, entry fs.DirEntry, parent metadata.GlobState) error {
	name, state := join(dir, entry.Name()), parent.Advance(entry.Name())
	if entry.IsDir() {
		return m.globDirectory(name, entry, state)
	}
	if entry.Type() == fs.ModeSymlink && (state.CanDescend() || state.SelectsDirectory()) {
		// As in a shell, a link to a directory is followed unless ** matched it. Each link that is followed
		// uses up a segment of the glob, so a loop ends.
		info, err := m.tree.Stat(name)
		linked := parent.AdvanceThroughLink(entry.Name())
		if err == nil && info.IsDir() && linked.CanDescend() {
			return m.globDirectory(name, fs.FileInfoToDirEntry(info), linked)
		}
		if err != nil || info.IsDir() {
			return m.add(name, entry) // reports the link as skipped
		}
	}
	if state.SelectsFile() {
		return m.add(name, entry)
	}
	return nil
}

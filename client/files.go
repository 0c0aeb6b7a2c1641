package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// placeOf returns where a copy of name goes, as cp -r would put it. Into a directory, it keeps
// its path from the last part of the input that selected it. Otherwise the input itself becomes dest.
func placeOf(input, name, dest string, intoDir bool) string {
	input, name = path.Clean(input), path.Clean(name)
	from := metadata.Parent(input, name)
	if base := path.Base(input); (!intoDir || base == "..") && metadata.Below(name, input) {
		from = input
	}
	relative, _ := filepath.Rel(from, name) // name is below from
	return path.Join(dest, relative)
}

// places keeps two files from being copied to one place.
type places map[string]string

// claim reports whether the place is new, or an error if another file has it.
func (p places) claim(place, name string) (bool, error) {
	if other, taken := p[place]; taken && path.Clean(other) != path.Clean(name) {
		return false, job.Errorf(job.Invalid, "%v and %v would both become %v", job.Text(other), job.Text(name), job.Text(place))
	} else if taken {
		return false, nil
	}
	p[place] = name
	return true, nil
}

func localUpload(file metadata.File, name string) upload {
	fill := func(w io.Writer) error { return describeReadError(file.Name, inplace.CopyListedSnapshot(w, file)) }
	if file.IsStream() {
		fill = fillOnce(fill)
	}
	return upload{name: name, size: file.Size, fill: fill}
}

// PutFiles stores local files and directories. Dest is a directory if it ends in a slash, or if
// there are several sources. The notes name what was skipped for being no regular file. It is an
// error if a file changes while it is read, other than by growing.
func (c *Client) PutFiles(ctx context.Context, sources []string, dest string, copies int) (notes []string, err error) {
	if err := job.RefuseURLs(append([]string{dest}, sources...)...); err != nil {
		return nil, err
	}
	intoDir := len(sources) > 1 || strings.HasSuffix(dest, "/") || dest == "."
	var uploads []upload
	taken := places{}
	for _, source := range sources {
		matches, err := inplace.MatchLocal(source)
		if err != nil {
			return nil, err
		}
		for _, file := range matches.Files {
			name := placeOf(source, file.Name, c.FullName(dest), intoDir)
			if isNew, err := taken.claim(name, file.Name); err != nil {
				return nil, err
			} else if isNew {
				uploads = append(uploads, localUpload(file, name))
			}
		}
		notes = append(notes, matches.Skipped...)
	}
	return notes, c.put(ctx, copies, uploads)
}

// GetFiles copies what the names select to the local dest, which is a directory if it is one
// already, ends in a slash, or gets several names. Each file appears whole or not at all.
func (c *Client) GetFiles(ctx context.Context, names []string, dest string) error {
	if err := job.RefuseURLs(dest); err != nil {
		return err
	}
	info, err := os.Stat(dest)
	intoDir := len(names) > 1 || strings.HasSuffix(dest, "/") || err == nil && info.IsDir()
	if err := c.checkPlaces(ctx, names, dest); err != nil {
		return err
	}
	taken, made := places{}, ""
	return c.read(ctx, names, func(header wire.FileHeader, r io.Reader) error {
		if err := errors.Join(metadata.CheckName(string(header.Name)), metadata.CheckName(string(header.SelectedBy))); err != nil {
			return err
		}
		place := placeOf(string(header.SelectedBy), string(header.Name), dest, intoDir)
		if isNew, err := taken.claim(place, string(header.Name)); !isNew {
			return err
		}
		if dir := filepath.Dir(place); dir != made {
			if err := os.MkdirAll(dir, 0o777); err != nil {
				return fmt.Errorf("create directory %v: %w", job.Text(dir), disk.Cause(err))
			}
			made = dir
		}
		return disk.Replace(place, false, func(w io.Writer) error { return disk.Copy(w, r) })
	})
}

// checkPlaces finds out, before any file is replaced, that two names select files with one place in dir.
func (c *Client) checkPlaces(ctx context.Context, names []string, dir string) error {
	bases, mayCollide := map[string]bool{}, false
	for _, name := range names {
		_, isGlob := metadata.ParseGlob(name)
		base := path.Base(c.FullName(name))
		mayCollide, bases[base] = mayCollide || isGlob || bases[base], true
	}
	if len(names) == 1 || !mayCollide {
		return nil
	}
	taken := places{}
	for _, name := range names {
		if err := c.List(ctx, []string{name}, true, func(entry job.Entry) error {
			_, err := taken.claim(placeOf(c.FullName(name), string(entry.Name), dir, true), string(entry.Name))
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

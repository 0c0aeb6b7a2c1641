package inplace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// MatchLocal is ListLocal for a caller that needs all of the files.
func MatchLocal(input string) (Matches, error) {
	matches, err := ListLocal(input)
	return matches, cmp.Or(err, metadata.Reachable(matches.Files))
}

// ListLocal expands a local argument, which may be "-". It is an error if that selects no file.
func ListLocal(input string) (Matches, error) {
	return ListLocalWithOptions(input, metadata.MatchOptions{})
}

// ListLocalWithOptions is ListLocal with options.
func ListLocalWithOptions(input string, options metadata.MatchOptions) (Matches, error) {
	if input == "-" {
		return Matches{Files: []metadata.File{{Name: input}}}, nil
	}
	matches, err := MatchWithOptions(Local, input, true, options)
	if err != nil || len(matches.Files) > 0 {
		return matches, err
	}
	if options.SkipHidden {
		if _, err := ListLocal(input); err == nil {
			return matches, metadata.NewOnlyHiddenError(input)
		}
	}
	if _, err := os.Stat(input); err == nil {
		err = job.Errorf(job.NotFound, "%v: the directory has no files", job.Text(input))
		return matches, metadata.WithNotes(err, matches.Skipped)
	}
	return matches, metadata.WithNotes(metadata.NoMatch(input), matches.Skipped)
}

// FindLocal describes the file with exactly this name. Anything else that has the name is an error.
func FindLocal(name string) (file metadata.File, exists bool, err error) {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return file, false, nil
	case err != nil:
		return file, false, named(name, err)
	case !info.Mode().IsRegular():
		return file, false, job.Errorf(job.Conflict, "%v is there, and is not a regular file", job.Text(name))
	}
	return describe(name, info), true, nil
}

// ReadLocal visits each of some listed local files, until ctx ends.
func ReadLocal(ctx context.Context, files []metadata.File, visit func(name string, r io.Reader) error) error {
	for _, listed := range files {
		file, err := Local.Open(listed.Name)
		if err != nil {
			return err
		}
		stop := context.AfterFunc(ctx, func() { _ = file.Close() })
		if err = visit(listed.Name, file); !stop() {
			return context.Cause(ctx)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

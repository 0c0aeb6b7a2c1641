package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// A fileReader reads the file arguments of the model commands by the rules of a job's inputs.
type fileReader struct {
	config  client.Config
	options metadata.MatchOptions
}

type (
	fileVisitor = func(name string, r io.Reader) error
	textVisitor = func(name string, fill func(io.Writer) error) error
)

// readText visits each file with a function that writes it as plain text.
func (f fileReader) readText(ctx context.Context, args []string, visit textVisitor) error {
	return f.readFiles(ctx, args, func(name string, r io.Reader) error {
		return visit(name, func(w io.Writer) error {
			output := &errorWriter{w: w}
			err := decode.CopyText(output, func(w io.Writer) error { return disk.Copy(w, decode.Reader(name, r)) })
			if err != nil && output.err == nil { // the errors of w have the name already
				return fmt.Errorf("%v: %w", job.Text(name), err)
			}
			return err
		})
	})
}

// An errorWriter keeps the error of the latest write.
type errorWriter struct {
	w   io.Writer
	err error
}

func (e *errorWriter) Write(data []byte) (n int, _ error) {
	n, e.err = e.w.Write(data)
	return n, e.err
}

// readFiles visits local files, standard input and objects.
func (f fileReader) readFiles(ctx context.Context, args []string, visit fileVisitor) error {
	for _, arg := range args {
		var err error
		if name, isObject := strings.CutPrefix(arg, client.ObjectPrefix); isObject {
			err = f.readObjects(ctx, name, visit)
		} else {
			err = withObjectHint(f.readLocal(ctx, arg, visit), arg, f.config)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f fileReader) readObjects(ctx context.Context, input string, visit fileVisitor) error {
	cluster, err := client.New(f.config)
	if err != nil {
		return err
	}
	defer cluster.Close()
	selector, selectedCount := metadata.NewSelector(cluster.FullName(input), f.options), 0
	err = cluster.Read(ctx, []string{input}, func(name string, r io.Reader) error {
		if !selector.Select(name) {
			return disk.Copy(io.Discard, r)
		}
		selectedCount++
		return visit(name, r)
	})
	if err != nil {
		return err
	}
	if selectedCount == 0 {
		return metadata.NewOnlyHiddenError(input)
	}
	printNotes(metadata.DescribeHidden(input, selector.HiddenCount()))
	return nil
}

func (f fileReader) readLocal(ctx context.Context, input string, visit fileVisitor) error {
	matches, err := inplace.ListLocalWithOptions(input, f.options)
	if err := cmp.Or(err, metadata.Reachable(matches.Files)); err != nil {
		return err
	}
	printNotes(append(matches.Skipped, metadata.DescribeHidden(input, matches.HiddenCount)...))
	names := make([]string, len(matches.Files))
	for i, file := range matches.Files {
		names[i] = file.Name
	}
	aliases := inplace.Aliases(inplace.Local, names)
	files := slices.DeleteFunc(matches.Files, func(file metadata.File) bool {
		original, isAlias := aliases[file.Name]
		if isAlias {
			note(fmt.Sprintf("skipped %v: the same file as %v", job.Text(file.Name), job.Text(original)))
		}
		return isAlias
	})
	return inplace.ReadLocal(ctx, files, visit)
}

func printNotes(notes []string) {
	for _, text := range notes {
		note(text)
	}
}

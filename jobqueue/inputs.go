package jobqueue

import (
	"context"
	"path"
	"slices"
	"strconv"

	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

const (
	// maxInputs bounds the inputs of one request, and the pieces that they are cut into.
	maxInputs = 5_000_000
	// Built-ins cut files into pieces of minPiece, or larger ones if those would be over maxPieces.
	minPiece  = 4 << 20
	maxPieces = 50_000
)

var errTooMany = job.Errorf(job.Invalid, "one request may have at most %d inputs, or pieces of them", maxInputs)

// A Matcher expands a name, directory or glob, and may have notes for the user.
type Matcher func(ctx context.Context, input string, options metadata.MatchOptions) (files []metadata.File, notes []string, err error)

// resolve expands inputs in order. A file that is matched twice comes once.
func resolve(ctx context.Context, match Matcher, d job.Definition, names []job.Text) (all []Input, allNotes []string, err error) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		files, notes, err := match(ctx, string(name), metadata.MatchOptions{SkipHidden: !d.Hidden})
		if err == nil && !d.KeepGoing {
			err = metadata.Reachable(files)
		}
		if err != nil {
			return nil, nil, err
		}
		if len(files) == 0 {
			return nil, nil, explainNoMatch(ctx, match, string(name), notes)
		}
		all = slices.Grow(all, len(files))
		for _, file := range files {
			if key := path.Clean(file.Name) + file.Unreachable; !seen[key] {
				seen[key], all = true, append(all, Input{Index: len(all), File: file, Save: outputName(d, string(name), file)})
			}
		}
		if allNotes = append(allNotes, notes...); len(all) > maxInputs {
			return nil, nil, errTooMany
		}
	}
	return all, allNotes, nil
}

// explainNoMatch returns the error for an input that selects no file. notes say what was skipped.
func explainNoMatch(ctx context.Context, match Matcher, input string, notes []string) error {
	if all, _, err := match(ctx, input, metadata.MatchOptions{}); err == nil && len(all) > 0 {
		return metadata.NewOnlyHiddenError(input)
	}
	return metadata.WithNotes(metadata.NoMatch(input), notes)
}

func integers(d job.Definition, r job.Range) ([]Input, error) {
	if uint64(r.Last-r.First) >= maxInputs {
		return nil, errTooMany
	}
	all := make([]Input, r.Last-r.First+1)
	for i := range all {
		text := strconv.FormatInt(r.First+int64(i), 10)
		all[i] = Input{Index: i, File: metadata.File{Name: text}, Integer: true, Save: d.OutputName(text)}
	}
	return all, nil
}

// cutPieces cuts plain files as --split says, or as suits built-ins, whose results do not show it.
func cutPieces(j *Job, inputs []Input) ([]Input, error) {
	first := j.Definition.Phases[0]
	size := int64(first.Split)
	if size == 0 && j.allBuiltIn() && j.Definition.SavePattern() == "" && !slices.ContainsFunc(j.Definition.Phases, readsRecords) {
		for _, in := range inputs {
			size += in.File.Size
		}
		size = max(minPiece, size/maxPieces)
	}
	if size == 0 {
		return inputs, nil
	}
	pieces := make([]Input, 0, len(inputs))
	for _, in := range inputs {
		if in.Index = len(pieces); in.File.Size <= size || decode.Needed(in.File.Name) {
			pieces = append(pieces, in)
			continue
		}
		if int64(len(pieces))+in.File.Size/size > maxInputs {
			return nil, errTooMany
		}
		for ; in.End < in.File.Size; in.Index++ {
			in.Start, in.End = in.End, min(in.End+size, in.File.Size)
			pieces = append(pieces, in)
		}
	}
	return pieces, nil
}

// readsRecords reports whether a phase needs each input whole, for its header and its quoted newlines.
func readsRecords(p job.Phase) bool { return p.Learns() || p.Predicts() }

// allBuiltIn reports whether the first stage runs no command of the user's, and feeds a sorted
// reducer if it runs nothing at all.
func (j *Job) allBuiltIn() bool {
	phases, end := j.Definition.Phases, j.Stages()[0].End
	if end == 0 {
		return phases[0].Sorted()
	}
	return !slices.ContainsFunc(phases[:end], func(p job.Phase) bool { return !p.BuiltIn() })
}

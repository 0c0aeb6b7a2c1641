package metadata

import (
	"fmt"
	"strings"

	"github.com/urmia/urmia/job"
)

// A Selector decides which names of a listing a directory or glob selects.
type Selector struct {
	input   string
	options MatchOptions
	base    string
	start   GlobState
	hidden  map[string]bool
}

// NewSelector returns the selector for a full name, directory or glob. A glob that [CheckGlob] refuses is
// taken only as a name.
func NewSelector(input string, options MatchOptions) *Selector {
	s := &Selector{input: input, options: options, hidden: map[string]bool{}}
	if glob, isGlob := ParseGlob(input); isGlob {
		s.base = dirPrefix(glob.Base)
		s.start, _ = glob.Compile(options)
	}
	return s
}

// Select reports whether the input selects the file with this full name.
func (s *Selector) Select(name string) bool {
	if Below(name, s.input) {
		return s.selectBelow(name, len(dirPrefix(s.input)))
	}
	if !strings.HasPrefix(name, s.base) {
		return false
	}
	state, offset := s.start, len(s.base)
	for state.CanDescend() || state.SelectsDirectory() {
		if state.SelectsDirectory() && s.selectBelow(name, offset) {
			return true
		}
		segment, _, isDirectory := strings.Cut(name[offset:], "/")
		state = state.Advance(segment)
		if !isDirectory {
			return state.SelectsFile()
		}
		offset += len(segment) + 1
	}
	return false
}

// selectBelow reports whether a selected directory, whose prefix of name ends at offset, includes name.
func (s *Selector) selectBelow(name string, offset int) bool {
	for offset < len(name) {
		segment, _, _ := strings.Cut(name[offset:], "/")
		offset += len(segment) + 1
		if s.options.Skips(segment) {
			s.hidden[name[:offset-1]] = true
			return false
		}
	}
	return true
}

// HiddenCount returns how many hidden files and directories were skipped in selected directories.
func (s *Selector) HiddenCount() int { return len(s.hidden) }

// DescribeHidden returns the note, if any, for an input in whose directories hiddenCount entries were skipped.
func DescribeHidden(input string, hiddenCount int) []string {
	if hiddenCount == 0 {
		return nil
	}
	kind := "files or directories"
	if hiddenCount == 1 {
		kind = "file or directory"
	}
	return []string{fmt.Sprintf("%v: skipped %d hidden %s; --hidden includes names that start with a dot",
		job.Text(input), hiddenCount, kind)}
}

// NewOnlyHiddenError returns the error for an input that selects files only if hidden ones are included.
func NewOnlyHiddenError(input string) error {
	return job.Errorf(job.NotFound, "%v: only hidden files match; --hidden includes names that start with a dot",
		job.Text(input))
}

// WithNotes adds notes on what was skipped to the error for an input that selects nothing.
func WithNotes(err error, notes []string) error {
	if len(notes) == 0 {
		return err
	}
	return fmt.Errorf("%w\n%s", err, strings.Join(notes, "\n"))
}

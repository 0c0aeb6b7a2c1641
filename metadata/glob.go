package metadata

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/urmia/urmia/job"
)

// A Glob selects names with *, ?, [...], {a,b} and **. A directory that it matches brings all
// that is below it.
type Glob struct {
	// Base is the directory before the first wildcard.
	Base string
	// Pattern is the rest.
	Pattern string
}

// MatchOptions control how a directory or glob is expanded.
type MatchOptions struct {
	// SkipHidden excludes names that start with a dot, unless the input spells out the dot.
	SkipHidden bool
}

// Skips reports whether a directory entry with this name is excluded unless the input spells out its dot.
func (o MatchOptions) Skips(name string) bool { return o.SkipHidden && strings.HasPrefix(name, ".") }

// ParseGlob reads text as a glob. It reports false if text has no wildcard, or is malformed.
func ParseGlob(text string) (Glob, bool) {
	if !strings.ContainsAny(text, `*?[{`) || !doublestar.ValidatePattern(text) {
		return Glob{}, false
	}
	base, pattern := doublestar.SplitPattern(text)
	return Glob{base, pattern}, true
}

// NoMatch is the error for an input that selects nothing.
func NoMatch(input string) error {
	if _, isGlob := ParseGlob(input); isGlob {
		return job.Errorf(job.NotFound, "%v: nothing matches", job.Text(input))
	}
	return job.Errorf(job.NotFound, "%v: no such file or directory", job.Text(input))
}

// SelectsDirectly reports whether input selects a file itself, and not a directory above it.
func SelectsDirectly(input, name string) bool {
	return name == input || !Below(name, input) && doublestar.MatchUnvalidated(input, name)
}

// Parent returns the directory from which input selected name: what a copy of it leaves off.
func Parent(input, name string) string {
	if glob, isGlob := ParseGlob(input); isGlob && !Below(name, input) {
		return glob.Base
	}
	return path.Dir(input)
}

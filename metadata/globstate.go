package metadata

import (
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/urmia/urmia/job"
)

// A globNode is a position in a tree of path segments, which has a branch for each alternative of a glob.
type globNode struct {
	literals  map[string]*globNode
	wildcards map[string]*globNode
	recursive *globNode // after **
	// isRecursive marks a node after **, which also matches any further segment.
	isRecursive bool
	// A pattern ends here. With a trailing slash it selects only directories.
	selectsAny, selectsDirectory bool
}

func (n *globNode) addSegment(segment string) *globNode {
	if segment == "**" {
		if n.recursive == nil {
			n.recursive = &globNode{isRecursive: true}
		}
		return n.recursive
	}
	children := &n.literals
	if strings.ContainsAny(segment, `*?[\`) {
		children = &n.wildcards
	}
	if *children == nil {
		*children = map[string]*globNode{}
	}
	if (*children)[segment] == nil {
		(*children)[segment] = new(globNode)
	}
	return (*children)[segment]
}

// A GlobState is how far a glob has matched a path. It advances by one name at a time, so objects and files
// follow the same rules, and a directory is listed once however many alternatives lead to it.
type GlobState struct {
	nodes   []*globNode
	options MatchOptions
}

// Compile returns the state at the glob's Base.
func (g Glob) Compile(options MatchOptions) (GlobState, error) {
	patterns, err := expandBraces(g.Pattern)
	root := new(globNode)
	for _, pattern := range patterns {
		if g.Base == "." && strings.HasPrefix(pattern, "/") {
			return GlobState{}, job.Errorf(job.Invalid, "%v: an alternative of a glob cannot be an absolute path",
				job.Text(g.Pattern))
		}
		node := root
		for segment := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == '/' }) {
			node = node.addSegment(segment)
		}
		node.selectsDirectory = true
		node.selectsAny = node.selectsAny || !strings.HasSuffix(pattern, "/")
	}
	state := GlobState{options: options}
	state.add(root)
	return state, err
}

func (s *GlobState) add(node *globNode) {
	for ; node != nil; node = node.recursive {
		if node.isRecursive && slices.Contains(s.nodes, node) { // only such a node is reached twice
			return
		}
		s.nodes = append(s.nodes, node)
	}
}

// Advance returns the state after the directory entry with this name.
func (s GlobState) Advance(name string) GlobState { return s.advance(name, true) }

// AdvanceThroughLink is Advance for a symbolic link to a directory, which ** does not match.
func (s GlobState) AdvanceThroughLink(name string) GlobState { return s.advance(name, false) }

func (s GlobState) advance(name string, allowsRecursion bool) GlobState {
	next := GlobState{options: s.options}
	needsDot := s.options.Skips(name) || name == "." || name == ".."
	for _, node := range s.nodes {
		if node.isRecursive && allowsRecursion && !needsDot {
			next.add(node)
		}
		next.add(node.literals[name])
		for pattern, child := range node.wildcards {
			hasDot := strings.HasPrefix(pattern, ".") || strings.HasPrefix(pattern, `\.`)
			if (hasDot || !needsDot) && doublestar.MatchUnvalidated(pattern, name) {
				next.add(child)
			}
		}
	}
	return next
}

// SelectsDirectory reports whether the glob selects the path if that is a directory.
func (s GlobState) SelectsDirectory() bool {
	return slices.ContainsFunc(s.nodes, func(n *globNode) bool { return n.selectsDirectory })
}

// SelectsFile reports whether the glob selects the path if that is not a directory.
func (s GlobState) SelectsFile() bool {
	return slices.ContainsFunc(s.nodes, func(n *globNode) bool { return n.selectsAny })
}

// HasWildcards reports whether the glob can match other entries below the path than those of ListLiterals.
func (s GlobState) HasWildcards() bool {
	return slices.ContainsFunc(s.nodes, func(n *globNode) bool { return n.isRecursive || len(n.wildcards) > 0 })
}

// CanDescend reports whether the glob can match anything below the path.
func (s GlobState) CanDescend() bool {
	return s.HasWildcards() || slices.ContainsFunc(s.nodes, func(n *globNode) bool { return len(n.literals) > 0 })
}

// ListLiterals returns the entries below the path that the glob names exactly.
func (s GlobState) ListLiterals() (names []string) {
	for _, node := range s.nodes {
		names = slices.AppendSeq(names, maps.Keys(node.literals))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

package metadata

import (
	"github.com/urmia/urmia/job"
)

// maxAlternatives bounds the patterns that a glob's {a,b} groups expand to. Each group multiplies them.
const maxAlternatives = 10_000

// CheckGlob refuses a glob whose {a,b} groups expand to too many patterns. It accepts any other text.
func CheckGlob(text string) error {
	if _, isGlob := ParseGlob(text); !isGlob {
		return nil
	}
	_, err := expandBraces(text)
	return err
}

// expandBraces returns the patterns without {a,b} groups that a well-formed pattern stands for.
func expandBraces(pattern string) ([]string, error) {
	expanded, _ := expandSequence(pattern, false)
	if expanded == nil {
		return nil, job.Errorf(job.Invalid, "%v: the {a,b} groups of the glob expand to more than %d patterns",
			job.Text(pattern), maxAlternatives)
	}
	return expanded, nil
}

// expandSequence expands text up to its end or, inside a group, up to the next comma or closing brace, which
// then starts rest. It returns nil if there are more than maxAlternatives patterns.
func expandSequence(text string, isInGroup bool) (patterns []string, rest string) {
	patterns = []string{""}
	for text != "" {
		var suffixes []string
		switch size := measureBraceless(text, isInGroup); {
		case size > 0:
			suffixes, text = []string{text[:size]}, text[size:]
		case text[0] == '{':
			suffixes, text = expandGroup(text)
		default:
			return patterns, text
		}
		if suffixes == nil || len(patterns)*len(suffixes) > maxAlternatives {
			return nil, ""
		}
		product := make([]string, 0, len(patterns)*len(suffixes))
		for _, prefix := range patterns {
			for _, suffix := range suffixes {
				product = append(product, prefix+suffix)
			}
		}
		patterns = product
	}
	return patterns, ""
}

// expandGroup expands the group that text starts with, like expandSequence.
func expandGroup(text string) (patterns []string, rest string) {
	for text != "" && text[0] != '}' {
		var alternative []string
		alternative, text = expandSequence(text[1:], true)
		patterns = append(patterns, alternative...)
		if alternative == nil || len(patterns) > maxAlternatives {
			return nil, ""
		}
	}
	return patterns, text[min(1, len(text)):]
}

// measureBraceless returns the number of bytes before the first one that opens, divides or closes a group.
func measureBraceless(text string, isInGroup bool) int {
	isInClass := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			isInClass = c == '['
		case isInClass:
		case c == '{', isInGroup && (c == ',' || c == '}'):
			return i
		}
	}
	return len(text)
}

package job

import (
	"path"
	"regexp"
	"strings"
)

// SavePattern returns the pattern of a job that saves one output for each input, or else nothing.
func (d Definition) SavePattern() Text {
	switch save := string(d.Save); {
	case strings.HasSuffix(save, "/"):
		return d.Save + "{}"
	case strings.Contains(save, "{}") || strings.Contains(save, "{.}"):
		return d.Save
	}
	return ""
}

// SaveAs returns the one name of the job's result, or nothing if it has none or a pattern.
func (d Definition) SaveAs() Text {
	if d.SavePattern() != "" {
		return ""
	}
	return d.Save
}

// OutputName fills in the save pattern: {} is an input's path, and {.} is that without its extension.
func (d Definition) OutputName(input string) string {
	pattern := d.SavePattern()
	if pattern == "" {
		return ""
	}
	stem := input
	if extension := path.Ext(input); extension != path.Base(input) {
		stem = strings.TrimSuffix(input, extension)
	}
	return strings.NewReplacer("{}", input, "{.}", stem).Replace(string(pattern))
}

// foreignPattern finds what other programs take for the input's name, and would be a literal name here.
var foreignPattern = regexp.MustCompile(`\{(//?|/\.|#)\}|(^|/)(\*|\{[a-z]+\})[^/]*$`)

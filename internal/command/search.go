package command

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// textSearchers drop matching lines of a file that they take for binary, unless they are given -a.
var textSearchers = strings.Fields(`grep egrep fgrep rgrep zgrep zegrep zfgrep bzgrep bzegrep bzfgrep xzgrep xzegrep
	xzfgrep lzgrep zstdgrep pcregrep pcre2grep ugrep ggrep rg`)

// searchers exit with status 1 if there is no match.
var searchers = append(strings.Fields("zipgrep ag ack"), textSearchers...)

// ambiguousSearchers also exit with status 1 if they cannot read a file (see bash/search.bash).
var ambiguousSearchers = strings.Fields("bzgrep bzegrep bzfgrep zstdgrep")

// A wrapper is a program that runs the command in its arguments, and exits with that command's status.
type wrapper struct {
	valueOptions string // the options whose value is the next argument
	operandCount int    // the operands before the command
}

var wrappers = map[string]wrapper{
	"builtin": {},
	"command": {},
	"env":     {valueOptions: "-u --unset -C --chdir"},
	"exec":    {},
	"ionice":  {valueOptions: "-c --class -n --classdata"},
	"nice":    {valueOptions: "-n --adjustment"},
	"nohup":   {},
	"stdbuf":  {valueOptions: "-i --input -o --output -e --error"},
	"time":    {valueOptions: "-f --format -o --output"},
	"timeout": {valueOptions: "-s --signal -k --kill-after", operandCount: 1},
}

// skipWrappers returns the index of the argument that names the program which args finally run.
func skipWrappers(args []string) int {
	wrapper, isWrapper := wrappers[path.Base(args[0])]
	if !isWrapper {
		return 0
	}
	index := 1
	for index < len(args) && (strings.HasPrefix(args[index], "-") || strings.Contains(args[index], "=")) {
		if args[0] == "command" && strings.ContainsAny(args[index], "vV") { // it only describes the command
			return 0
		}
		if slices.Contains(strings.Fields(wrapper.valueOptions), args[index]) {
			index++
		}
		index++
	}
	index += wrapper.operandCount
	if index >= len(args) {
		return 0
	}
	return index + skipWrappers(args[index:])
}

// isSearch reports whether args run one of the searchers.
func isSearch(args []string) bool {
	return slices.Contains(searchers, path.Base(args[skipWrappers(args)]))
}

// addTextOption returns args with -a inserted if they run one of the textSearchers. The user's
// options follow it, so -I and --binary-files override it.
func addTextOption(args []string) []string {
	index := skipWrappers(args)
	if !slices.Contains(textSearchers, path.Base(args[index])) {
		return args
	}
	return slices.Insert(slices.Clone(args), index+1, "-a")
}

// IsBinaryMatchNotice reports whether a line of standard error is GNU grep's notice that it dropped
// matching lines. A grep that another program starts does not get -a. Only the line's first bytes
// (head) and its last read (tail) are given, and either may be the whole line.
func IsBinaryMatchNotice(head, tail []byte) bool {
	suffix := []byte(": binary file matches\n")
	return (bytes.HasSuffix(head, suffix) || bytes.HasSuffix(tail, suffix)) && bytes.Contains(head, []byte("grep: "))
}

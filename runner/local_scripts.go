package runner

import (
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

var scriptExtensions = strings.Fields(".awk .bash .jl .jq .js .lua .php .pl .py .r .rb .sed .sh .sql")

// programFileReaders take the file of their program, or their patterns, after -f.
var programFileReaders = strings.Fields("awk gawk mawk sed jq grep")

// findScripts returns the local files that the phases' commands name as code: a program that is given by its
// path, and an argument with a script's extension. Other arguments may be files that the command writes.
func findScripts(phases []job.Phase) (scripts []metadata.File) {
	for _, phase := range phases {
		for _, command := range []string{phase.Command(), string(phase.Init), string(phase.Combine)} {
			for _, name := range findScriptNames(command) {
				if file, exists, _ := inplace.FindLocal(name); exists {
					scripts = append(scripts, file)
				}
			}
		}
	}
	return scripts
}

func findScriptNames(command string) (names []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	config := &expand.Config{Env: expand.ListEnviron(os.Environ()...)}
	for node := range syntax.Preorder(file) {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall {
			continue
		}
		for i, word := range call.Args {
			if hasProcessSubstitution(word) {
				continue
			}
			name, err := expand.Literal(config, word)
			if err != nil {
				continue // it has a command substitution
			}
			isProgramPath := i == 0 && strings.Contains(name, "/")
			isProgramFile := i > 0 && call.Args[i-1].Lit() == "-f" && slices.Contains(programFileReaders, call.Args[0].Lit())
			if isProgramPath || isProgramFile || slices.Contains(scriptExtensions, strings.ToLower(path.Ext(name))) {
				names = append(names, name)
			}
		}
	}
	return names
}

// listExportedFunctions returns the environment's variables that define bash functions, sorted.
func listExportedFunctions() []string {
	isOther := func(variable string) bool { return !strings.HasPrefix(strings.TrimPrefix(variable, "__"), "BASH_FUNC") }
	return slices.Sorted(slices.Values(slices.DeleteFunc(os.Environ(), isOther)))
}

// hasProcessSubstitution finds what package expand cannot handle without running a command.
func hasProcessSubstitution(word *syntax.Word) bool {
	for node := range syntax.Preorder(word) {
		if _, isFound := node.(*syntax.ProcSubst); isFound {
			return true
		}
	}
	return false
}

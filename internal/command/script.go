package command

import (
	"embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The descriptors that a script gets from its launcher. Scripts use 0 to 9 themselves.
const (
	// ReportDescriptor takes the exit status of each failure, as a decimal line.
	ReportDescriptor = 18
	// WaitDescriptor is a pipe that nothing writes to. The task ends once all processes have closed it.
	WaitDescriptor = 19
)

// maxArgumentBytes is below Linux's limit for one argument, which is 128 KiB.
const maxArgumentBytes = 100 << 10

//go:embed bash
var bashFiles embed.FS

var getCommentPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\t*(#.*\n)?`) })

// readBashFile returns the code of bash/NAME.bash. Bash parses it for each task, so it is minimized.
func readBashFile(name string) string {
	code, _ := bashFiles.ReadFile("bash/" + name + ".bash") // embedded
	return getCommentPattern().ReplaceAllString(string(code), "")
}

// compileScript returns the command that runs text in bash.
func compileScript(text string, env Environment) Command {
	sources := summary{isDynamic: env.getVariable("BASH_ENV") != ""}
	script := sources.rewrite(text)
	reachableCode, definitions := text, ""
	for _, definition := range env.findReachableFunctions(text) {
		definitions += sources.rewrite(definition) + "\n"
		reachableCode += "\n" + definition
	}
	for _, name := range env.Attachments {
		if slices.Contains(shellBuiltins, name) {
			definitions += fmt.Sprintf("%s() { env %[1]s \"$@\"; }\n", name)
		}
	}
	if sources.hasUnknownNames && len(env.listFunctions()) > 0 {
		sources.isDynamic = true // the name may be that of a function which was not rewritten
	}
	library := readBashFile("errors")
	for i, stageText := range sources.stageTexts {
		library += fmt.Sprintf("__urmia_stages[%d]=%s\n", i, quoteString(stageText))
	}
	needsWait := sources.hasOutputSubstitution || sources.isDynamic && env.loadsOutputSubstitution(reachableCode)
	args := buildBashArgs(definitions+sources.buildPrelude(definitions+script), library, script)
	return Command{Stages: [][]string{args}, IsScript: true, NeedsWait: needsWait}
}

// buildPrelude returns the prelude, with only the functions that the rewritten code can call.
func (s *summary) buildPrelude(rewritten string) string {
	wrapsSearchers := s.isDynamic || s.hasUnknownNames
	prelude := fmt.Sprintf("__urmia_report_fd=%d __urmia_no_match= __urmia_dynamic=\n", ReportDescriptor)
	if s.isDynamic {
		prelude += "__urmia_dynamic=1\n"
	}
	if wrapsSearchers || strings.Contains(rewritten, searchPrefix) {
		prelude += fmt.Sprintf("__urmia_no_match=%d __urmia_searchers=' %s ' __urmia_text_searchers=' %s '\n",
			statusScriptNoMatch, strings.Join(searchers, " "), strings.Join(textSearchers, " "))
		prelude += readBashFile("search")
	}
	if wrapsSearchers || strings.Contains(rewritten, "__urmia_watch") {
		prelude += readBashFile("substitution")
	}
	if wrapsSearchers {
		prelude += readBashFile("dynamic")
	}
	if len(s.stageTexts) > 0 {
		prelude += readBashFile("pipeline")
	}
	if strings.Contains(rewritten, "__urmia_prepare_replay") {
		prelude += readBashFile("replay")
	}
	if wrapsSearchers || strings.Contains(rewritten, "bz") || strings.Contains(rewritten, "zstdgrep") {
		prelude += readBashFile("archives")
	}
	if strings.Contains(rewritten, trapPrefix) {
		prelude += readBashFile("trap")
	}
	return prelude + readBashFile("prelude")
}

// buildBashArgs returns the arguments of a bash that evaluates prelude and then script. The texts are
// split into positional parameters. The code of -c is one line, so that line numbers are the script's.
func buildBashArgs(prelude, library, script string) []string {
	var parameters []string
	addParameters := func(text string) (expansion string) {
		for chunk := range slices.Chunk([]byte(text), maxArgumentBytes) {
			parameters = append(parameters, string(chunk))
			expansion += fmt.Sprintf("${%d}", len(parameters))
		}
		return expansion
	}
	code := `eval "` + addParameters(prelude) + `"; __urmia_library=` + addParameters(library) +
		` __urmia_script=` + addParameters(script) + `; set --; eval "$__urmia_script"; __urmia_exit $?`
	return append([]string{"bash", "-c", code, "bash"}, parameters...)
}

// quoteString quotes text without a backslash, which would change meaning inside backquotes.
func quoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'" }

func (e Environment) getVariable(name string) string {
	for _, variable := range slices.Backward(e.Variables) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// listFunctions returns the definition of each exported function by name. The variable's name is
// BASH_FUNC_name%% in GNU's bash, BASH_FUNC_name() in Red Hat's and __BASH_FUNC<name>() in Apple's.
func (e Environment) listFunctions() map[string]string {
	functions := map[string]string{}
	for _, variable := range e.Variables {
		key, value, _ := strings.Cut(variable, "=")
		name, found := strings.CutPrefix(strings.TrimPrefix(key, "__"), "BASH_FUNC")
		if found && len(name) > 1 && strings.HasPrefix(value, "() {") {
			name = strings.TrimRight(name[1:], ">()%")
			functions[name] = name + " " + value
		}
	}
	return functions
}

// findReachableFunctions returns the definitions of the exported functions that text mentions,
// directly or through other functions.
func (e Environment) findReachableFunctions(text string) []string {
	functions := e.listFunctions()
	sources := []string{text}
	for i := 0; i < len(sources); i++ {
		for _, name := range slices.Sorted(maps.Keys(functions)) {
			if strings.Contains(sources[i], name) {
				sources = append(sources, functions[name])
				delete(functions, name)
			}
		}
	}
	return sources[1:]
}

// loadsOutputSubstitution reports whether ">(" occurs in code, in a variable that code
// expands, in BASH_ENV, or in a file that code sources by a constant name.
func (e Environment) loadsOutputSubstitution(code string) bool {
	if strings.Contains(code, ">(") {
		return true
	}
	for _, match := range regexp.MustCompile(`\$\{?(\w+)`).FindAllStringSubmatch(code, -1) {
		if strings.Contains(e.getVariable(match[1]), ">(") {
			return true
		}
	}
	names := []string{e.getVariable("BASH_ENV")}
	pattern := regexp.MustCompile(`(?:\bsource|\B\.)\s+["']?([^\s;&|)"']+)`)
	for _, match := range pattern.FindAllStringSubmatch(code, -1) {
		names = append(names, match[1])
	}
	return slices.ContainsFunc(names, func(name string) bool {
		if !filepath.IsAbs(name) {
			name = filepath.Join(e.Directory, name)
		}
		const maxScriptBytes = 1 << 20
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxScriptBytes {
			return false
		}
		content, _ := os.ReadFile(name) // bash reports a file that it cannot read
		return strings.Contains(string(content), ">(")
	})
}

package command

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The rewriter inserts these texts. The files in bash/ define the functions. Each text has no effect
// in a shell without the prelude, because a script can export its functions to other shells.
const (
	searchPrefix       = `${__urmia+"__urmia_search"} `
	trapPrefix         = `${__urmia+"__urmia_trap"} `
	describePrefix     = `${__urmia_describer+"__urmia_describe"} `
	substitutionPrefix = ` ${__urmia+"%s"} ${__urmia+"%d"}; ${__urmia+"__urmia_restore_status"} && :; `
	// The redirection only assigns the variables, which a command cannot do without changing "$?".
	pipelineSuffix = `; } 2>&$((__urmia_first_stage=%d,__urmia_stage_level=BASH_SUBSHELL,2))`
	pipelineHook   = `; "${__urmia_pipeline_hook-eval}" "(exit $?)"`
	// replayHook replaces pipelineHook if the script reads PIPESTATUS. A pipeline that sets it again follows.
	replayHook = `; __urmia_statuses=("${PIPESTATUS[@]}"); ${__urmia+"__urmia_prepare_replay"}; `
)

// lastStatus is "$?" with 1 for a search without a match.
var lastStatus = fmt.Sprintf("$(($?==%d?1:$?))", statusScriptNoMatch)

// A rewriter inserts calls to the prelude into bash code. Bash decides at run time where errexit applies.
type rewriter struct {
	*summary
	source string
	edits  []edit
	// lastHookIndex is the index of the most recent pipeline's hook in edits, and lastStageCount is its length.
	lastHookIndex, lastStageCount int
	// unwrappedEnd is the offset before which pipelines stay unchanged.
	unwrappedEnd uint
	// andOperandEnd is the end of the current left operand of "&&", and handledEnd is that of the
	// current code whose failure the script handles. "&&" suppresses errexit but handles nothing.
	andOperandEnd, handledEnd uint
}

// A summary describes all the sources that make up one script.
type summary struct {
	stageTexts []string
	isDynamic  bool // code that was not rewritten can run
	// hasUnknownNames is set if a command's name comes from an expansion.
	hasUnknownNames       bool
	hasOutputSubstitution bool
}

// An edit replaces the source's bytes from start to end with text.
type edit struct {
	start, end uint
	text       string
}

// rewrite returns source with the prelude's calls inserted.
func (s *summary) rewrite(source string) string {
	file, err := parseBash(source)
	if err != nil {
		s.isDynamic = true
		return source
	}
	r := rewriter{summary: s, source: source}
	syntax.Walk(file, r.visitNode)
	slices.SortStableFunc(r.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var result strings.Builder
	var copied uint
	for _, e := range r.edits {
		result.WriteString(source[copied:e.start] + e.text)
		copied = e.end
	}
	return result.String() + source[copied:]
}

func (r *rewriter) insertText(offset uint, text string) {
	r.edits = append(r.edits, edit{start: offset, end: offset, text: text})
}

// trackContext records the extent of a condition or an operand that starts at node.
func (r *rewriter) trackContext(node syntax.Node) {
	var handled syntax.Node
	switch node := node.(type) {
	case *syntax.IfClause:
		if len(node.Cond) > 0 {
			handled = node.Cond[len(node.Cond)-1]
		}
	case *syntax.WhileClause:
		handled = node.Cond[len(node.Cond)-1]
	case *syntax.TestClause:
		handled = node
	case *syntax.Stmt:
		if node.Negated {
			handled = node
		}
	case *syntax.CallExpr:
		if len(node.Args) == 0 || node.Args[0].Lit() == "[" || node.Args[0].Lit() == "test" {
			handled = node
		}
	case *syntax.BinaryCmd:
		if node.Op == syntax.OrStmt {
			handled = node.X
		} else {
			r.andOperandEnd = max(r.andOperandEnd, node.X.End().Offset())
		}
	}
	if handled != nil {
		r.handledEnd = max(r.handledEnd, handled.End().Offset())
	}
}

func (r *rewriter) visitNode(node syntax.Node) bool {
	r.trackContext(node)
	switch node := node.(type) {
	case *syntax.Stmt:
		r.visitStatement(node)
		return false
	case *syntax.CallExpr:
		return r.visitCall(node)
	case *syntax.ParamExp:
		r.visitParameter(node)
	case *syntax.CmdSubst:
		if node.Backquotes && strings.Contains(r.source[node.Pos().Offset():node.End().Offset()], `\`) {
			r.isDynamic = true // bash removes backslashes before it parses the body, so offsets differ
			return false
		}
		r.protectHeredocs(node)
		offset := node.Pos().Offset()
		r.watchSubstitution(node.Stmts, r.handledEnd <= offset && offset < r.andOperandEnd, "")
	case *syntax.FuncDecl:
		if strings.Contains(r.source, "export -f") || strings.Contains(r.source, "declare -f") {
			r.protectHeredocs(node)
		}
	case *syntax.ProcSubst:
		r.protectHeredocs(node)
		if node.Op == syntax.CmdOut {
			r.hasOutputSubstitution = true
			r.watchSubstitution(node.Stmts, true, "")
		} else {
			r.watchSubstitution(node.Stmts, true, fmt.Sprintf("exec %d>&-; ", WaitDescriptor))
		}
	}
	return true
}

// protectHeredocs leaves the pipelines in node unchanged if node has a here-document. Bash 5.2 prints
// substitutions and exported functions to parse them again, and omits a ";" after a here-document.
func (r *rewriter) protectHeredocs(node syntax.Node) {
	syntax.Walk(node, func(inner syntax.Node) bool {
		redirect, isRedirect := inner.(*syntax.Redirect)
		if isRedirect && (redirect.Op == syntax.Hdoc || redirect.Op == syntax.DashHdoc) {
			r.unwrappedEnd = max(r.unwrappedEnd, node.End().Offset())
		}
		return true
	})
}

// watchSubstitution makes a substitution report its failure where errexit applies, or everywhere if
// isAlwaysWatched. It also inserts prefix before the body.
func (r *rewriter) watchSubstitution(body []*syntax.Stmt, isAlwaysWatched bool, prefix string) {
	if len(body) == 0 {
		return
	}
	if len(body) == 1 && body[0].Cmd == nil && body[0].Redirs[0].Op == syntax.RdrIn {
		prefix += "cat " // bash expands $(<file) to the file's content only if the body has nothing else
	}
	function := "__urmia_watch"
	if isAlwaysWatched {
		function = "__urmia_watch_always"
	}
	r.insertText(body[0].Pos().Offset(), fmt.Sprintf(substitutionPrefix, function, len(r.stageTexts))+prefix)
	last := body[len(body)-1]
	start, end := findExtent(last)
	r.stageTexts = append(r.stageTexts, abbreviateText(r.source[start:end]))
	syntax.Walk(last, r.markFalseTest)
	if call, ok := last.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 1 {
		// A final exec would replace the shell that reports the failure.
		if args := unquoteArgs(call); args[0] == "exec" && !strings.HasPrefix(args[1], "-") && !isSearch(args) {
			r.edits = append(r.edits, edit{start: call.Args[0].Pos().Offset(), end: call.Args[0].End().Offset(), text: "env"})
		}
	}
}

// markFalseTest makes a test left of "&&" record that it was false, which is no failure of a substitution.
func (r *rewriter) markFalseTest(node syntax.Node) bool {
	list, isList := node.(*syntax.BinaryCmd)
	if !isList || list.Op != syntax.AndStmt {
		_, isWord := node.(*syntax.Word)
		return !isWord
	}
	operand := list.X
	if inner, ok := operand.Cmd.(*syntax.BinaryCmd); ok && inner.Op != syntax.Pipe && inner.Op != syntax.PipeAll {
		operand = inner.Y
	}
	isTest := false
	switch cmd := operand.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd:
		isTest = true
	case *syntax.CallExpr:
		isTest = len(cmd.Args) > 0 && (cmd.Args[0].Lit() == "[" || cmd.Args[0].Lit() == "test")
	}
	if isTest {
		_, end := findExtent(operand)
		r.insertText(operand.Pos().Offset(), "{ ")
		r.insertText(end, " && __urmia_is_false= || ! __urmia_is_false=1; }")
	}
	return true
}

func (r *rewriter) visitStatement(stmt *syntax.Stmt) {
	stages := splitPipeline(stmt)
	start, end := findExtent(stmt)
	switch {
	case stmt.Background && start >= r.unwrappedEnd && slices.ContainsFunc(stages[1:], r.canSearch):
		r.insertText(start, fmt.Sprintf("{ exec %d>&-; ", WaitDescriptor))
		if strings.Contains(r.source[start:end], ">(") {
			r.edits[len(r.edits)-1].text = "{ " // the task waits for the substitution
		}
		r.wrapPipeline(stages, start, end)
		r.insertText(end, "; }")
		return
	case stmt.Background:
		r.visitBackground(stages)
		return
	case len(stages) > 1 && start >= r.unwrappedEnd:
		r.wrapPipeline(stages, start, end)
	default:
		r.isDynamic = r.isDynamic || len(stages) > 1
		for _, stage := range stages {
			r.visitStage(stage)
		}
	}
	if stmt.Negated || stages[0].Negated {
		r.insertText(end, " && :") // "!" alone suppresses errexit only if errexit is on when it starts
	}
}

// canSearch reports whether stage can return statusScriptNoMatch, which hides an earlier stage's failure.
func (r *rewriter) canSearch(stage *syntax.Stmt) bool {
	call, isCall := stage.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 {
		return true
	}
	args := unquoteArgs(call)
	return isSearch(args) || args[0] == "" || strings.Contains(r.source, args[0]+"()") ||
		strings.Contains(r.source, args[0]+" ()") || strings.Contains(r.source, "function "+args[0])
}

func (r *rewriter) wrapPipeline(stages []*syntax.Stmt, start, end uint) {
	r.insertText(start, "{ ")
	var texts []string
	for _, stage := range stages {
		r.visitStage(stage)
		stageStart, stageEnd := findExtent(stage)
		text := abbreviateText(r.source[stageStart:stageEnd])
		if call, ok := stage.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 && isSearch(unquoteArgs(call)) {
			text = searchPrefix + text
		}
		texts = append(texts, text)
	}
	r.lastHookIndex, r.lastStageCount = len(r.edits), len(stages)
	r.insertText(end, pipelineHook)
	r.insertText(end, fmt.Sprintf(pipelineSuffix, len(r.stageTexts)))
	r.stageTexts = append(r.stageTexts, texts...)
}

// unquoteArgs returns a call's arguments, with "" for each that is not constant.
func unquoteArgs(call *syntax.CallExpr) []string {
	args := make([]string, len(call.Args))
	for i, word := range call.Args {
		args[i], _ = unquoteWord(word)
	}
	return args
}

func (r *rewriter) visitStage(stage *syntax.Stmt) {
	if stage.Cmd != nil {
		syntax.Walk(stage.Cmd, r.visitNode)
	}
	for _, redirect := range stage.Redirs {
		syntax.Walk(redirect, r.visitNode)
	}
}

// visitBackground closes WaitDescriptor in each stage, so that the task does not wait for them. It
// puts no group around a pipeline or a simple command, which would change "$!".
func (r *rewriter) visitBackground(stages []*syntax.Stmt) {
	closing := fmt.Sprintf(" %d>&-", WaitDescriptor)
	for _, stage := range stages {
		start, end := findExtent(stage)
		if _, isList := stage.Cmd.(*syntax.BinaryCmd); isList {
			r.insertText(stage.Pos().Offset(), "{ exec"+closing+"; ")
			r.visitStage(stage)
			r.insertText(end, "; }")
			continue
		}
		r.visitStage(stage)
		if !strings.Contains(r.source[start:end], ">(") {
			r.insertText(end, closing)
		}
	}
}

func (r *rewriter) visitCall(call *syntax.CallExpr) bool {
	if len(call.Args) == 0 {
		return true
	}
	args := unquoteArgs(call)
	start, end := call.Args[0].Pos().Offset(), call.End().Offset()
	switch name := args[skipWrappers(args)]; {
	case args[0] == "eval" && len(args) > 1 && !slices.Contains(args, "") &&
		!strings.Contains(strings.Join(args, ""), carriageReturnPlaceholder):
		r.rewriteEval(call, strings.Join(args[1:], " "))
		return false
	case name == "eval" || name == "source" || name == ".":
		r.isDynamic = true
	case name == "":
		r.hasUnknownNames = true
	case isSearch(args):
		r.insertText(start, searchPrefix)
	case args[0] == "command" && len(args) > 1 && strings.EqualFold(args[1], "-v"):
		r.insertText(start, describePrefix)
	case name == "trap" && slices.Contains(args, "ERR"):
		r.insertText(start, trapPrefix)
	case name == "exit" && len(args) == 1:
		r.insertText(end, " "+lastStatus)
	case r.source[start:end] == "return $?":
		return false // a search without a match stays one for the caller
	}
	return true
}

// rewriteEval replaces the constant arguments of an eval, which are joined in code.
func (r *rewriter) rewriteEval(call *syntax.CallExpr, code string) {
	for _, assignment := range call.Assigns {
		syntax.Walk(assignment, r.visitNode)
	}
	rewritten := quoteString(r.rewrite(code))
	for _, word := range call.Args[1:] {
		r.edits = append(r.edits, edit{start: word.Pos().Offset(), end: word.End().Offset(), text: rewritten})
		rewritten = ""
	}
}

// visitParameter hides statusScriptNoMatch from "$?" and PIPESTATUS.
func (r *rewriter) visitParameter(param *syntax.ParamExp) {
	start, end := param.Pos().Offset(), param.End().Offset()
	text := r.source[start:end]
	if text == "$?" || text == "${?}" {
		r.edits = append(r.edits, edit{start: start, end: end, text: lastStatus})
	}
	if param.Param == nil || param.Param.Value != "PIPESTATUS" {
		return
	}
	if r.lastStageCount > 0 { // pipelineHook would overwrite PIPESTATUS
		exits := make([]string, r.lastStageCount)
		for i := range exits {
			exits[i] = fmt.Sprintf(`(exit "${__urmia_statuses[%d]}")`, i)
		}
		r.edits[r.lastHookIndex].text = replayHook + strings.Join(exits, " | ")
	}
	if text == "$PIPESTATUS" || text == "${PIPESTATUS}" {
		r.edits = append(r.edits, edit{start: start, end: end, text: fmt.Sprintf("${PIPESTATUS/%d/1}", statusScriptNoMatch)})
	}
	if strings.HasPrefix(text, "${PIPESTATUS[") && strings.HasSuffix(text, "]}") {
		r.insertText(end-1, fmt.Sprintf("/%d/1", statusScriptNoMatch))
	}
}

// findExtent returns the offsets of a statement's command and redirections. The range excludes a
// here-document's body, which follows the line regardless of what is inserted into the line.
func findExtent(stmt *syntax.Stmt) (start, end uint) {
	start = math.MaxUint
	if binary, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
		start, _ = findExtent(binary.X)
		_, end = findExtent(binary.Y)
	} else if stmt.Cmd != nil {
		start, end = stmt.Cmd.Pos().Offset(), stmt.Cmd.End().Offset()
	}
	for _, redirect := range stmt.Redirs {
		start, end = min(start, redirect.Pos().Offset()), max(end, redirect.Word.End().Offset())
	}
	return start, end
}

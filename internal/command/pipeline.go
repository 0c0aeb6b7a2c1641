package command

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// shellBuiltins are bash's builtins, except true and false, whose programs behave the same.
var shellBuiltins = strings.Fields(`. : [ alias bg bind break builtin caller cd command compgen complete compopt
	continue declare dirs disown echo enable eval exec exit export fc fg getopts hash help history jobs kill let local
	logout mapfile popd printf pushd pwd read readarray readonly return set shift shopt source suspend test times trap
	type typeset ulimit umask unalias unset wait`)

// needsShell reports whether bash could resolve args[0] to anything other than a program, or
// only the prelude can classify its status.
func (e Environment) needsShell(args []string) bool {
	_, isFunction := e.listFunctions()[args[0]]
	if slices.Contains(ambiguousSearchers, path.Base(args[skipWrappers(args)])) {
		return true
	}
	return isFunction || slices.Contains(shellBuiltins, args[0]) || e.getVariable("BASH_ENV") != ""
}

// splitPipeline returns a pipeline's stages. Any other statement is a pipeline of one stage.
func splitPipeline(stmt *syntax.Stmt) []*syntax.Stmt {
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
		return append(splitPipeline(pipe.X), splitPipeline(pipe.Y)...)
	}
	return []*syntax.Stmt{stmt}
}

// parsePlainPipeline returns each stage's arguments if text is one pipeline of constant words.
func parsePlainPipeline(text string) (stages [][]string, isPlain bool) {
	file, err := parseBash(text)
	if err != nil || len(file.Stmts) != 1 || strings.Contains(text, carriageReturnPlaceholder) {
		return nil, false
	}
	isPlain = true
	syntax.Walk(file.Stmts[0], func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil:
		case *syntax.Stmt:
			isPlain = isPlain && !node.Negated && !node.Background
		case *syntax.BinaryCmd:
			isPlain = isPlain && node.Op == syntax.Pipe
		case *syntax.CallExpr:
			stages = append(stages, nil)
		case *syntax.Word:
			arg, isConstant := unquoteWord(node)
			isPlain = isPlain && isConstant
			if isPlain {
				last := len(stages) - 1
				stages[last] = append(stages[last], strings.ReplaceAll(arg, carriageReturnPlaceholder, "\r"))
			}
			return false
		default:
			isPlain = false
		}
		return isPlain
	})
	if !isPlain {
		return nil, false
	}
	return stages, true
}

// unquoteWord returns the value of a word that has no expansions or escapes, and otherwise "" and false.
func unquoteWord(word *syntax.Word) (value string, isConstant bool) {
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if word.Lit() != "[" && strings.ContainsAny(part.Value, `*?[{~\`) {
				return "", false
			}
			value += part.Value
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false
			}
			value += part.Value
		case *syntax.DblQuoted:
			for _, quotedPart := range part.Parts {
				literal, isLiteral := quotedPart.(*syntax.Lit)
				if !isLiteral || part.Dollar || strings.Contains(literal.Value, `\`) {
					return "", false
				}
				value += literal.Value
			}
		default:
			return "", false
		}
	}
	return value, true
}

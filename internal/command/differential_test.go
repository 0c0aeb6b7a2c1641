package command_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/command"
)

var scriptCount = flag.Uint64("scripts", 200, "the number of scripts that the differential test generates")

// An outcome is the class of a fragment's exit status.
type outcome int

const (
	success outcome = iota
	noMatch
	failure
)

// A fragment is generated code in two forms. The reference form has the documented exceptions
// written out, so that plain "bash -e -o pipefail" must give the same output and success.
type fragment struct {
	subject, reference string
	outcome            outcome
}

// A scope describes the position of a fragment.
type scope struct {
	depth       int
	isTested    bool // errexit does not apply
	isLeftOfAnd bool // a failed substitution in an argument would count, although errexit does not apply
	isSourced   bool // the code is read from a file at run time
}

func (s scope) withTest() scope {
	s.isTested = true
	return s
}

// A generator makes scripts from commands whose statuses it knows. It uses no part of package command.
type generator struct {
	random    *rand.Rand
	shell     *testShell
	nameCount int
	variables []string // the environment, with exported functions
}

func (g *generator) choose(options ...string) string { return options[g.random.IntN(len(options))] }

func (g *generator) newName() string {
	g.nameCount++
	return fmt.Sprintf("n%dx", g.nameCount)
}

// compose fills format with both forms of parts.
func compose(result outcome, format string, parts ...fragment) fragment {
	var subjects, references []any
	for _, part := range parts {
		subjects = append(subjects, part.subject)
		references = append(references, part.reference)
	}
	return fragment{fmt.Sprintf(format, subjects...), fmt.Sprintf(format, references...), result}
}

func (g *generator) generateSimple(s scope) fragment {
	switch roll := g.random.IntN(10); {
	case roll < 1:
		text := g.choose("false", "cat missing", "sh -c 'exit 3'", "grep a <missing", "grep a in >nodir/out",
			"grep a missing", "test a = b")
		return fragment{text, text, failure}
	case roll < 4:
		text := g.choose("grep z in", "grep z <in", "LC_ALL=C grep -q z in", "grep z <<<a")
		if !s.isSourced && g.random.IntN(3) == 0 {
			text = g.choose("timeout -s KILL 60 grep z in", "env -u X grep z in", "command grep z in")
		}
		return fragment{text, fmt.Sprint(!s.isTested), noMatch}
	}
	text := g.choose("echo "+g.newName(), "echo "+g.newName(), "grep a in", "true", "echo hidden >/dev/null")
	return fragment{text, text, success}
}

func (g *generator) generatePipeline(s scope) fragment {
	first, last := g.generateCommand(s), g.generateCommand(s)
	pipeline := compose(max(first.outcome, last.outcome), "%s | cat | { cat; %s; }", first, last)
	if g.random.IntN(2) == 0 {
		pipeline = compose(first.outcome, "%s | "+g.choose("cat", "sort", "wc -l"), first)
	}
	if g.random.IntN(3) == 0 && !s.isSourced {
		writer := g.choose("yes", "while :; do echo y; done", "{ yes; echo unreachable; }")
		pipeline.subject = writer + " | head -1 | cat >/dev/null | " + pipeline.subject
	}
	return pipeline
}

// generateCommand returns code that can be a stage of a pipeline.
func (g *generator) generateCommand(s scope) fragment {
	if s.depth == 0 || g.random.IntN(3) == 0 {
		return g.generateSimple(s)
	}
	s.depth--
	name := g.newName()
	switch g.random.IntN(8) {
	case 0:
		condition, then, otherwise := g.generateList(s.withTest()), g.generateList(s), g.generateList(s)
		result := otherwise.outcome
		if condition.outcome == success {
			result = then.outcome
		}
		return compose(result, "if %s; then %s; else %s; fi", condition, then, otherwise)
	case 1:
		return compose(success, g.choose("while", "until")+" %s; do echo "+name+"; break; done",
			g.generateList(s.withTest()))
	case 2:
		return g.generateSubstitution(s)
	case 3:
		if g.random.IntN(2) == 0 {
			return g.generateSourced(s, name)
		}
		body := g.generateList(s)
		g.variables = append(g.variables, "BASH_FUNC_"+name+"%%=() { "+body.subject+"\n}")
		return fragment{name, "{ " + body.reference + "; }", body.outcome}
	}
	body := g.generateList(s)
	if g.random.IntN(6) == 0 {
		// Without the braces, bash applies errexit in an eval that is a stage of a tested pipeline.
		subject := "{ eval '" + strings.ReplaceAll(body.subject, "'", `'"'"'`) + "'; }"
		return fragment{subject, "{ " + body.reference + "; }", body.outcome}
	}
	return compose(body.outcome, g.choose("{ %s; }", "( %s )", "{ %s; } 2>/dev/null", "for i in 1 2; do %s; done",
		"case a in a) %s;; esac", "{ "+name+"() { %s; }; "+name+"; }"), body)
}

func (g *generator) generateSourced(s scope, name string) fragment {
	s.isSourced = true
	body := g.generateList(s)
	if s.isTested { // the status of a tested search in a sourced file is 1, as in bash
		body.outcome = min(2*body.outcome, failure)
	}
	g.shell.writeFile(name, body.subject)
	g.variables = append(g.variables, "FILE_"+name+"="+body.subject) // for the error message
	return fragment{"{ source ./" + name + "; }", "{ " + body.reference + "; }", body.outcome}
}

// generateSubstitution returns a substitution. Its reference is an assignment, whose status bash keeps.
func (g *generator) generateSubstitution(s scope) fragment {
	body := g.generateList(s)
	assignment := compose(body.outcome, `{ x=$( %s ); echo "$x"; }`, body)
	if s.isTested || body.outcome != failure {
		assignment.outcome = success
	}
	forms := []string{`{ x=$( %s ); echo "$x"; }`, `echo "$( %s )"`, `{ export x="$( %s )"; echo "$x"; }`}
	if !strings.Contains(body.subject, "`") {
		forms = append(forms, "echo \"`%s`\"")
	}
	if !s.isTested {
		forms = append(forms, `echo "$(cat <( %s ))"`)
	}
	if s.isLeftOfAnd {
		forms = forms[:1]
	}
	assignment.subject = fmt.Sprintf(g.choose(forms...), body.subject)
	return assignment
}

// generateStatement returns a pipeline, a negation or an and-or list.
func (g *generator) generateStatement(s scope) fragment {
	switch roll := g.random.IntN(10); {
	case roll < 3:
		return g.generatePipeline(s)
	case roll < 4:
		return compose(success, "{ ! %s; echo $?; }", g.generateCommand(s.withTest()))
	case roll < 5:
		left, right := g.generatePipeline(s.withTest()), g.generateCommand(s)
		if left.outcome == success {
			right.outcome = success
		}
		return compose(right.outcome, "%s || %s", left, right)
	case roll < 6 && !s.isSourced:
		leftScope := s.withTest()
		leftScope.isLeftOfAnd = true
		left, right := g.generatePipeline(leftScope), g.generateCommand(s)
		if left.outcome != success {
			right.outcome = left.outcome
		}
		// The subshell makes the list's status count, as that of a script's last list does.
		list := compose(right.outcome, "( %s && %s )", left, right)
		if left.outcome == noMatch && !s.isTested {
			list.reference = "{ " + list.reference + " || true; }"
		}
		return list
	case roll < 7 && !s.isSourced && !s.isTested:
		inner := g.generateCommand(s)
		printed := compose(inner.outcome, "%s; echo $?", inner)
		if inner.outcome == noMatch {
			printed.reference = inner.reference + "; echo 1"
			printed.outcome = success
		}
		return printed
	}
	return g.generateCommand(s)
}

func (g *generator) generateList(s scope) fragment {
	first := g.generateStatement(s)
	if g.random.IntN(2) == 0 {
		return first
	}
	second := g.generateStatement(s)
	if first.outcome == failure && !s.isTested {
		second.outcome = failure
	}
	return compose(second.outcome, "%s; %s", first, second)
}

// generatePlainPipeline returns a pipeline of programs with constant arguments, which needs no shell.
func (g *generator) generatePlainPipeline() fragment {
	stages := []fragment{
		{"cat", "cat", success},
		{"sed 's/^/x /'", "sed 's/^/x /'", success},
		{"grep a", "sed -n /a/p", success},
		{"timeout -s KILL 60 grep z", "sed -n /z/p", noMatch},
		{"sh -c 'cat; exit 1'", "sh -c 'cat; exit 1'", failure},
		{"grep a - missing", "grep a - missing", failure},
	}
	pipeline := stages[g.random.IntN(len(stages))]
	if g.random.IntN(3) == 0 {
		pipeline = fragment{"yes a | head -1", "echo a", success}
	}
	for range g.random.IntN(3) {
		next := stages[g.random.IntN(len(stages))]
		pipeline = compose(max(pipeline.outcome, next.outcome), "%s | %s", pipeline, next)
	}
	return pipeline
}

func TestCommand_MatchesBash(t *testing.T) {
	shell := newTestShell(t)
	for seed := range *scriptCount {
		g := generator{random: rand.New(rand.NewPCG(seed, 0)), shell: shell}
		script := g.generateList(scope{depth: int(seed % 3)})
		if seed%5 == 0 {
			script = g.generatePlainPipeline()
			script.subject = g.choose("", "true; ") + script.subject // without and with a shell
		}
		bash := []string{"bash", "-e", "-o", "pipefail", "-O", "inherit_errexit", "-c", script.reference}
		reference := command.Command{Stages: [][]string{bash}, IsScript: true}
		stdout, _, err := shell.runCommand(reference, shell.listVariables())
		expected := strings.Join(strings.Fields(stdout), " ")
		if err != nil {
			expected = fails
		}
		if actual, stderr := shell.runText(script.subject, g.variables...); actual != expected {
			t.Errorf("seed %d: got %q, expected %q\nscript:    %s\nreference: %s\nvariables: %q\n%s",
				seed, actual, expected, script.subject, script.reference, g.variables, stderr)
		}
	}
}

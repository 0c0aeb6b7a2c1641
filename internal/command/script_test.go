package command_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/internal/launch"
)

// fails is the expected output of a script that must fail.
const fails = "FAILS"

// A testShell runs commands through a launcher, in a directory where "in" has the line "a".
type testShell struct {
	t         *testing.T
	launcher  *launch.Launcher
	directory string
}

func newTestShell(t *testing.T) *testShell {
	shell := &testShell{t: t, launcher: check.Must(launch.Start(&launch.Confinement{})), directory: t.TempDir()}
	t.Cleanup(shell.launcher.Close)
	shell.writeFile("in", "a\n")
	return shell
}

func (s *testShell) writeFile(name, content string) {
	check.OK(s.t, os.WriteFile(filepath.Join(s.directory, name), []byte(content), 0o755))
}

// runCommand runs a compiled command on "in", and returns its output, its standard error and its failure.
func (s *testShell) runCommand(cmd command.Command, variables []string) (stdout, stderr string, err error) {
	input := check.Must(os.Open(filepath.Join(s.directory, "in")))
	defer input.Close()
	output := check.Must(os.Create(filepath.Join(s.directory, "stdout")))
	defer output.Close()
	task := launch.Task{
		Stages: cmd.Stages, IsScript: cmd.IsScript, NeedsWait: cmd.NeedsWait,
		Env: variables, Dir: s.directory, Timeout: check.Patience,
	}
	result := check.Must(s.launcher.Run(s.t.Context(), task, input, output, nil))
	check.Equal(s.t, result.Stopped, "")
	_, err = cmd.Judge(result.Statuses, result.Reported, nil)
	return string(check.Must(os.ReadFile(output.Name()))), string(result.Stderr), err
}

func (s *testShell) listVariables(extra ...string) []string {
	return append([]string{"PATH=" + s.directory + ":" + os.Getenv("PATH")}, extra...)
}

// runText returns the words of a command's output, or fails, and its standard error.
func (s *testShell) runText(text string, extraVariables ...string) (words, stderr string) {
	check.OK(s.t, command.CheckSyntax(text))
	env := command.Environment{Variables: s.listVariables(extraVariables...), Directory: s.directory}
	stdout, stderr, err := s.runCommand(command.Compile(text, env), env.Variables)
	if err != nil && !strings.Contains(stderr, "syntax error") {
		return fails, stderr
	}
	return strings.Join(strings.Fields(stdout), " "), stderr
}

func (s *testShell) checkOutputs(cases [][2]string, extraVariables ...string) {
	s.t.Helper()
	for _, test := range cases {
		if actual, stderr := s.runText(test[0], extraVariables...); actual != test[1] {
			s.t.Errorf("%s\ngot %q, expected %q\n%s", test[0], actual, test[1], stderr)
		}
	}
}

func TestScript_FailsOnlyOnUntestedFailures(t *testing.T) {
	newTestShell(t).checkOutputs([][2]string{
		{`cat missing; echo done`, fails},
		{`cd / && seq 100000 | head -1`, "1"},
		{`cd / && grep z | cat`, ""},
		{`cd / && grep z`, ""},
		{`cd /missing && grep z`, fails},
		{`cd /missing && grep a && echo yes`, fails},
		{`cd / && grep '['`, fails},
		{`cd / && cat missing | grep z`, fails},
		{`cd / && false | cat`, fails},
		{`grep z; echo after`, "after"},
		{`LC_ALL=C grep z >/dev/null; echo after`, "after"},
		{`grep -q z && echo yes`, ""},
		{`cd / && cat | grep -q a && echo yes && echo too`, "yes too"},
		{`cat missing | grep -q z && echo yes`, fails},
		{`grep -q '[' && echo yes`, fails},
		{`grep -q a && false`, fails},
		{`grep -q z || echo no`, "no"},
		{`grep -q z && echo yes || echo no`, "no"},
		{`if cat | grep -q z; then echo yes; else echo no; fi`, "no"},
		{`if seq 100000 | grep -q 1; then echo yes; else echo no; fi`, "yes"},
		{`if ! cat | grep -q z; then echo no; fi`, "no"},
		{`if x=$(grep z); then echo yes; else echo no; fi`, "no"},
		{`has() { grep -q "$1"; }; if has z; then echo yes; else echo no; fi`, "no"},
		{`grep -q z; echo $?`, "1"},
		{`x=$(grep z); echo $?`, "1"},
		{`cd . && grep -q z; echo $?`, "1"},
		{`{ grep -q z; }; echo $?`, "1"},
		{`grep z | cat; echo ${PIPESTATUS[*]}`, "1 0"},
		{`grep -q a | cat; echo ${PIPESTATUS[*]}`, "0 0"},
		{`grep -q z & wait $! || echo none`, "none"},
		{`has() { grep -q "$1"; return; }; if has z; then echo yes; else echo no; fi`, "no"},
		{`timeout 5 grep z; echo after`, "after"},
		{`declare -A h; h[10.0.0.1]=2; echo ${!h[@]}`, "10.0.0.1"},
		{`n=$(grep -c z); echo $n`, "0"},
		{`x=$(false; echo hidden)`, fails},
		{`while :; do echo y; done | head -1`, "y"},
		{`{ false; echo hidden; } | cat`, fails},
		{`set +e; { false; echo shown; } | cat`, "shown"},
		{`for p in y z; do grep $p </dev/null; done; echo after`, "after"},
		{`case a in a) grep z;; esac; echo after`, "after"},
		{`ls missing |& wc -l || echo failed`, "1 failed"},
		{"cat <<EOF | tr a b\na $((1+1))\nEOF\necho after", "b 2 after"},
		{"grep z <<EOF && echo yes\nz\nEOF\n# note\necho 'two\nlines' |\n  cat", "z yes two lines"},
		{`cat <(grep z; echo in) | cat`, "in"},
		{"cd / &&\n  grep -q z &&\n  echo yes # note", ""},
		{`! echo a | grep -q z; echo after`, "after"},
		{`<&0 grep z | { grep y; }; (grep z); ((1)) | cat; echo after`, "after"},
		{`echo one | cat & wait; echo two`, "one two"},
		{`grep a <missing | wc -l`, fails},
		{`grep a >nodir/out`, fails},
		{`grep "${PAT:?}" | wc -l`, fails},
		{`for i in 1 2; do cat missing; grep a in; done; echo done $?`, fails},
		{`cat missing | wc -l; echo ${PIPESTATUS[0]}`, fails},
		{`cat missing | cat || echo ${PIPESTATUS[*]}`, "1 0"},
		{`(cat missing | grep -q z && echo yes); echo after`, fails},
		{`if grep z | sort; then echo found; else echo none; fi`, "none"},
		{`f() { grep z; }; f`, ""},
		{`f() { grep z; return $?; }; f; echo $?`, "1"},
		{`f() { false; echo shown; }; grep z; ! f; true`, "shown"},
		{`rg() { cat missing; }; rg; echo after`, fails},
		{`grep z; false; echo after`, fails},
		{`grep z; (false; echo hidden); echo after`, fails},
		{`grep z; { echo hidden; } <missing; echo after`, fails},
		{`grep z | cat; [[ a == b ]]; echo after`, fails},
		{`yes | head -1; ((0)); echo after`, fails},
		{`grep z; set +e; false; echo shown`, "shown"},
		{`set -euo pipefail; grep z; yes | head -1; echo after`, "y after"},
		{`set +e; (set -e; false; echo hidden); echo $?`, "1"},
		{`set +e; grep z`, ""},
		{`IFS=_; grep z; cat missing | cat`, fails},
		{`IFS=_; grep z | cat; echo after`, "after"},
		{`grep z || [ $? -eq 1 ]`, ""},
		{`grep z || exit; echo after`, fails},
		{`sh -c 'exit 141'; echo after`, fails},
		{`echo y | sh -c 'exit 141'`, fails},
		{`grep z; sh -c 'exit 213'; echo after`, fails},
		{`grep z; x=$(sh -c 'exit 213' | cat); echo after`, fails},
		{`trap 'echo trapped' ERR; grep z; echo after`, "after"},
		{`trap 'echo trapped $?; exit 0' ERR; cat missing; echo after`, "trapped 1"},
		{`trap - ERR; echo "$(false)"`, fails},
		{`trap 'echo last' EXIT; grep z`, "last"},
		{`{ false; } & wait $! || echo handled`, "handled"},
		{`echo $#`, "0"},
		{`timeout -s KILL 5 grep z`, ""},
		{`t=5; timeout -k 1 $t env -u X Y=1 nice -n 1 /bin/grep z; echo after`, "after"},
		{`timeout -s grep 5 false`, fails},
		{`command grep z; \grep z; "grep" z; echo after`, "after"},
		{`search=grep; $search z; echo after`, "after"},
		{`program=true; $program; { false; } & wait $! || echo handled`, "handled"},
		{`readonly status=0 index=0 line=0; grep z; cat missing | cat`, fails},
		{`code='grep z; [ $? = 1 ] || echo wrong'; eval "$code"`, fails},
		{`source /dev/null; grep z; echo $?`, "1"},
		{`exec grep z`, ""},
		{`f() { grep z | cat; echo $? $(echo b); }; export -f f; bash -c f`, "0 b"},
		{`f() { cat | grep z; }; bash -c "$(declare -f f); f || echo \$?"`, "1"},
	})
}

func TestScript_FailsOnFailedSubstitution(t *testing.T) {
	newTestShell(t).checkOutputs([][2]string{
		{`cat <(cat missing)`, fails},
		{`echo "$(cat missing)"`, fails},
		{"echo \"`cat missing`\"", fails},
		{"echo `echo \\`cat missing\\``", fails},
		{"echo `echo a | grep \\z`; echo after", "after"},
		{"cat <<EOF\n$(cat missing)\nEOF", fails},
		{"cat <<-EOF\n\t$(grep z) `echo a | cat`\n\tEOF", "a"},
		{"x=$(cat <<EOF | tr a b\na\nEOF\necho c); echo $x", "b c"},
		{`f() { local x=$(cat missing); }; f`, fails},
		{`export x=$(cd missing && pwd)`, fails},
		{`echo $(exit 3)`, fails},
		{`echo $(<missing)`, fails},
		{`echo $(<in) $( (echo b) ) $()`, "a b"},
		{`echo ${x:-$(false)}`, fails},
		{`echo $(($(false) + 1))`, fails},
		{`for x in $(cat missing); do :; done`, fails},
		{`while read x; do :; done < <(cat missing)`, fails},
		{`echo "$(false)" 2>/dev/null | cat`, fails},
		{`tee >(cat; false) >/dev/null`, fails},
		{`echo "$(cat missing || echo default)"`, "default"},
		{`echo "$(cat missing)" && echo after`, fails},
		{`diff <(cat missing) in || true`, fails},
		{`echo "$(false)" && echo after || echo handled`, "after"},
		{`[ -z "$(false)" ] && x=$(false) && echo hidden; echo after`, "after"},
		{`x=$(false) || echo tested`, "tested"},
		{`if [ -z "$(false)" ]; then echo tested; fi`, "tested"},
		{`set +e; echo "$(false)" shown`, "shown"},
		{`false || echo $(echo $?)`, "1"},
		{`echo $(grep z) $(yes | head -1)`, "y"},
		{`head -1 <(yes); paste <(while :; do echo y; done) in | head -1`, "y y a"},
		{`tee >(sort | wc -l) >/dev/null`, "1"},
		{`sleep 1000 & sleep 1000 | cat & : && sleep 1000 & : <(sleep 1000); tee >(sort) >/dev/null`, "a"},
	})
}

func TestScript_AppliesRulesToIndirectCode(t *testing.T) {
	shell := newTestShell(t)
	for _, test := range [][2]string{
		{`cat missing | wc -l; echo finished`, fails},
		{`grep a <missing | wc -l`, fails},
		{`echo "$(cat missing)"`, fails},
		{`cat <(cat missing)`, fails},
		{`grep z; grep z | cat; x=$(grep z); echo after`, "after"},
		{`grep z`, ""},
		{`grep z || [ $? -eq 1 ]`, ""},
		{`x=$(yes | head -1); echo $x; yes | head -1`, "y y"},
		{`if grep z | sort; then echo found; else echo none; fi`, "none"},
		{`printf 'a\0\n' | grep a | wc -l`, "1"},
		{`tee >(sort | wc -l) >/dev/null`, "1"},
	} {
		code, expected := test[0], test[1]
		shell.writeFile("code.sh", code)
		shell.writeFile("library.sh", "look() { "+code+"; }")
		shell.checkOutputs([][2]string{{"look", expected}}, "BASH_FUNC_look%%=() { "+code+"\n}")
		shell.checkOutputs([][2]string{{"look", expected}}, "BASH_ENV=library.sh")
		shell.checkOutputs([][2]string{
			{"source code.sh", expected},
			{". ./library.sh; look", expected},
			{"eval '" + strings.ReplaceAll(code, "'", `"`) + "'", expected},
			{`eval "$CODE"`, expected},
		}, "CODE="+code)
	}
}

func TestScript_NamesFailedStage(t *testing.T) {
	shell := newTestShell(t)
	for _, text := range []string{`echo s | false | head -1`, `f() { yes | false | head -1; }; f`} {
		_, stderr := shell.runText(text)
		check.Equal(t, stderr[len("line 1 "):], "failed: false\n")
	}
}

func TestCommand_KeepsCarriageReturns(t *testing.T) {
	shell := newTestShell(t)
	shell.writeFile("in", "a\r\n")
	shell.checkOutputs([][2]string{
		{"tr -d \r | wc -c", "2"},
		{"tr -d '\r' | wc -c", "2"},
		{"echo a\r\necho \r | wc -c", "a 2"},
	})
}

func TestScript_RunsBeyondArgumentLimit(t *testing.T) {
	const pipelineCount = 4000
	text := fmt.Sprintf("if false; then\n%sfi; echo end", strings.Repeat("echo $(a) | grep b\n", pipelineCount))
	newTestShell(t).checkOutputs([][2]string{{text, "end"}})
}

func TestScript_NoMatchDoesNotHideFailure(t *testing.T) {
	newTestShell(t).checkOutputs([][2]string{
		{`cat missing | grep z >o & wait $!; cat o`, fails},
		{`cat missing | grep z | sort >o & wait $!; cat o`, fails},
		{`f() { grep z; }; cat missing | f & wait $!`, fails},
		{`cat in | grep z & wait $!; echo after`, "after"},
		{`f() { cat missing | grep z && echo "${PIPESTATUS[0]}"; }; f`, fails},
		{`set +e; grep z in | cat; echo $PIPESTATUS`, "1"},
	})
}

func TestScript_HonorsPipefailOption(t *testing.T) {
	newTestShell(t).checkOutputs([][2]string{
		{`set +o pipefail; diff in /dev/null | wc -l`, "2"},
		{`set +eo pipefail; false | true; echo $?`, "0"},
		{`set +o pipefail; true | false`, fails},
	})
}

func TestScript_ClassifiesSubstitutionStatus(t *testing.T) {
	shell := newTestShell(t)
	shell.checkOutputs([][2]string{
		{`echo "x$([ -f nope ] && echo y)"`, "x"},
		{`f() { local v=$([ -n "$1" ] && echo x); }; f`, ""},
		{`cat <(while read l; do [ "$l" = z ] && echo $l; done <in)`, ""},
		{`echo "$([ -f in ] && exit 1)"`, fails},
		{`echo "$(! [[ -f in ]] && echo y)" "$(cd . && ((1)) && echo z)"`, "z"},
		{`echo "$(set +e; cat missing)"`, ""},
		{`echo "$([ -f nope ]; echo y)"`, fails},
		{`echo "$(exec cat missing)"`, fails},
		{`cat <(exec cat missing)`, fails},
		{`echo "$(trap 'rm -f t' EXIT; cat missing)"`, fails},
	})
	_, stderr := shell.runText(`echo "$(cd missing && pwd)"`)
	check.Equal(t, strings.Contains(stderr, "a substitution failed: cd missing"), true)
}

func TestScript_FindsSearcherPath(t *testing.T) {
	newTestShell(t).checkOutputs([][2]string{
		{`cmd=cat; $cmd in; [ -x "$(command -v grep)" ] || exit 1`, "a"},
		{`. /dev/null; GREP=$(type -p grep); $GREP a in; command grep z in`, "a"},
	})
}

func TestScript_FailsOnUnreadableArchive(t *testing.T) {
	shell := newTestShell(t)
	shell.writeFile("zstdgrep", "#!/bin/sh\nexit 1\n")
	shell.writeFile("zstd", "#!/bin/sh\ntest \"$3\" = valid.zst\n")
	shell.checkOutputs([][2]string{{`zstdgrep q missing.zst`, fails}, {`zstdgrep q.zst valid.zst`, ""}})
}

func TestScript_FailsOnSIGPIPEFromSubstitution(t *testing.T) {
	newTestShell(t).checkOutputs([][2]string{{`seq 100000 | tee >(head -1 >/dev/null) | wc -l`, fails}})
}

func TestScript_EndsBackgroundJobThatHoldsSubstitutionPipe(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lists a task's orphans")
	}
	newTestShell(t).checkOutputs([][2]string{
		{`exec 2> >(cat >&2); sleep 1000 & echo a`, "a"},
		{`exec > >(sort | wc -l) 2>&1; (sleep 1000 &); seq 100000`, "100000"},
	})
}

func TestScript_DoesNotTraceErrorHandling(t *testing.T) {
	_, stderr := newTestShell(t).runText(`set -x; grep z | wc -l; cat missing`)
	check.Equal(t, strings.Contains(stderr, "+ cat missing"), true)
	check.Equal(t, strings.Contains(stderr, "__urmia_classify"), false)
}

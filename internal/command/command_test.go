package command

import (
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
)

func TestOnlyPlainPipelinesSkipTheShell(t *testing.T) {
	plain := Compile(`awk '{print $9}' | grep " 5,0 " '' | cut -d= -f2 # note`, Environment{})
	check.Equal(t, plain.Stages, [][]string{{"awk", "{print $9}"}, {"grep", "-a", " 5,0 ", ""}, {"cut", "-d=", "-f2"}})
	for _, text := range []string{
		`cat *`, `cat ~`, `cat $x`, `cat "$x"`, `cat {a,b}`, `a=1 cat`, `cat >x`, `cat; cat`, `! cat`, `cat &`,
		`cat |& cat`, `echo hi`, `cut -d$'\t'`, `cat a\ b`, `cat && cat`, `time cat`, `read x`, `eval cat`, ``,
	} {
		check.Equal(t, text+": "+Compile(text, Environment{}).Stages[0][0], text+": bash")
	}
	check.Is(t, CheckSyntax(`awk '{print`), job.Invalid)
}

func TestJudge(t *testing.T) {
	pipeline := Compile("cat missing | grep x | head -1", Environment{})
	for _, fine := range [][]int{{0, 0, 0}, {141, 141, 0}, {0, 1, 0}, {3, 0, 3}} {
		check.Equal(t, check.Must(pipeline.Judge(fine, nil, []int{3})), 0)
	}
	status, err := pipeline.Judge([]int{1, 1, 0}, nil, nil)
	check.Equal(t, status, 1)
	check.Equal(t, err.Error(), "`cat missing` exited with status 1")
	_, err = pipeline.Judge([]int{0, 2, 137}, nil, nil)
	check.Fails(t, err, "`grep x` exited with status 2", "`head -1` exited with status 137 (SIGKILL)")
}

func TestErrorMessage_LongCommand(t *testing.T) {
	const stageCount, maxMessageBytes = 60, 2000
	text := strings.Repeat("false "+strings.Repeat("x", 1000)+" | ", stageCount-1) + "false"
	statuses := make([]int, stageCount)
	for i := range statuses {
		statuses[i] = 1
	}
	_, judgeErr := Compile(text, Environment{}).Judge(statuses, nil, nil)
	check.Fails(t, judgeErr, "`false xxx", "56 more stages failed")
	_, wordsErr := Words(text)
	for _, err := range []error{judgeErr, wordsErr, CheckSyntax(text + " '")} {
		check.Equal(t, len(err.Error()) < maxMessageBytes, true)
	}
}

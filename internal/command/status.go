package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"

	"github.com/urmia/urmia/job"
)

const (
	// Signalled is added to a signal's number to make an exit status, as shells do.
	Signalled     = 128
	statusSIGPIPE = Signalled + int(syscall.SIGPIPE)
	statusNoMatch = 1
	// statusScriptNoMatch replaces statusNoMatch inside a script, where it must differ from a failure
	// as it propagates through functions and subshells. No signal or convention uses this status.
	statusScriptNoMatch = 213

	// An error message quotes at most this many stages, and this many bytes of each.
	maxQuotedStages = 4
	maxQuotedBytes  = 200
)

// isStageFailure defines failure for a stage's status, as __urmia_classify does inside a script.
func (c Command) isStageFailure(index, status int) bool {
	isNoMatch := status == statusNoMatch && isSearch(c.Stages[index])
	isBrokenPipe := status == statusSIGPIPE && index < len(c.Stages)-1
	return status != 0 && !isNoMatch && !isBrokenPipe
}

// Judge returns nil if the stages' exit statuses mean success, and the script has reported no other
// status than okExit on ReportDescriptor. Otherwise it returns the first failure's status, and the reason.
func (c Command) Judge(statuses, reported, okExit []int) (int, error) {
	var reasons []string
	var failed []int
	for i, status := range statuses {
		if !c.isStageFailure(i, status) || slices.Contains(okExit, status) {
			continue
		}
		subject := "the command"
		if !c.IsScript {
			subject = "`" + formatCommand(quoteArgs(c.writtenStages[i])) + "`"
		}
		failed = append(failed, status)
		reasons = append(reasons, subject+" "+describeStatus(status))
	}
	if len(reasons) > maxQuotedStages {
		reasons = append(reasons[:maxQuotedStages], fmt.Sprintf("%d more stages failed", len(reasons)-maxQuotedStages))
	}
	if len(failed) > 0 {
		return failed[0], errors.New(strings.Join(reasons, "; "))
	}
	for _, status := range reported {
		if !slices.Contains(okExit, status) {
			return status, errors.New("a substitution or pipeline stage " + describeStatus(status))
		}
	}
	return 0, nil
}

func describeStatus(status int) string {
	description := fmt.Sprintf("exited with status %d", status)
	if signal := unix.SignalName(syscall.Signal(status - Signalled)); status > Signalled && signal != "" {
		description += " (" + signal + ")"
	}
	return description
}

func quoteArgs(args []string) string {
	words := slices.Clone(args)
	for i, arg := range args {
		if word, err := syntax.Quote(arg, syntax.LangBash); err == nil {
			words[i] = word
		}
	}
	return strings.Join(words, " ")
}

// formatCommand returns text abbreviated and escaped for an error message.
func formatCommand(text string) string { return job.Text(abbreviateText(text)).String() }

func abbreviateText(text string) string {
	if len(text) <= maxQuotedBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuotedBytes], "") + "..."
}

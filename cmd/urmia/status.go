package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urmia/urmia/job"
)

func elapsed(status job.Status) time.Duration {
	if status.Ended.IsZero() {
		return time.Since(status.Created).Round(time.Second)
	}
	return status.Ended.Sub(status.Created).Round(time.Millisecond)
}

func printStatus(status job.Status) error {
	state := string(status.State)
	if status.Open {
		state += ", open for inputs"
	}
	t := newTable("")
	for _, fact := range [][2]any{
		{"job", status.ID}, {"name", status.Name}, {"owner", status.Owner}, {"state", state},
		{"created", status.Created.Local().Format(time.DateTime)}, {"time", elapsed(status)}, {"driver", status.Driver},
		{"inputs", status.Inputs}, {"reruns", status.Reruns}, {"rerun cause", job.Text(status.RerunCause)},
		{"result", status.Result}, {"model", status.Model},
		{"error", job.Text(status.Error)},
	} {
		if fmt.Sprint(fact[1]) != "" {
			t.row(fact[:]...)
		}
	}
	t.row()
	t.row("PHASE", "NODE", "TASKS", "FAILED", "RETRIES", "LOCAL", "REMOTE", "OUTPUT", "COMMAND")
	row := func(phase, node, tasks string, c job.Counters, command job.Text) {
		t.row(phase, node, tasks, c.Failed, c.Retries, job.Size(c.LocalBytes), job.Size(c.RemoteBytes), job.Size(c.OutputBytes), command)
	}
	for i, phase := range status.Phases {
		row(fmt.Sprintf("%d %s", i+1, phase.Kind), "all", fmt.Sprintf("%d/%d", phase.Tasks, phase.Total), phase.Counters, phase.Command)
		for _, node := range slices.Sorted(maps.Keys(phase.Nodes)) {
			row("", node, fmt.Sprint(phase.Nodes[node].Tasks), phase.Nodes[node], "")
		}
	}
	for i, phase := range status.Phases {
		addTraining(t, i+1, phase.Training)
		addLearning(t, i+1, phase.Learning)
		addReport(t, i+1, phase.Report)
	}
	if len(status.Failures) > 0 {
		t.row()
	}
	if err := t.print(); err != nil {
		return err
	}
	return printFailures(status.Failures, status.FailureCount)
}

func addTraining(t *table, phase int, training *job.Training) {
	if training == nil || !training.Started {
		return
	}
	readiness := "not ready"
	if training.Ready {
		readiness = "ready"
	}
	t.rowf("\nphase %d training: round %d, %s, %d pushes, %d pulls", phase, training.Round, readiness, training.Pushes, training.Pulls)
	for _, table := range training.Tables {
		t.rowf("  %v", job.Text(table))
	}
}

func addLearning(t *table, phase int, learning *job.Learning) {
	if learning == nil {
		return
	}
	t.rowf("\nphase %d learning: %d rows", phase, learning.Rows)
	if learning.Columns != "" {
		t.rowf("  columns %v", learning.Columns)
	}
	for _, epoch := range learning.Losses {
		t.rowf("  epoch %d/%d: %s", epoch.Number, learning.Epochs, learning.Describe(epoch))
		if epoch.Number == learning.Resumed {
			t.row("  resumed from this checkpoint")
		}
	}
}

func addReport(t *table, phase int, report job.Report) {
	if len(report.Reported) > 0 || report.Message != "" {
		t.rowf("\nphase %d reports: %v", phase, report.Message)
	}
	for _, name := range slices.Sorted(maps.Keys(report.Reported)) {
		t.rowf("  %v\t%d", job.Text(name), report.Reported[name])
	}
}

// showCounters writes the tasks' "reporter:counter:" totals to standard error.
func showCounters(status job.Status) {
	for i, phase := range status.Phases {
		for _, name := range slices.Sorted(maps.Keys(phase.Reported)) {
			note(fmt.Sprintf("%s (phase %d): counter %v: %d", phase.Kind, i+1, job.Text(name), phase.Reported[name]))
		}
	}
}

func printFailures(failures []job.Failure, of int) error {
	var lines strings.Builder
	for _, failure := range failures {
		fmt.Fprintln(&lines, failure.Error())
	}
	if of > len(failures) {
		fmt.Fprintf(&lines, "and %d more\n", of-len(failures))
	}
	_, err := fmt.Print(lines.String())
	return err
}

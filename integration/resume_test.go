package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
)

// printJobID makes each job's output differ from that of every other job.
const printJobID = `echo $URMIA_JOB`

// resumeJob runs a job with --resume, and reports whether it skipped the task of the output o/a.txt.
func (b jobBackend) resumeJob(args ...string) (skipped bool) {
	b.t.Helper()
	before := b.readFile("o/a.txt")
	b.runJob(append(slices.Clip(args), "--save", "o/", "--resume")...).succeeded(b.t)
	return b.readFile("o/a.txt") == before
}

// checkRunsOnce checks that the job runs its task, and that a repeat skips it.
func (b jobBackend) checkRunsOnce(change string, args ...string) {
	b.t.Helper()
	if b.resumeJob(args...) {
		b.t.Fatalf("--resume skipped the task after this change: %s", change)
	}
	if !b.resumeJob(args...) {
		b.t.Fatalf("--resume ran the task twice after this change: %s", change)
	}
}

func TestResume_InputOrOutputChanged(t *testing.T) {
	forEachBackend(t, func(_ *testing.T, b jobBackend) {
		b.writeFile("day1/a.txt", "a\n")
		b.writeFile("day2/a.txt", "a\n")
		b.checkRunsOnce("first run", "-m", printJobID, "day1")
		b.checkRunsOnce("another directory", "-m", printJobID, "day2")
		b.writeFile("day2/a.txt", "b\n")
		b.checkRunsOnce("input rewritten at the same size", "-m", printJobID, "day2")
		b.writeFile("o/a.txt", "x"+b.readFile("o/a.txt")[1:])
		b.checkRunsOnce("output edited at the same size", "-m", printJobID, "day2")
	})
}

func TestResume_CommandChanged(t *testing.T) {
	forEachBackend(t, func(t *testing.T, b jobBackend) {
		b.writeFile("in/a.txt", "a\n")
		b.writeLocalFile("table", "1\n")
		args := []string{"in", "-m", printJobID}
		b.runJob(append(slices.Clip(args), "--save", "o/")...).succeeded(t)
		check.Equal(t, b.resumeJob(args...), true)
		withLimits := append(slices.Clip(args), "--timeout", "1h", "--retries", "1", "--keep-going")
		check.Equal(t, b.resumeJob(withLimits...), true)
		for _, more := range [][]string{{"--env", "A=1"}, {"-m", "cat"}, {"-s", "table"}} {
			args = append(args, more...)
			b.checkRunsOnce(more[0], args...)
		}
		b.writeLocalFile("table", "2\n")
		b.checkRunsOnce("attachment edited", args...)
	})
}

func TestResume_LocaleChanged(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1)
	var taskCounts []int
	for _, utf8 := range []bool{false, false, true} {
		definition := job.Definition{Phases: []job.Phase{{Map: "wc -m"}}, Save: "o/", Resume: true, UTF8: utf8}
		receipt, err := c.api.Submit(t.Context(), job.Request{Definition: definition, Range: &job.Range{}})
		check.OK(t, err)
		c.await(receipt.ID)
		taskCounts = append(taskCounts, receipt.Inputs)
	}
	check.Equal(t, taskCounts, []int{1, 0, 1})
}

func TestResume_ScriptEditedDuringJob(t *testing.T) {
	t.Parallel()
	b, g := jobBackend{t: t, dir: t.TempDir()}, newGate(t)
	b.writeFile("in/a.txt", "a\n")
	b.writeFile("task.sh", "echo original\n")
	args := []string{"-m", g.before("sh task.sh"), "in"}
	run := exec.Command(binary, append([]string{"run", "--save", "o/"}, args...)...)
	run.Dir = b.dir
	wait := begin(t, run)
	g.next()
	b.writeFile("task.sh", "echo modified\n")
	g.open()
	wait().succeeded(t)
	b.writeFile("task.sh", "echo original\n")
	b.resumeJob(args...)
	check.Equal(t, b.readFile("o/a.txt"), "original\n")
}

func TestResume_IndexChanged(t *testing.T) {
	forEachBackend(t, func(_ *testing.T, b jobBackend) {
		b.writeFile("in/a.txt", "a\n")
		b.checkRunsOnce("first run", "-m", printJobID+" $URMIA_INDEX", "in")
		b.writeFile("in/0.txt", "0\n")
		b.checkRunsOnce("an earlier input", "-m", printJobID+" $URMIA_INDEX", "in")
	})
}

func TestResume_LocalFiles(t *testing.T) {
	t.Parallel()
	b := jobBackend{t: t, dir: t.TempDir()}
	b.writeFile("in/a.txt", "a\n")
	b.writeFile("task.sh", printJobID+"\n")
	args := []string{"-m", "echo >>log; sh task.sh", "in"}
	b.checkRunsOnce("first run", args...)
	b.writeFile("task.sh", printJobID+" again\n")
	b.checkRunsOnce("script edited", args...)

	for _, name := range []string{"in/a.txt", "o/a.txt"} {
		path := filepath.Join(b.dir, name)
		modified := check.Must(os.Stat(path)).ModTime()
		b.writeFile(name, "x"+b.readFile(name)[1:])
		check.OK(t, os.Chtimes(path, modified, modified))
		b.checkRunsOnce(name+" edited, with its modification time restored", args...)
	}
	check.Equal(t, len(check.Must(os.ReadDir(filepath.Join(b.dir, "o")))), 1)

	// A copy has no extended attribute, like a file on a file system without them.
	copyOutput := exec.Command("sh", "-c", "cat o/a.txt >copy; mv copy o/a.txt")
	copyOutput.Dir = b.dir
	begin(t, copyOutput)().succeeded(t)
	b.checkRunsOnce("provenance lost", args...)
}

func TestResume_ExportChanged(t *testing.T) {
	t.Parallel()
	b := jobBackend{t: t, dir: t.TempDir(), cluster: startClusterAt(t, "", 1)}
	for _, content := range []string{"a\n", "b\n"} {
		check.OK(t, os.WriteFile(filepath.Join(b.cluster.Runners[0].ExportDir, "a.txt"), []byte(content), 0o644))
		b.checkRunsOnce("export rewritten", "-m", printJobID, "/nodes/n1/files")
	}
}

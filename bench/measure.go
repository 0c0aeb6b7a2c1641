package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
)

// A row is one piece of work. Its first contender is Urmia.
type row struct {
	name       string
	rounds     int
	contenders func(*bench) []contender
}

// A contender does a row's work. One that was not found has no run.
type contender struct {
	name string
	run  func() measure
}

// A measure is one run. Peak is the largest process's resident memory, if it is known.
type measure struct {
	elapsed time.Duration
	peak    int64
	result  disk.Digest
	// score is a model's loss on unseen rows. Models differ, so it is shown and not compared.
	score string
}

// slowRun is a run that is not worth repeating: noise is small beside it.
const slowRun = 15 * time.Second

// settle lets a cluster tidy up after a job before the next contender starts.
const settle = 30 * time.Millisecond

// compare runs the contenders in turn, round after round, and prints each one's median.
func compare(r row, contenders []contender) error {
	measures := make([][]measure, len(contenders))
	for round := range r.rounds {
		for i, c := range contenders {
			if round > 0 && measures[i][0].elapsed > slowRun {
				continue
			}
			time.Sleep(settle)
			syscall.Sync() // so that nobody pays for what another wrote
			measures[i] = append(measures[i], c.run())
			if got, want := measures[i][round].result, measures[0][0].result; got != want {
				return fmt.Errorf("the result of %s is %+v, and that of %s is %+v", c.name, got, contenders[0].name, want)
			}
		}
	}
	for i, c := range contenders {
		slices.SortFunc(measures[i], func(a, b measure) int { return cmp.Compare(a.elapsed, b.elapsed) })
		median, work, peak, ratio := measures[i][len(measures[i])/2], r.name, "", ""
		if median.peak > 0 {
			peak = job.Size(median.peak).String()
		}
		if i > 0 {
			work, ratio = "", fmt.Sprintf("%.2f×", median.elapsed.Seconds()/measures[0][len(measures[0])/2].elapsed.Seconds())
		}
		fmt.Printf("| %s | %s | %s | %s | %s |\n", work, strings.ReplaceAll(c.name, "|", `\|`)+median.score, rounded(median.elapsed), peak, ratio)
	}
	return nil
}

func rounded(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

func (b *bench) command(command string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = b.dir, append(os.Environ(), "LC_ALL=C", "PATH="+b.dir+":"+os.Getenv("PATH"))
	return cmd
}

// shell is a contender that is a command, in which `urmia` is the one just built. Its result is
// its output, which goes to a file.
func (b *bench) shell(name, command string) contender {
	return contender{name, func() measure {
		out := must(os.Create(filepath.Join(b.dir, "output")))
		defer os.Remove(out.Name())
		defer out.Close()
		var stderr bytes.Buffer
		cmd := b.command(command)
		cmd.Stdout, cmd.Stderr = out, &stderr
		// A child's peak starts from that of its parent.
		debug.FreeOSMemory()
		ok(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
		started := time.Now()
		if err := cmd.Run(); err != nil {
			panic(fmt.Errorf("%s: %w\n%s", command, err, &stderr))
		}
		return measure{elapsed: time.Since(started), peak: cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10, result: digestOf(out.Name())}
	}}
}

// digestOf digests a file, or those of a directory one after another.
func digestOf(path string) (digest disk.Digest) {
	ok(filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		file := must(os.Open(path))
		defer file.Close()
		return disk.Copy(&digest, file)
	}))
	return digest
}

// checkedBy gives a contender that prints nothing the output of a command that is not timed.
func checkedBy(c, check contender) contender {
	return contender{c.name, func() measure {
		m := c.run()
		m.result = check.run().result
		return m
	}}
}

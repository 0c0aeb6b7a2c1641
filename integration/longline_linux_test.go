//go:build !race

// The race detector needs terabytes of address space, and memory of its own.

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

func TestLongLine_Memory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	runShell := func(script string) outcome {
		command := exec.Command("bash", "-o", "pipefail", "-c", script, binary)
		command.Dir = dir
		return begin(t, command)()
	}
	// The peak of a direct child of this process would include this process's.
	measure := func(arguments string) (outputSize, peak int) {
		output := runShell(`/usr/bin/time -f %M -o peak "$0" run ` + arguments + ` | wc -c; cat peak`).succeeded(t)
		check.Must(fmt.Sscan(output, &outputSize, &peak))
		return outputSize, peak << 10
	}
	const lineSize = 50 << 20
	runShell(fmt.Sprintf(`truncate -s %d nul && tr '\0' x <nul >x && printf '\t1\n' | tee -a x nul`,
		lineSize)).succeeded(t)
	check.OK(t, os.WriteFile(filepath.Join(dir, "words"), []byte(strings.Repeat("a ", lineSize/2)), 0o644))
	for arguments, outputSize := range map[string]int{
		"-r @count x":              lineSize + len("\t1\t1\n"),
		"-r @count nul":            lineSize + len("\t1\t1\n"),
		"-r @sum -r '@top 1' x":    lineSize + len("\t1\n"),
		"-m '@field 1' -r @sort x": lineSize + len("\n"),
		"-m @words -r @uniq words": len("a\n"),
	} {
		actualSize, peak := measure(arguments)
		check.Equal(t, actualSize, outputSize)
		if peak > 3*lineSize {
			t.Errorf("%s: the peak is %d bytes, for a line of %d", arguments, peak, lineSize)
		}
	}

	refused := runShell(`ulimit -v 3800000; truncate -s 1126M huge; "$0" run --slots 2 -r @count huge`)
	refused.failed(t, "huge", "a line is longer than 1")
	check.Equal(t, crashed(refused.stderr), false)
}

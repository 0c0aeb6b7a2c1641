package jobqueue

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/job"
)

func TestAnInputThatHasGrownIsNotSavedOver(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	check.OK(t, os.WriteFile(log, []byte("a\n"), 0o644))
	inputs := []Input{{File: check.Must(inplace.MatchLocal(log)).Files[0], Save: log}}
	check.OK(t, os.WriteFile(log, []byte("a\nb\n"), 0o644))

	check.Fails(t, checkResultName(job.Definition{Save: job.Text(log)}, inputs, inplace.FindLocal), "would replace the input")
	_, err := unsaved(job.Definition{}, inputs, inplace.FindLocal)
	check.Fails(t, err, "would replace the input")
}

package launch

import (
	"context"
	"os"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

// runScript runs a bash script in directory, without input or output.
func runScript(ctx context.Context, launcher *Launcher, directory, script string) (Result, error) {
	null := check.Must(os.OpenFile(os.DevNull, os.O_RDWR, 0))
	defer null.Close()
	task := Task{Stages: [][]string{{"bash", "-ec", script}}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: directory}
	return launcher.Run(ctx, task, null, null, nil)
}

// A lateContext is cancelled right after Err has first reported that it is not.
type lateContext struct {
	context.Context
	cancel context.CancelFunc
}

func (c lateContext) Err() error {
	defer c.cancel()
	return c.Context.Err()
}

func TestLauncher_CancelledAsTaskEnds(t *testing.T) {
	launcher := check.Must(Start(&Confinement{}))
	defer launcher.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := runScript(lateContext{ctx, cancel}, launcher, "/", "true")
	check.OK(t, err)
	_, err = runScript(t.Context(), launcher, "/", "true")
	check.OK(t, err)
}

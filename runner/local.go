package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/task"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// Local says where a job that runs in this process reports to.
type Local struct {
	// Output gets the result, unless the job saves it.
	Output io.Writer
	// Slots is how many tasks run at once; 0 is one for each core.
	Slots int
	// Memory is the budget for sorting and counting; 0 is a quarter of what the process may use.
	Memory job.Size
	// Note, if set, is told what is worth knowing about the inputs.
	Note func(string)
	// Progress, if set, is shown the job's status as it changes.
	Progress func(job.Status)
	// BeforeOutput, if set, is called before anything is written to Output.
	BeforeOutput func()
}

// Run runs a job on local files, in place. Its tasks have the process's directory, environment
// and rights. The status lists all failed tasks. When Run returns, no process or file is left.
func Run(ctx context.Context, request job.Request, local Local) (job.Status, error) {
	if request.Open || local.Slots < 0 {
		return job.Status{}, job.Errorf(job.Invalid, "a local job cannot be open, or have fewer than no slots")
	}
	if err := cmp.Or(request.Validate(), checkSavable(string(request.SaveAs()))); err != nil {
		return job.Status{}, err
	}
	self := naming.Node{ID: uuid.New(), Incarnation: uuid.New(), Name: "local", Slots: cmp.Or(local.Slots, runtime.GOMAXPROCS(0))}
	tasks := task.NewHost(task.Config{Node: self.Name, Slots: self.Slots, Memory: int64(local.Memory), Dir: os.TempDir(), Env: os.Environ()})
	defer tasks.Close()
	session := coord.NewEmbedded().Session()
	defer session.Close()
	n, err := joinCluster(session, self, tasks, nil, 0)
	if err != nil {
		return job.Status{}, err
	}
	files := &localFiles{Local: local, save: string(request.SaveAs())}
	if request.Save != "" {
		files.scripts = findScripts(request.Phases)
		request.SourceFiles = listSourceFiles(request, files.scripts)
	}
	n.Files, n.executor.Files = files, files
	ctx, stop := context.WithCancel(ctx)
	n.Start(ctx)
	defer n.Wait()
	defer stop()

	receipt, err := n.Submit(ctx, uuid.New(), request)
	if err != nil {
		return job.Status{}, err
	}
	for _, note := range receipt.Notes {
		if local.Note != nil {
			local.Note(note)
		}
	}
	var show func(job.Status) error
	if local.Progress != nil {
		show = func(status job.Status) error { local.Progress(status); return nil }
	}
	status, err := n.Follow(ctx, receipt.ID, show)
	if err == nil && files.outputErr != nil {
		return status, files.outputErr
	}
	if err == nil && status.FailureList != "" {
		status.Failures, err = job.ReadFailures(&files.failures)
	}
	return status, err
}

// listSourceFiles returns the files that a local job reads and that are not listed as inputs or attachments.
func listSourceFiles(request job.Request, scripts []metadata.File) []string {
	names := slices.Clone(request.SourceFiles)
	if slices.Contains(request.Inputs, "-") {
		names = append(names, "-")
	}
	for i, name := range names {
		if name == "-" {
			names[i] = "/dev/stdin" // which may be redirected from a file
		}
	}
	for _, script := range scripts {
		names = append(names, script.Name)
	}
	return names
}

// checkSavable finds out before the work is done that its result could not be written.
func checkSavable(path string) error {
	info, err := os.Stat(path)
	written := filepath.Dir(path)
	switch {
	case path == "":
		return nil
	case err == nil && info.IsDir():
		return job.Errorf(job.Invalid, "--save %v: that is a directory; end it in / for one output for each input", job.Text(path))
	case err == nil:
		written = path
	}
	if err := unix.Access(written, unix.W_OK); err != nil {
		return fmt.Errorf("--save: %v: %w", job.Text(written), err)
	}
	return nil
}

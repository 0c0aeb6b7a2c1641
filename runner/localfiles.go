package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/task"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/jobqueue"
	"github.com/urmia/urmia/metadata"
)

// localFiles gives a job the local disk.
type localFiles struct {
	Local
	save           string
	list, failures bytes.Buffer
	outputErr      error

	// scripts are the files that the commands run without attaching them.
	scripts []metadata.File
	// hashedFiles and hashedVersions are what HashAttachments has read.
	hashedFiles    []metadata.File
	hashedVersions []inplace.Version
}

func (f *localFiles) Write(_ context.Context, product jobqueue.Product, name string, _ []metadata.Lease, fill func(io.Writer) error) (metadata.File, error) {
	var err error
	switch {
	case product == jobqueue.InputList:
		err = fill(&f.list)
	case product == jobqueue.FailureList:
		err = fill(&f.failures)
	case name == f.save || name == f.save+job.PartialSuffix:
		err = f.saveResult(name, fill)
	case product == jobqueue.Result:
		if f.BeforeOutput != nil {
			f.BeforeOutput()
		}
		if err = fill(f.Output); err != nil {
			// Part of it may be out, so it must not be made again.
			f.outputErr, err = err, errors.New(err.Error())
		}
	}
	return metadata.File{}, err
}

// saveResult writes a result or a model. A complete one removes the partial one of an earlier job.
func (f *localFiles) saveResult(name string, fill func(io.Writer) error) error {
	var batch disk.DurableBatch
	if err := batch.Replace(name, func(file *os.File) error { return fill(file) }); err != nil {
		return err
	}
	partialName := f.save + job.PartialSuffix
	_, isRegularFile, _ := inplace.FindLocal(name)
	if _, hasPartial, _ := inplace.FindLocal(partialName); hasPartial && isRegularFile && name == f.save {
		if err := batch.Remove(partialName); err != nil {
			return err
		}
	}
	return batch.Sync()
}

func (f *localFiles) Read(_ context.Context, w io.Writer, _ metadata.File, offset, length int64) error {
	_, err := w.Write(f.list.Bytes()[offset : offset+length])
	return err
}

func (*localFiles) Finder() jobqueue.Finder { return inplace.FindLocal }

func (*localFiles) Stage(_ context.Context, file metadata.File, _ string) (*inplace.Handle, error) {
	return inplace.Open(inplace.Local, file)
}

func (*localFiles) ReadFrom(_ context.Context, w io.Writer, file metadata.File, offset int64) error {
	return inplace.ReadFrom(inplace.Local, w, file, offset)
}

func (f *localFiles) Save(_ context.Context, _ uuid.UUID, outputs []task.Named) error {
	var batch disk.DurableBatch
	var saving errgroup.Group // a file system commits syncs that wait together as one
	for _, output := range outputs {
		if disk.IsAttachmentLink(output.Name) { // later tasks would read the output in place of the attachment
			return fmt.Errorf("%v is the name of an attachment", job.Text(output.Name))
		}
	}
	attachmentsChanged := f.attachmentsChanged()
	for _, output := range outputs {
		provenance := output.Provenance
		if attachmentsChanged {
			provenance = nil
		}
		saving.Go(func() error {
			if err := batch.MakeParents(output.Name); err != nil {
				return err
			}
			return batch.Replace(output.Name, func(file *os.File) error {
				return writeWithProvenance(file, output.Fill, provenance)
			})
		})
	}
	err := saving.Wait()
	return errors.Join(err, batch.Sync())
}

// Download is never needed: tasks work in the user's directory, where the files already are.
func (*localFiles) Download(context.Context, metadata.File, string, os.FileMode) error {
	return errors.ErrUnsupported
}

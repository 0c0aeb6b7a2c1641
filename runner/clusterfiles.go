package runner

import (
	"bytes"
	"context"
	"io"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/storage"
	"github.com/urmia/urmia/internal/task"
	"github.com/urmia/urmia/jobqueue"
	"github.com/urmia/urmia/metadata"
)

// clusterFiles gives jobs the cluster's storage.
type clusterFiles struct{ *storage.Service }

func (f clusterFiles) Write(ctx context.Context, _ jobqueue.Product, name string, leases []metadata.Lease, fill func(io.Writer) error) (metadata.File, error) {
	upload, err := f.NewUpload(ctx, 0, leases...)
	if err != nil {
		return metadata.File{}, err
	}
	defer upload.Close()
	upload.MadeHere = true
	file, err := upload.Add(name, fill)
	if err == nil {
		err = upload.Finish()
	}
	return file, err
}

func (f clusterFiles) Finder() jobqueue.Finder {
	catalog := f.Catalog.Reader()
	return func(name string) (metadata.File, bool, error) {
		if err := metadata.CheckWritable(name); err != nil {
			return metadata.File{}, false, err
		}
		return catalog.Lookup(name)
	}
}

func (f clusterFiles) ReadFrom(ctx context.Context, w io.Writer, file metadata.File, offset int64) error {
	return f.Read(ctx, w, file, offset, file.Size-offset)
}

func (f clusterFiles) HashAttachments(ctx context.Context, attachments []metadata.File) ([]byte, error) {
	return hashContents(attachments, func(w io.Writer, file metadata.File) error { return f.ReadFrom(ctx, w, file, 0) })
}

// HasProvenance need not read the object: writing its name again makes a new catalog entry.
func (clusterFiles) HasProvenance(_ context.Context, output metadata.File, provenance []byte) bool {
	return bytes.Equal(output.Provenance, provenance)
}

func (f clusterFiles) Save(ctx context.Context, jobID uuid.UUID, outputs []task.Named) error {
	// The lease covers only the upload. The job's own lease would keep replaced versions until the job ends.
	lease, err := f.Catalog.Hold(metadata.ForUpload)
	if err != nil {
		return err
	}
	defer f.Catalog.Drop(lease)
	upload, err := f.NewUpload(ctx, 0, lease)
	if err != nil {
		return err
	}
	defer upload.Close()
	update := metadata.Update{Guard: []coord.Op{lease.Check(), jobqueue.WhileRunning(jobID).Check()}}
	for _, output := range outputs {
		entry := metadata.File{Name: output.Name, Version: uuid.Must(uuid.NewV7()), Provenance: output.Provenance}
		file, err := upload.AddFile(entry, output.Fill)
		if update.Put = append(update.Put, file); err != nil {
			return err
		}
	}
	if err := upload.Finish(); err != nil {
		return err
	}
	superseded, err := f.findSupersededCheckpoints(outputs)
	if err != nil {
		return err
	}
	if err := f.Catalog.Apply(update); err != nil {
		return err
	}
	for _, checkpoint := range superseded {
		f.CollectNow(ctx, checkpoint)
	}
	return nil
}

// findSupersededCheckpoints returns the checkpoints that outputs replace. A training can make them faster
// than the collector's sweeps delete them.
func (f clusterFiles) findSupersededCheckpoints(outputs []task.Named) (checkpoints []metadata.File, err error) {
	for _, output := range outputs {
		if !output.IsCheckpoint {
			continue
		}
		checkpoint, exists, err := f.Catalog.Reader().Lookup(output.Name)
		if err != nil {
			return nil, err
		}
		if exists {
			checkpoints = append(checkpoints, checkpoint)
		}
	}
	return checkpoints, nil
}

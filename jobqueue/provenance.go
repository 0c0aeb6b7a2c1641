package jobqueue

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// The provenance of a per-input output is a hash of the command and of the input's name and version.
// Every job with per-input outputs records it, and --resume skips an input only if its output has it.

// provenanceSize keeps catalog entries and input lists small.
const provenanceSize = 16

// hashCommand hashes all that can affect the job's outputs, other than the inputs.
func (q *Queue) hashCommand(ctx context.Context, j *Job) (hash []byte, usesIndex bool, err error) {
	// Fields are left out one by one, so that a new field counts by default.
	definition := j.Definition
	definition.Name, definition.Owner, definition.Save = "", "", ""
	definition.Resume, definition.KeepGoing, definition.Hidden, definition.Deadline = false, false, false, 0
	definition.Phases = slices.Clone(definition.Phases)
	var attachments []metadata.File
	// The directory of an uploaded attachment differs with each job, and tasks see only the base name.
	addAttachment := func(name job.Text) job.Text {
		attachments = append(attachments, j.Sent[name])
		return job.Text(path.Base(string(name)))
	}
	for i := range definition.Phases {
		phase := &definition.Phases[i]
		phase.Timeout, phase.TaskMemory, phase.OutputLimit, phase.Retries, phase.CPUs = 0, 0, 0, 0, 0
		phase.Files = slices.Clone(phase.Files)
		for k, name := range phase.Files {
			phase.Files[k] = addAttachment(name)
		}
		if phase.From != "" {
			phase.From = addAttachment(phase.From)
		}
	}
	contentHash, err := q.Files.HashAttachments(ctx, attachments)
	if err != nil || contentHash == nil {
		return nil, false, err
	}
	encoded, _ := json.Marshal(definition) // plain data
	usesIndex = bytes.Contains(encoded, []byte("URMIA_INDEX")) || bytes.Contains(encoded, []byte("mapreduce_task_"))
	return hashValues(encoded, contentHash), usesIndex, nil
}

func hashValues(values ...any) []byte {
	hash := sha256.Sum256(codec.Marshal(values))
	return hash[:]
}

// assignProvenance sets the provenance of each input's output. It stays nil if the version is unknown.
func (q *Queue) assignProvenance(ctx context.Context, j *Job, inputs []Input) error {
	commandHash, usesIndex, err := q.hashCommand(ctx, j)
	if err != nil {
		return err
	}
	files := make([]metadata.File, len(inputs))
	for i, in := range inputs {
		files[i] = in.File
	}
	versions, err := q.Files.StatVersions(ctx, files)
	if err != nil {
		return err
	}
	for i := range inputs {
		in := &inputs[i]
		in.setOutputProvenance(nil)
		hasVersion := in.Integer || in.File.IsObject() || versions[i].Inode != 0
		if commandHash == nil || !hasVersion {
			continue
		}
		index := 0
		if usesIndex {
			index = in.Index
		}
		codecSuffix := path.Ext(in.Save)
		hash := hashValues(commandHash, path.Clean(in.File.Name), in.File.Version, versions[i], index, codecSuffix)
		in.setOutputProvenance(hash[:provenanceSize])
	}
	return nil
}

// dropUpToDate leaves out the inputs whose outputs have the expected provenance. existing has the outputs
// that exist, by position in inputs.
func (q *Queue) dropUpToDate(ctx context.Context, inputs []Input, existing map[int]metadata.File) (
	remaining []Input, notes []string, err error,
) {
	upToDate := make([]bool, len(inputs))
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for i, output := range existing {
		checks.Go(func() error {
			expected := inputs[i].OutputProvenance()
			upToDate[i] = expected != nil && q.Files.HasProvenance(ctx, output, expected)
			return context.Cause(ctx)
		})
	}
	if err := checks.Wait(); err != nil {
		return nil, nil, err
	}
	remaining = inputs[:0]
	for i, in := range inputs {
		if !upToDate[i] {
			remaining = append(remaining, in)
		}
	}
	skippedCount := len(inputs) - len(remaining)
	if skippedCount > 0 {
		notes = append(notes, fmt.Sprintf("%d of %d outputs exist already", skippedCount, len(inputs)))
	}
	if staleCount := len(existing) - skippedCount; staleCount > 0 {
		notes = append(notes, fmt.Sprintf(
			"%d output(s) are made again: the input, command or output has changed, or no provenance is recorded",
			staleCount))
	}
	return remaining, notes, nil
}

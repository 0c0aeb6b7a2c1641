package jobqueue

import (
	"context"
	"fmt"
	"path"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// outputName returns where the output for a file goes, if the job saves one for each.
func outputName(d job.Definition, matchedBy string, file metadata.File) string {
	if d.SavePattern() == "" || file.Unreachable != "" {
		return ""
	}
	matchedBy, name := path.Clean(matchedBy), path.Clean(file.Name)
	fixed := metadata.Parent(matchedBy, name)
	if matchedBy == "." || name != matchedBy && metadata.Below(name, matchedBy) {
		fixed = matchedBy
	}
	below, _ := filepath.Rel(fixed, name) // it is below
	if decode.Needed(below) && !d.Phases[0].Raw {
		below = below[:len(below)-len(path.Ext(below))]
	}
	return d.OutputName(below)
}

// An identity tells a file from others. An input may go by another name than the output's, through a
// link or a different path, and may be growing.
type identity struct {
	version       uuid.UUID
	device, inode uint64
}

func identify(f metadata.File) identity { return identity{f.Version, f.Device, f.Inode} }

// A protectedFile is a file that a job reads, and so must not replace.
type protectedFile struct {
	identity identity
	role     string
	name     job.Text
}

func protect(role string, file metadata.File) protectedFile {
	return protectedFile{identity: identify(file), role: role, name: job.Text(file.Name)}
}

func (f protectedFile) String() string { return fmt.Sprintf("the %s %v", f.role, f.name) }

// listProtectedFiles returns what a job reads besides its inputs. It leaves out the model of a train
// phase's --from, which the new model may replace.
func listProtectedFiles(j *Job, sourceFiles []string, find Finder) (files []protectedFile) {
	for _, name := range sourceFiles {
		if file, exists, _ := find(name); exists {
			files = append(files, protect("job's source file", file))
		}
	}
	for _, phase := range j.Definition.Phases {
		for _, name := range phase.Files {
			files = append(files, protect("attachment", j.Sent[name]))
		}
		if phase.Predicts() {
			files = append(files, protect("model", j.Sent[phase.From]))
		}
	}
	return files
}

func indexProtectedFiles(inputs []Input, others []protectedFile) map[identity]protectedFile {
	index := make(map[identity]protectedFile, len(inputs)+len(others))
	for _, file := range others {
		index[file.identity] = file
	}
	for _, in := range inputs {
		index[identify(in.File)] = protect("input", in.File)
	}
	return index
}

// checkResultName refuses a job whose one result would replace a file that it reads. A partial result has
// a second name, whose file a complete result removes.
func checkResultName(d job.Definition, inputs []Input, find Finder, others ...protectedFile) error {
	existing, exists, err := find(string(d.SaveAs()))
	if err != nil {
		return coord.Ignore(err, job.Conflict) // a device or a pipe loses nothing
	}
	read := indexProtectedFiles(inputs, others)
	if file, isRead := read[identify(existing)]; exists && isRead {
		return job.Errorf(job.Invalid, "--save %v would replace %v; save the result under another name", d.Save, file)
	}
	partial, exists, err := find(string(d.SaveAs()) + job.PartialSuffix)
	if err != nil && d.KeepGoing {
		return err
	}
	if file, isRead := read[identify(partial)]; exists && isRead {
		return job.Errorf(job.Invalid, "--save %v would replace or remove %v, which has the name of its partial result",
			d.Save, file)
	}
	return nil
}

// unsaved checks the names of the inputs' outputs. For a job that resumes, it returns the outputs that
// exist, by position in inputs; all other inputs are unsaved.
func unsaved(d job.Definition, inputs []Input, find Finder, others ...protectedFile) (map[int]metadata.File, error) {
	read := indexProtectedFiles(inputs, others)
	outputs, written := map[int]metadata.File{}, map[string]job.Text{}
	for i, in := range inputs {
		if in.Save == "" {
			continue
		}
		input, output := job.Text(in.File.Name), job.Text(in.Save)
		if other, taken := written[path.Clean(in.Save)]; taken {
			return nil, job.Errorf(job.Invalid, "the outputs for %v and %v would both be %v", other, input, output)
		}
		written[path.Clean(in.Save)] = input
		existing, exists, err := find(in.Save)
		if err != nil {
			return nil, err
		}
		if !exists {
			continue
		}
		if file, isRead := read[identify(existing)]; isRead {
			return nil, job.Errorf(job.Invalid, "the output for %v would replace %v", input, file)
		}
		if d.Resume {
			outputs[i] = existing
		}
	}
	return outputs, nil
}

// planOutputs checks what the job would save, and returns the inputs that need a task.
func (q *Queue) planOutputs(ctx context.Context, j *Job, sourceFiles []string, inputs []Input) (
	remaining []Input, notes []string, err error,
) {
	if j.Definition.Save == "" {
		return inputs, nil, nil
	}
	find := q.Files.Finder()
	protected := listProtectedFiles(j, sourceFiles, find)
	if j.Definition.SaveAs() != "" {
		return inputs, nil, checkResultName(j.Definition, inputs, find, protected...)
	}
	existing, err := unsaved(j.Definition, inputs, find, protected...)
	if err != nil {
		return nil, nil, err
	}
	if err := q.assignProvenance(ctx, j, inputs); err != nil {
		return nil, nil, err
	}
	return q.dropUpToDate(ctx, inputs, existing)
}

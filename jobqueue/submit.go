package jobqueue

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

const (
	// maxInlineList is the longest list of inputs that is not worth a blob of its own.
	maxInlineList = 8 << 10
	// maxBatches keeps the list of a job's commits within what ZooKeeper can send.
	maxBatches = 10_000
)

// Submit starts a job under the caller's id, with this node as its driver. A repeat does nothing, and
// another request with the same id is a Conflict.
func (q *Queue) Submit(ctx context.Context, id uuid.UUID, r job.Request) (_ job.Receipt, err error) {
	if err := r.Validate(); err != nil {
		return job.Receipt{}, err
	}
	if r.Phases, err = command.WithModels(r.Phases); err != nil {
		return job.Receipt{}, err
	}
	if err := q.Executor.Check(r.Definition); err != nil {
		return job.Receipt{}, err
	}
	// A program of the user's may have its work in itself.
	if first := r.Phases[0]; len(r.Inputs) == 0 && r.Range == nil && !r.Open && (first.Kind() != job.Train || first.BuiltIn()) {
		return job.Receipt{}, job.Errorf(job.Invalid, "the job has no inputs")
	}
	receipt, err := q.submitSmall(ctx, id, r)
	if err != nil {
		receipt, err = q.submitHolding(ctx, id, r)
	}
	if err != nil {
		// The inputs may have gone since an earlier try that worked.
		return q.ResolveRepeat(id, r, err)
	}
	return receipt, nil
}

func (q *Queue) submitHolding(ctx context.Context, id uuid.UUID, r job.Request) (_ job.Receipt, err error) {
	hold, err := q.Catalog.Hold(metadata.ForResolving)
	if err != nil {
		return job.Receipt{}, err
	}
	defer q.dropUnless(&err, hold)
	return q.create(ctx, id, r, q.Files.Matcher(), hold, func() []coord.Op { return []coord.Op{hold.Release()} })
}

// create resolves a request and creates its job. The write also has what guard then returns.
func (q *Queue) create(ctx context.Context, id uuid.UUID, r job.Request, match Matcher, hold metadata.Lease, guard func() []coord.Op) (_ job.Receipt, err error) {
	j := &Job{ID: id, Definition: r.Definition, Created: time.Now(), RequestHash: hashRequest(r)}
	if j.Sent, err = resolveSent(ctx, match, r.Phases); err != nil {
		return job.Receipt{}, err
	}
	first, receipt, err := q.prepare(ctx, j, match, r, hold)
	if err != nil {
		return job.Receipt{}, err
	}

	d := q.newDriver(j)
	d.intake = intake{Inputs: first.Inputs, Tasks: first.Tasks, Batches: len(first.Cuts), Closed: !r.Open}
	d.addRequest(id.String(), first)
	// One write creates the job and queues its first batches.
	err = d.place(d.placeInputs(q.View.Now()), append(guard(),
		coord.Create(jobPath(id), codec.Marshal(j)),
		coord.Create(leadPath(id), codec.Marshal(d.lead)),
		coord.Create(commitsPath(id), nil),
		coord.Create(intakePath(id), codec.Marshal(d.intake)),
		coord.Create(intakePath(id)+"/"+id.String(), codec.Marshal(first)))...)
	if d.version > 0 {
		q.log().Info().Stringer("job", id).Int("inputs", receipt.Inputs).Msg("job submitted")
		if err != nil {
			d = nil
		}
		q.drive(id, d)
		return receipt, nil
	}
	return receipt, err
}

func (q *Queue) dropUnless(failure *error, hold metadata.Lease) {
	if *failure != nil {
		q.Catalog.Drop(hold)
	}
}

func resolveSent(ctx context.Context, match Matcher, phases []job.Phase) (map[job.Text]metadata.File, error) {
	sent := map[job.Text]metadata.File{}
	for _, phase := range phases {
		for _, name := range append(slices.Clip(phase.Files), phase.From) {
			if name == "" {
				continue
			}
			if err := job.RefuseURLs(name); err != nil {
				return nil, err
			}
			files, _, err := match(ctx, string(name), metadata.MatchOptions{})
			if err = errors.Join(err, metadata.Reachable(files)); err != nil {
				return nil, err
			}
			if len(files) == 0 {
				return nil, metadata.NoMatch(string(name))
			}
			if len(files) > 1 || files[0].Name != string(name) {
				return nil, job.Errorf(job.Invalid, "%v: only single files can be sent to nodes", name)
			}
			sent[name] = files[0]
		}
	}
	return sent, nil
}

// tasksOf turns a request's inputs into those of tasks.
func (q *Queue) tasksOf(ctx context.Context, j *Job, match Matcher, r job.Request) (inputs []Input, receipt job.Receipt, err error) {
	if r.Range != nil {
		inputs, err = integers(j.Definition, *r.Range)
	} else {
		inputs, receipt.Notes, err = resolve(ctx, match, j.Definition, r.Inputs)
	}
	if err == nil && j.Definition.SavePattern() == "" { // otherwise each name has an output of its own
		var notes []string
		inputs, notes, err = q.dropAliases(ctx, inputs)
		receipt.Notes = append(receipt.Notes, notes...)
	}
	if err == nil {
		var notes []string
		inputs, notes, err = q.planOutputs(ctx, j, r.SourceFiles, inputs)
		receipt.Notes = append(receipt.Notes, notes...)
	}
	if receipt.ID, receipt.Inputs = j.ID, len(inputs); err == nil {
		inputs, err = cutPieces(j, inputs)
	}
	return inputs, receipt, err
}

// prepare resolves and splits one request's inputs, and stores their list.
func (q *Queue) prepare(ctx context.Context, j *Job, match Matcher, given job.Request, hold metadata.Lease) (r request, receipt job.Receipt, err error) {
	inputs, receipt, err := q.tasksOf(ctx, j, match, given)
	cluster := q.View.Now()
	if err == nil && !cluster[q.Self.ID].Up {
		err = coord.ErrSessionLost
	}
	if err != nil {
		return r, receipt, err
	}
	p := commandPace
	if j.allBuiltIn() {
		p = builtInPace
	}
	r.Inputs, r.Tasks = receipt.Inputs, len(inputs)
	r.VersionRange = computeVersionRange(inputs)
	var list []byte
	for _, share := range split(inputs, cluster, p) {
		encoded := codec.Marshal(share.inputs)
		share.Offset, share.Length = int64(len(list)), int64(len(encoded))
		r.Cuts, list = append(r.Cuts, share.Cut), append(list, encoded...)
	}
	switch {
	case len(list) <= maxInlineList:
		for i, cut := range r.Cuts {
			r.Cuts[i].Inline = list[cut.Offset:][:cut.Length]
		}
	case hold == "":
		err = errNotSmall
	default:
		r.List, err = q.store(ctx, InputList, "", []metadata.Lease{hold, WhileRunning(j.ID)}, func(w io.Writer) error {
			_, err := w.Write(list)
			return err
		})
	}
	return r, receipt, err
}

// store stores a product. A holder that fails is passed over the second time.
func (q *Queue) store(ctx context.Context, product Product, name string, leases []metadata.Lease, fill func(io.Writer) error) (metadata.File, error) {
	file, err := q.Files.Write(ctx, product, name, leases, fill)
	if errors.Is(err, job.Unavailable) {
		return q.Files.Write(ctx, product, name, leases, fill)
	}
	return file, err
}

// readInputs returns the inputs of a batch of the first stage.
func (q *Queue) readInputs(ctx context.Context, batch Batch) ([]Input, error) {
	encoded := bytes.NewBuffer(batch.Cut.Inline)
	if batch.Cut.Inline == nil {
		if err := q.Files.Read(ctx, encoded, batch.List, batch.Cut.Offset, batch.Cut.Length); err != nil {
			return nil, err
		}
	}
	inputs, err := codec.Decode[[]Input](encoded.Bytes())
	for i := range inputs {
		inputs[i].Index += batch.FirstTask
	}
	return inputs, err
}

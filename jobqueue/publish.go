package jobqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/meter"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// publish stores the last stage's outputs, and names them in the write that ends the job. If it
// reports that the job has not ended, the driver decides again.
func (d *driver) publish(ctx context.Context, next decision, nodesChanged coord.Changed) (ended bool, err error) {
	for giveUp := time.Now().Add(d.HolderWait); ; {
		err = d.tryPublish(ctx, next, []coord.Op{d.leading()})
		lost, isLost := errors.AsType[*shuffle.LostError](err)
		switch {
		case err == nil, errors.Is(err, coord.ErrSessionLost), coord.IsConflict(err):
			return err == nil, err
		case ctx.Err() != nil:
			return false, context.Cause(ctx)
		case isLost:
			if await.AtMost(ctx, d.LossGrace, nodesChanged) {
				d.unreadable = &Loss{lost.Attempts, lost.Error()}
			}
			return false, nil
		case !errors.Is(err, job.Unavailable) || time.Now().After(giveUp):
			return true, d.fail("cannot store the result: " + err.Error())
		case !await.AtMost(ctx, retryPause, nodesChanged):
			return false, nil
		}
	}
}

// tryPublish ends the job in a write that also has the guard.
func (d *driver) tryPublish(ctx context.Context, next decision, guard []coord.Op) error {
	definition, sources, final := d.job.Definition, next.result, d.summary(d.View.Now())
	last := definition.Phases[len(definition.Phases)-1]
	newlines := shuffle.Between
	if last.Raw {
		newlines = shuffle.Never
	}
	var update metadata.Update
	store := func(product Product, part shuffle.Part, newlines shuffle.Newlines, saveAs job.Text, base string) (job.Text, error) {
		name := cmp.Or(string(saveAs), metadata.JobDir(definition.Owner, d.id)+"/"+base)
		fill := func(w io.Writer) error {
			if next.merge && part == shuffle.Lines {
				return d.mergeInto(ctx, w, sources, &final)
			}
			return d.Outputs.Join(ctx, w, d.id, sources, part, newlines)
		}
		var compressed bool
		if saveAs != "" { // the name of a partial result has another suffix
			fill = decode.EncodeAndReport(string(definition.Save), fill, &compressed)
		}
		file, err := d.store(ctx, product, name, []metadata.Lease{WhileRunning(d.id)}, fill)
		if file.IsObject() {
			update.Put = append(update.Put, file)
		}
		switch product {
		case Result:
			final.ResultVersion, final.ResultCompressed = file.Version, compressed
		case Model:
			final.ModelVersion = file.Version
		}
		return job.Text(name), err
	}

	saveResultAs, err := d.chooseResultName(final.FailureCount)
	if err != nil {
		return err
	}
	if saveResultAs != "" && final.FailureCount == 0 {
		update.Remove = []string{string(saveResultAs) + job.PartialSuffix}
	}
	// A model is what --save means, whatever phases follow its own.
	has := func(part shuffle.Part) bool {
		return slices.ContainsFunc(sources, func(source shuffle.Source) bool { return source.Sizes[part] > 0 })
	}
	trains := slices.ContainsFunc(definition.Phases, func(p job.Phase) bool { return p.Kind() == job.Train })
	if trains && saveResultAs != "" && !has(shuffle.Model) && (!has(shuffle.Lines) || strings.HasSuffix(string(definition.Save), ".npz")) {
		return fmt.Errorf("the training made no tables, so %v is left as it was", definition.Save)
	}
	if has(shuffle.Model) {
		final.Model, err = store(Model, shuffle.Model, shuffle.Never, saveResultAs, "model.npz")
		saveResultAs = ""
	}
	if err == nil && final.FailureCount > len(final.Failures) {
		final.FailureList, err = store(FailureList, shuffle.Failures, shuffle.Never, "", "failures.jsonl")
	}
	if err == nil {
		final.Result, err = store(Result, shuffle.Lines, newlines, saveResultAs, "result")
	}
	if err != nil {
		return err
	}
	endState, endCounter := job.Done, meter.JobsDone
	if final.FailureCount > 0 {
		endState, endCounter = job.Failed, meter.JobsFailed
	}
	update.Guard = []coord.Op{WhileRunning(d.id).Check()}
	update.Finish = append(slices.Clip(guard), d.job.end(final, endState))
	if err = d.Catalog.Apply(update); err == nil {
		d.noteEnd(endState, endCounter)
	}
	return err
}

// chooseResultName returns the name that --save gives the result, or "" if the job has no such name.
func (d *driver) chooseResultName(failureCount int) (job.Text, error) {
	name := d.job.Definition.SaveAs()
	if name == "" || failureCount == 0 {
		return name, nil
	}
	_, _, err := d.Files.Finder()(string(name))
	if errors.Is(err, job.Conflict) {
		return name, nil // a device or a pipe stores nothing that could pass for complete
	}
	return name + job.PartialSuffix, err
}

// maxMergers work outside the slots, and keep up with a result's one stream.
const maxMergers = 4

// mergeInto does the work of a final @sort, and counts it as that phase's.
func (d *driver) mergeInto(ctx context.Context, w io.Writer, sources []shuffle.Source, final *job.Status) error {
	started := time.Since(d.job.Created)
	counters, err := d.Outputs.MergeAll(ctx, w, d.id, sources, min(d.Self.Slots, maxMergers))
	if err != nil {
		return err
	}
	counters.Tasks, counters.OutputBytes = 1, counters.LocalBytes+counters.RemoteBytes
	last := &final.Phases[len(final.Phases)-1]
	last.Counters, last.Nodes[d.Self.Name] = counters, counters
	final.Batches = append(final.Batches, job.Batch{
		Node: d.Self.Name, Phase: len(final.Phases), Start: started.Milliseconds(), End: time.Since(d.job.Created).Milliseconds(), Tasks: 1,
	})
	return nil
}

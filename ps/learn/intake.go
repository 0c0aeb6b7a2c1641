package learn

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// An intake is a classifier's first pass over the text.
//
// It learns on trust: that the first chunk shows all labels, and that they are well mixed. If either
// turns out wrong, the first epoch is made again from the shelf. A single epoch fills no shelf, and
// then reads the text again.
type intake struct {
	*classifier
	census
	numberOf           map[string]uint32 // of each spelling
	previous           int               // the spelling in the row before
	trusting, shelving bool

	parsed       records.Rows
	numbers      []uint32
	merger       merger
	spareKeys    []uint64
	spareValues  []float32
	kept, spared examples
	learnt       int // of the rows in kept
}

func (c *classifier) read() (counts bool, err error) {
	if c.meta.Settings.Epochs != 1 {
		return c.readFrom(c.training.feed, true)
	} else if counts, err = c.readFrom(c.training.feed, false); counts || err != nil {
		return counts, err
	}
	c.training.Rows.Add(-int64(c.rows.count + c.heldOut.count))
	c.heldOut.close()
	c.rows, c.heldOut, c.classes = c.training.newShelf(1-c.meta.Settings.Holdout), c.training.newShelf(c.meta.Settings.Holdout), nil
	return c.readFrom(c.training.again, true)
}

func (c *classifier) readFrom(feed *records.Feed, shelving bool) (counts bool, err error) {
	in := &intake{classifier: c, numberOf: map[string]uint32{}, shelving: shelving}
	chunk, err := in.agreeOnSample(feed)
	if err == nil {
		err = c.begin()
	}
	for in.trusting = len(c.meta.Labels) > 1 && c.epoch == 1; err == nil; {
		if err = in.take(chunk); err == nil {
			_, err = feed.Next(&chunk)
		}
	}
	if err != io.EOF { //nolint:errorlint // one that is wrapped is a file cut short
		return false, err
	}
	if err := in.shelve(&in.kept); err != nil {
		return false, err
	}
	if err := in.shelve(&in.spared); err != nil {
		return false, err
	}
	if err := c.count(); err != nil {
		return false, err
	}
	return in.conclude()
}

// A proposal is what a first chunk shows.
type proposal struct {
	Columns []records.Column
	Labels  model.Labels
	Centers []model.Center
}

// agreeOnSample takes the columns and labels from the first worker that has any rows. It returns the
// chunk that this worker has read for that, which may be empty.
func (in *intake) agreeOnSample(feed *records.Feed) (own records.Chunk, err error) {
	if len(in.training.Chosen) > 0 && in.format.Kind != records.Table {
		return own, errors.New("--columns is for a table, which needs --label COLUMN")
	}
	for proposer := range in.workers {
		var mine proposal
		for proposer == in.Index() && len(mine.Labels) == 0 && err == nil {
			if _, err = feed.Next(&own); err == nil {
				mine, err = in.sample(own)
			}
		}
		if err != nil && err != io.EOF { //nolint:errorlint // as in read
			return own, err
		}
		all, err := ps.GatherValues(in.Worker, mine)
		if err != nil {
			return own, err
		} else if agreed := all[proposer]; len(agreed.Labels) > 0 {
			in.format.Columns, in.meta.Settings.Columns, in.meta.Labels = agreed.Columns, agreed.Columns, in.meta.Labels.With(agreed.Labels...)
			if in.training.From == nil {
				in.meta.State.Centers = agreed.Centers
			}
			break
		}
	}
	return own, nil
}

func (in *intake) sample(chunk records.Chunk) (found proposal, _ error) {
	format := in.format
	if format.Kind == records.Table {
		if err := format.Infer(chunk, in.training.Chosen); err != nil {
			return found, err
		}
	}
	trial := intake{classifier: &classifier{worker: in.worker}, numberOf: map[string]uint32{}}
	err := format.Parse(chunk, &trial.parsed)
	for row := 0; row < len(trial.parsed.Labels) && err == nil; row++ {
		_, err = trial.spelling(row)
	}
	if format.Kind == records.Sparse {
		found.Centers = findCenters(&trial.parsed)
	}
	found.Columns, found.Labels = format.Columns, trial.Spellings
	return found, err
}

var errTooManyClasses = fmt.Errorf("there are more than %d different labels; a classifier's label is a class, not an amount", model.MaxClasses)

// spelling returns the number of a row's label as it is written.
func (in *intake) spelling(row int) (uint32, error) {
	label := in.parsed.Labels[row]
	number, known := in.numberOf[string(label)]
	if !known {
		if err := model.CheckLabel(job.Text(label)); err != nil {
			return 0, in.parsed.ErrorAt(row, err)
		} else if len(in.Spellings) == model.MaxClasses {
			return 0, in.parsed.ErrorAt(row, errTooManyClasses)
		}
		number, in.numberOf[string(label)] = uint32(len(in.Spellings)), uint32(len(in.Spellings))
		in.Spellings, in.Counts, in.Clumps = append(in.Spellings, job.Text(label)), append(in.Counts, 0), append(in.Clumps, 0)
		in.classes = append(in.classes, in.meta.Labels.Index(job.Text(label)))
		in.trusting = in.trusting && in.classes[number] >= 0
	}
	if in.Counts[number]++; int(number) != in.previous {
		in.previous, in.Changes = int(number), in.Changes+1
	}
	return number, nil
}

// take parses a chunk, shelves its rows and learns from them.
func (in *intake) take(chunk records.Chunk) (err error) {
	rows := &in.parsed
	if err := in.format.Parse(chunk, rows); err != nil {
		return err
	} else if len(in.meta.State.Centers) > 0 {
		in.center()
	}
	if in.numbers, err = in.shared.number(rows.Keys, in.numbers, rows.Names); err != nil {
		return err
	}
	if rows.MayRepeat {
		in.merger = append(in.merger, make(merger, len(in.shared.Keys)-len(in.merger))...)
	}
	in.training.Rows.Add(int64(len(rows.Ends)))
	start, holdout := 0, in.meta.Settings.Holdout
	for row, end := range rows.Ends {
		label, err := in.spelling(row)
		if err != nil {
			return err
		}
		features, values, to := in.numbers[start:end], rows.Values[start:end], &in.kept
		// A row is held out by its place and its keys, so it is the same row whichever worker reads it.
		if holdout > 0 && in.draw(uint64(chunk.FirstLine-chunk.Layout.FirstLine+row), xxhash.Sum64(offheap.View[byte](rows.Keys[start:end]))) < holdout {
			to = &in.spared
		}
		if start = end; rows.MayRepeat {
			features, values = in.merger.merge(features, values)
		}
		if to.add(label, features, in.unlessOnes(values)); len(to.features) >= blockFeatures {
			if err := in.shelve(to); err != nil {
				return err
			}
		}
	}
	return in.catchUp()
}

func (c *classifier) unlessOnes(values []float32) []float32 {
	if c.ones.Are(values) {
		return nil
	}
	return values
}

// catchUp learns the rows that have been kept since it was last called.
func (in *intake) catchUp() error {
	first := in.learnt
	if in.learnt = len(in.kept.ends); !in.trusting {
		return nil
	}
	return in.learnFrom(in.kept, first)
}

func (in *intake) shelve(block *examples) error {
	defer block.reset()
	if block == &in.spared {
		return in.heldOut.put(len(block.ends), block.parts()...)
	}
	counts := make([]float64, len(in.Spellings))
	for _, label := range block.labels {
		counts[label]++
	}
	for label, count := range counts {
		in.Clumps[label] += count * count / float64(max(len(block.labels), 1))
	}
	in.Blocks += float64(min(len(block.labels), 1))
	if err := in.catchUp(); err != nil {
		return err
	}
	in.learnt = 0
	if in.shelving {
		return in.rows.put(len(block.ends), block.parts()...)
	}
	in.rows.count += len(block.ends)
	return nil
}

// conclude compares the censuses, and starts again if the trust was misplaced.
func (in *intake) conclude() (counts bool, err error) {
	all, err := ps.GatherValues(in.Worker, in.census)
	if err != nil {
		return false, err
	}
	trusted := in.meta.Labels
	var spellings []job.Text
	for _, theirs := range all {
		spellings = append(spellings, theirs.Spellings...)
	}
	labels := trusted.With(slices.Compact(slices.Sorted(slices.Values(spellings)))...)
	if len(labels) > model.MaxClasses {
		return false, errTooManyClasses
	}
	classOf := map[job.Text]int{}
	whole := census{Counts: make([]float64, len(labels)), Clumps: make([]float64, len(labels))} // by class
	for _, theirs := range all {
		for i, spelling := range theirs.Spellings {
			if _, known := classOf[spelling]; !known {
				classOf[spelling] = labels.Index(spelling)
			}
			whole.Counts[classOf[spelling]] += theirs.Counts[i]
			whole.Clumps[classOf[spelling]] += theirs.Clumps[i]
		}
		whole.Changes, whole.Blocks = whole.Changes+theirs.Changes, whole.Blocks+theirs.Blocks
	}
	if err := checkLabels(labels, whole.Counts); err != nil {
		return false, err
	}
	for i, spelling := range in.Spellings {
		in.classes[i] = classOf[spelling]
	}
	if _, err := in.introduce(); err != nil {
		return false, err
	}
	// One worker's single epoch takes a drift as it comes, as it would if the days were trained in turn.
	inRuns := whole.inRuns() || (in.workers > 1 || in.meta.Epochs > 1) && whole.drifts(float64(in.total))
	if !inRuns && len(labels) == len(trusted) {
		return true, nil
	}
	if in.meta.Labels, in.inOrder = labels, !inRuns; !in.shelving {
		return false, nil
	} else if inRuns {
		err = in.reshuffle()
	}
	if err == nil {
		err = in.begin()
	}
	return false, err
}

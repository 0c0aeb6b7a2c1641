package learn

import (
	"errors"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

const (
	// firstDeviation is that of a new row's factors.
	firstDeviation = 0.05
	// With AutoL2, a row with n ratings has the penalty flatPenalty + prior/n, times the share of the
	// variance that the epoch before left unexplained. It starts low, or no factor would get going.
	// For implicit feedback it stays at implicitShare.
	flatPenalty, prior, firstShare, implicitShare = 0.04, 10, 0.2, 0.25
	// The share is at least sparseShare times the users and items for each rating.
	sparseShare = 3
	// maxItemBoost is lower than a classifier's, whose steps are bounded whatever the error.
	maxItemBoost = 4
	// blockRatings are shuffled together.
	blockRatings = 1 << 16
)

// A factorization predicts a rating as the mean, two biases and a dot product, all in units of the
// ratings' deviation. Each user belongs to one worker; the items are shared.
//
// Implicit feedback is fitted as a rating of 1, beside some random items with a rating of 0.
type factorization struct {
	*worker
	users *replica
	// theirItems has, on worker 0, its numbers for each other worker's items.
	theirItems [][]uint32
	// lastItem is the highest item met so far, and so the last that can be drawn.
	lastItem uint32
	// drawn counts the ratings that this worker has learnt from.
	drawn   int
	squares float64
	ids     float64 // users and items

	userNumbers, itemNumbers       []uint32
	kept, spared, unshelved, batch []vector.Rating
}

func (f *factorization) owner(user uint64) int {
	worker, _ := bits.Mul64(mix(user), uint64(f.workers))
	return int(worker)
}

func (f *factorization) width() int { return vector.Padded(f.meta.Settings.Rank) + vector.Lanes }

func (f *factorization) read() (counts bool, err error) {
	if err := f.begin(); err != nil {
		return false, err
	}
	if err := f.exchange(f.route, f.take); err != nil {
		return false, err
	}
	if err := f.shelve(); err != nil {
		return false, err
	}
	if err := f.count(); err != nil {
		return false, err
	}
	all, err := ps.GatherValues(f.Worker, f.meta.Ratings)
	if err != nil {
		return false, err
	}
	f.meta.Ratings = model.Moments{}
	for _, theirs := range all {
		f.meta.Ratings.Add(theirs)
	}
	if f.meta.Settings.Implicit {
		f.meta.Ratings = model.Moments{Count: 1, Most: 1}
	}
	if f.theirItems, err = f.introduce(); err != nil {
		return false, err
	}
	ids := len(f.users.Keys) - firstRow
	if f.Index() == 0 {
		ids += len(f.shared.Keys) - firstRow
	}
	sums, err := f.sum(float64(ids))
	f.ids = sums[0]
	return true, err
}

// route parses text, and sends each rating to its user's worker.
func (f *factorization) route(send sender) error {
	var chunk records.Chunk
	var rows records.Rows
	for {
		if _, err := f.training.feed.Next(&chunk); err == io.EOF { //nolint:errorlint // one that is wrapped is a file cut short
			return nil
		} else if err != nil {
			return err
		}
		if err := f.format.Parse(chunk, &rows); err != nil {
			return err
		}
		type share struct {
			users, items []uint64
			values       []float32
			names        records.Names
		}
		shares, names, room := make([]share, f.workers), rows.Names, len(rows.Values)/f.workers*9/8
		for i := range shares {
			shares[i] = share{users: make([]uint64, 0, room), items: make([]uint64, 0, room), values: make([]float32, 0, room)}
		}
		for i, value := range rows.Values {
			user, item := rows.Keys[2*i], rows.Keys[2*i+1]
			s := &shares[f.owner(user)]
			if s.users, s.items, s.values = append(s.users, user), append(s.items, item), append(s.values, value); len(names) > 0 {
				s.names.Keep(user, names.Take(user))
				s.names.Keep(item, names.Take(item))
			}
		}
		for to, s := range shares {
			if len(s.values) == 0 {
				continue
			} else if err := send(to, offheap.View[byte](s.users), offheap.View[byte](s.items), offheap.View[byte](s.values), s.names); err != nil {
				return err
			}
		}
	}
}

// take learns from ratings that have come for this worker, and shelves them.
func (f *factorization) take(_ int, letter parts) (err error) {
	users, items, values := offheap.View[uint64](letter[0]), offheap.View[uint64](letter[1]), offheap.View[float32](letter[2])
	if f.userNumbers, err = f.users.number(users, f.userNumbers, letter[3]); err != nil {
		return err
	}
	if f.itemNumbers, err = f.shared.number(items, f.itemNumbers, letter[3]); err != nil {
		return err
	}
	f.kept, f.spared = f.kept[:0], f.spared[:0]
	for i, value := range values {
		rating := vector.Rating{User: f.userNumbers[i], Item: f.itemNumbers[i], Value: value}
		if holdout := f.meta.Settings.Holdout; holdout > 0 && f.draw(users[i], items[i]) < holdout {
			f.spared = append(f.spared, rating)
		} else {
			f.kept = append(f.kept, rating)
		}
	}
	for f.unshelved = append(f.unshelved, f.kept...); len(f.unshelved) >= blockRatings && err == nil; {
		err = f.shelve()
	}
	f.training.Rows.Add(int64(len(values)))
	if err = errors.Join(err, f.heldOut.put(len(f.spared), offheap.View[byte](f.spared))); err != nil || f.epoch > 1 {
		return err
	}
	for i := 0; i < len(f.kept) && !f.meta.Settings.Implicit; i++ {
		value, so := float64(f.kept[i].Value), &f.meta.Ratings
		so.Add(model.Moments{Count: 1, Mean: value, Least: value, Most: value})
		f.kept[i].Value = float32((value - so.Mean) / so.Deviation())
	}
	return f.descend(f.kept, f.descent(model.Moments{}))
}

func (f *factorization) shelve() error {
	block := f.unshelved[:min(len(f.unshelved), blockRatings)]
	defer func() { f.unshelved = slices.Delete(f.unshelved, 0, len(block)) }()
	if f.meta.Settings.Epochs != 1 {
		for i := range block {
			other := f.random.Uint32N(uint32(i + 1))
			block[i], block[other] = block[other], block[i]
		}
	}
	return f.rows.put(len(block), offheap.View[byte](block))
}

// descent returns the settings for ratings that are spread as some are.
func (f *factorization) descent(spread model.Moments) *vector.Descent {
	s := f.meta.Settings
	rate, perFactor, boost := float32(s.Rate), 1/float32(s.Rank), min(f.boost, maxItemBoost)
	d := &vector.Descent{
		Rate: [2]float32{rate, rate * boost}, BiasGain: [2]float32{1, boost}, FactorGain: [2]float32{perFactor, perFactor * boost},
		L2: float32(s.L2), Mean: float32(spread.Mean), PerUnit: float32(1 / spread.Deviation()),
	}
	if share := float32(f.meta.State.Penalty); s.AutoL2 {
		d.L2, d.Prior = flatPenalty*share, prior*share
	}
	if f.epoch == 1 {
		d.Times = [2]float32{1, f.copies}
	}
	return d
}

func (f *factorization) learn(block parts) error {
	return f.descend(offheap.View[vector.Rating](block[0]), f.descent(f.meta.Ratings))
}

// descendAtOnce keeps the ratings and their negatives in the cache.
const descendAtOnce = 1024

func (f *factorization) descend(ratings []vector.Rating, d *vector.Descent) error {
	var marked []uint32
	for len(ratings) > 0 {
		count := min(len(ratings), descendAtOnce, f.untilMark)
		batch := f.withNegatives(ratings[:count], f.started+float64(f.drawn))
		f.squares = vector.Factorize(f.users.cells, f.shared.cells, f.shared.width, batch, d, f.squares)
		f.steps, f.drawn, ratings, marked = f.steps+float64(count*f.workers), f.drawn+count, ratings[count:], marked[:0]
		for _, rating := range batch[len(batch)-len(batch)/count:] {
			marked = append(marked, rating.Item)
		}
		if err := f.advance(count, marked); err != nil {
			return err
		}
	}
	return nil
}

// withNegatives puts some random items after each rating, if they are implicit. Which they are depends
// on how many steps were before.
func (f *factorization) withNegatives(ratings []vector.Rating, steps float64) []vector.Rating {
	if !f.meta.Settings.Implicit {
		return ratings
	}
	f.batch = f.batch[:0]
	for i, rating := range ratings {
		f.batch, f.lastItem = append(f.batch, rating), max(f.lastItem, rating.Item)
		for n := range f.meta.Settings.Negatives {
			drawn := f.draw(uint64(steps)+uint64(i), uint64(f.Index()*maxNegatives+n))
			f.batch = append(f.batch, vector.Rating{User: rating.User, Item: firstRow + uint32(drawn*float64(f.lastItem+1-firstRow))})
		}
	}
	return f.batch
}

func (f *factorization) measure(block parts) {
	d := f.descent(f.meta.Ratings)
	batch := f.withNegatives(offheap.View[vector.Rating](block[0]), 0)
	f.squares = vector.Factorize(f.users.cells, f.shared.cells, f.shared.width, batch, &vector.Descent{Mean: d.Mean, PerUnit: d.PerUnit}, f.squares)
}

func (f *factorization) takeLoss() (loss float64) {
	loss, f.squares = f.squares, 0
	return loss
}

func (f *factorization) endEpoch(mean job.Epoch) (job.Epoch, error) {
	s, unit := f.meta.Settings, f.meta.Ratings.Deviation()
	if s.Implicit {
		unit /= math.Sqrt(float64(1 + s.Negatives))
	} else if s.AutoL2 && f.epoch < min(f.meta.Epochs, f.usualEpochs()) {
		// A model that overfits leaves little unexplained, so the share has a floor, and stops moving in time.
		f.meta.State.Penalty = min(max(mean.Loss, sparseShare*f.ids/float64(f.total+f.meta.Rows)), 1)
	}
	if mean.Loss = unit * math.Sqrt(mean.Loss); mean.Holdout != nil {
		*mean.Holdout = unit * math.Sqrt(*mean.Holdout)
	}
	return mean, f.checkLoss(mean, f.meta.Ratings.Deviation())
}

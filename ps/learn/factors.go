package learn

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// begin gives the worker its replicas: of all items that a model to go on from has, and of its own users.
func (f *factorization) begin() (err error) {
	users, items, width, from := newVocabulary(), newVocabulary(), f.width(), f.training.From
	var userCells, itemCells []float32
	if from != nil {
		if len(from.Users.Cells) != len(from.Users.Bias)*width || len(from.Items.Cells) != len(from.Items.Bias)*width {
			return errNoState
		}
		itemCells, f.lastItem = from.Items.Cells, uint32(firstRow-1+items.AddLines(from.Items.Names))
		f.eachSavedUser(func(user int, line []byte) {
			users.AddLines(line)
			userCells = append(userCells, from.Users.Cells[user*width:][:width]...)
		})
		if len(items.Keys) != int(f.lastItem)+1 || (len(users.Keys)-firstRow)*width != len(userCells) {
			return errNoState
		}
		// The workers' shares are added up again.
		f.meta.Ratings.Count, f.meta.Ratings.Squares = from.Ratings.Count/float64(f.workers), from.Ratings.Squares/float64(f.workers)
	}
	if f.meta.State.Penalty = cmp.Or(f.meta.State.Penalty, firstShare); f.meta.Settings.Implicit {
		f.meta.State.Penalty = implicitShare
	}
	if f.users, err = newReplica(users, width, userCells); err != nil {
		return err
	}
	if f.shared, err = newReplica(items, width, itemCells); err != nil {
		return err
	}
	f.users.start, f.shared.start = f.starter(0), f.starter(maxRank)
	return f.share("items")
}

// eachSavedUser visits this worker's users in the model that the training goes on from.
func (f *factorization) eachSavedUser(visit func(user int, line []byte)) {
	if user := 0; f.training.From != nil {
		for line := range bytes.Lines(f.training.From.Users.Names) {
			if f.owner(records.Key(bytes.TrimSuffix(line, []byte{'\n'}))) == f.Index() {
				visit(user, line)
			}
			user++
		}
	}
}

func (f *factorization) starter(salt uint64) func(key uint64, row []float32) {
	rank, span := f.meta.Settings.Rank, firstDeviation*math.Sqrt(12)
	return func(key uint64, row []float32) {
		for k := range rank {
			row[k] = float32(span * (f.draw(key, salt+uint64(k)) - 0.5))
		}
	}
}

// seen returns the items that each of this worker's users has rated, once each, from starts[user] on.
func (f *factorization) seen() (starts []int64, items []uint32, err error) {
	from, next := f.training.From, make([]int64, len(f.users.Keys)+1)
	each := func(visit func([]vector.Rating)) {
		number := uint32(firstRow)
		f.eachSavedUser(func(user int, _ []byte) {
			f.batch = f.batch[:0]
			for _, item := range from.Seen[from.SeenStarts[user]:from.SeenStarts[user+1]] {
				f.batch = append(f.batch, vector.Rating{User: number, Item: firstRow + item})
			}
			visit(f.batch)
			number++
		})
		for _, s := range []*shelf{f.rows, f.heldOut} {
			if err != nil {
				return
			}
			err = s.each(nil, func(block parts) error {
				visit(offheap.View[vector.Rating](block[0]))
				return nil
			})
		}
	}
	each(func(ratings []vector.Rating) {
		for _, rating := range ratings {
			next[rating.User+1]++
		}
	})
	for user := 1; user < len(next); user++ {
		next[user] += next[user-1]
	}
	starts, items = slices.Clone(next), make([]uint32, next[len(next)-1])
	each(func(ratings []vector.Rating) {
		for _, rating := range ratings {
			items[next[rating.User]] = rating.Item
			next[rating.User]++
		}
	})
	kept, lastUser := int64(0), make([]uint32, len(f.shared.Keys))
	for user := range uint32(len(f.users.Keys)) {
		own := items[starts[user]:next[user]]
		starts[user] = kept
		for _, item := range own {
			if lastUser[item] != user {
				lastUser[item], items[kept] = user, item
				kept++
			}
		}
	}
	starts[len(starts)-1] = kept
	return starts, items[:kept], err
}

func (f *factorization) size() int { return int(f.ids)*f.width() + f.total }

// model sends the users to worker 0, which makes it.
func (f *factorization) model() (*model.Model, error) {
	starts, items, err := f.seen()
	if err != nil {
		return nil, err
	}
	if f.epoch > f.meta.Epochs {
		f.rows.close() // to make room
	}
	m := &model.Model{Meta: f.meta, SeenStarts: []int64{0}}
	if f.Index() == 0 {
		m.Seen = make([]uint32, 0, f.meta.Rows+f.totalHeldOut)
	}
	err = f.exchange(func(send sender) (err error) {
		for some := range slices.Chunk(numbersFrom(firstRow, f.users), max(1, partCells/f.width())) {
			first, end := int(some[0]), int(some[0])+len(some)
			if err := send(0, f.users.AppendLines(nil, some), offheap.View[byte](f.users.cells[first*f.width():end*f.width()]),
				offheap.View[byte](starts[first:end+1]), offheap.View[byte](items[starts[first]:starts[end]])); err != nil {
				return err
			}
		}
		return nil
	}, func(from int, letter parts) error {
		m.Users.Names, m.Users.Cells = append(m.Users.Names, letter[0]...), append(m.Users.Cells, offheap.View[float32](letter[1])...)
		starts := offheap.View[int64](letter[2])
		for _, end := range starts[1:] {
			m.SeenStarts = append(m.SeenStarts, int64(len(m.Seen))+end-starts[0])
		}
		for _, item := range offheap.View[uint32](letter[3]) {
			if from > 0 {
				item = f.theirItems[from][item-1]
			}
			m.Seen = append(m.Seen, item-firstRow)
		}
		return nil
	})
	if err != nil || f.Index() > 0 {
		return nil, err
	}
	m.Items.Names, m.Items.Cells = f.shared.AppendLines(nil, numbersFrom(firstRow, f.shared)), slices.Clone(f.shared.cells[firstRow*f.width():])
	if !f.unscale(&m.Users) || !f.unscale(&m.Items) {
		return nil, f.diverged()
	}
	return m, nil
}

func numbersFrom(first int, r *replica) (numbers []uint32) {
	for number := first; number < len(r.Keys); number++ {
		numbers = append(numbers, uint32(number))
	}
	return numbers
}

// unscale gives a side its factors and biases in the ratings' own unit, and reports whether all are numbers.
func (f *factorization) unscale(side *model.Side) bool {
	rank, unit := f.meta.Settings.Rank, f.meta.Ratings.Deviation()
	side.Factors = make([]float32, 0, len(side.Cells)/f.width()*rank)
	for row := range slices.Chunk(side.Cells, f.width()) {
		tail, scale := row[len(row)-vector.Lanes:], float32(math.Sqrt(unit))
		if tail[vector.RatingsCell] == 0 { // all were held out
			scale = 0
		}
		for _, factor := range row[:rank] {
			side.Factors = append(side.Factors, scale*factor)
		}
		side.Bias = append(side.Bias, float32(unit)*tail[vector.BiasCell])
	}
	return allFinite(side.Factors) && allFinite(side.Bias)
}

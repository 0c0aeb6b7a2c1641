package model

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/records"
)

// A Predictor is a model made ready for use. Several goroutines may use it at once.
type Predictor struct {
	*Model
	// SkipFirst passes over the first line of each input that is not a table.
	SkipFirst bool
	// QuoteNames quotes the labels, users and items in the output that have control characters, for a terminal.
	QuoteNames bool

	features, users, items *records.Vocabulary
	panels                 func() []float32
}

// Open reads a model's file for use.
func Open(data []byte) (_ *Predictor, err error) {
	p := &Predictor{}
	if p.Model, err = Read(data); err != nil {
		return nil, err
	} else if p.Learner != MF {
		p.features, err = p.Vocabulary()
	} else if p.users, err = p.Users.Vocabulary(); err == nil {
		p.items, err = p.Items.Vocabulary()
	}
	p.panels = sync.OnceValue(p.itemPanels)
	return p, err
}

// A batch is a chunk's rows, with what the model makes of them.
type batch struct {
	records.Rows
	// numbers has those of the keys, which for ratings are the users' and then the items'.
	numbers []uint32
	// scores has each row's probabilities, or its rating.
	scores []float64
	keys   []uint64
	text   []byte
}

// manyKeys are not all new to a model by chance.
const manyKeys = 1000

// each scores the inputs' chunks on several goroutines, which also call prepare. It calls take in order.
func (p *Predictor) each(inputs records.Inputs, use records.Use, goroutines int, prepare func(*batch), take func(*batch) error) error {
	format := p.InputFormat(use)
	spelt := map[string]bool{}
	for _, label := range p.Labels {
		spelt[string(label)] = true
	}
	format.SkipFirst, format.IsLabel = p.SkipFirst, func(word []byte) bool { return spelt[string(word)] }
	feed := records.NewFeed(format, inputs)
	defer feed.Close()
	var running sync.WaitGroup
	var failure error
	keys, knowsAny := 0, false
	next, turn := 0, sync.NewCond(new(sync.Mutex))
	for range goroutines {
		running.Go(func() {
			var chunk records.Chunk
			for b, ended := new(batch), false; !ended; {
				number, readErr := feed.Next(&chunk)
				badRow := format.Parse(chunk, &b.Rows)
				p.score(b)
				prepare(b)
				turn.L.Lock()
				for next != number {
					turn.Wait()
				}
				if failure == nil {
					failure = cmp.Or(take(b), badRow, readErr)
					keys, knowsAny = keys+len(b.numbers), knowsAny || slices.ContainsFunc(b.numbers, func(number uint32) bool { return number > 0 })
				}
				next, ended = next+1, failure != nil
				turn.L.Unlock()
				turn.Broadcast()
			}
		})
	}
	if running.Wait(); failure != io.EOF { //nolint:errorlint // one that is wrapped is a file cut short
		return failure
	} else if keys >= manyKeys && !knowsAny {
		return errors.New("the model knows none of the rows' features or ids; it was trained on other data")
	}
	return nil
}

func (p *Predictor) score(b *batch) {
	if b.numbers = offheap.Resized(b.numbers, len(b.Keys)); p.Learner == MF {
		p.scoreRatings(b)
		return
	}
	p.features.Find(b.Keys, b.numbers)
	vectors, start := len(p.Bias), 0
	b.scores = offheap.Resized(b.scores, vectors*len(b.Ends))
	for row, end := range b.Ends {
		scores := b.scores[row*vectors:][:vectors]
		for class := range scores {
			sum := p.Bias[class]
			for i, number := range b.numbers[start:end] {
				if number > 0 {
					sum += p.Weights[int(number-1)*vectors+class] * float64(b.Values[start+i])
				}
			}
			scores[class] = sum
		}
		Softmax(scores)
		start = end
	}
}

func (p *Predictor) scoreRatings(b *batch) {
	count, rank := len(b.Values), p.Settings.Rank
	b.keys, b.scores = offheap.Resized(b.keys, count), offheap.Resized(b.scores, count)
	for side, vocabulary := range []*records.Vocabulary{p.users, p.items} {
		for i := range count {
			b.keys[i] = b.Keys[2*i+side]
		}
		vocabulary.Find(b.keys, b.numbers[side*count:])
	}
	for i := range count {
		user, item, sum := int(b.numbers[i])-1, int(b.numbers[count+i])-1, float32(0)
		if user >= 0 {
			sum += p.Users.Bias[user]
		}
		if item >= 0 {
			sum += p.Items.Bias[item]
		}
		if user >= 0 && item >= 0 {
			others := p.Items.Factors[item*rank:][:rank]
			for k, factor := range p.Users.Factors[user*rank:][:rank] {
				sum += factor * others[k]
			}
		}
		b.scores[i] = min(max(p.Ratings.Mean+float64(sum), p.Ratings.Least), p.Ratings.Most)
	}
}

// likeliest returns a row's class, and the probability that is shown with it.
func likeliest(probabilities []float64) (class int, shown float64) {
	if shown = slices.Max(probabilities); len(probabilities) > 1 {
		return max(slices.Index(probabilities, shown), 0), shown
	} else if shown > 0.5 {
		return 1, shown
	}
	return 0, shown
}

// appendNumber writes six decimals, or six digits of a number that is tiny beside its unit.
func appendNumber(to []byte, value, unit float64) []byte {
	const decimals = 1_000_000
	if unit < 0.01 || !(math.Abs(value) < 1e9) {
		return strconv.AppendFloat(to, value, 'g', 7, 64)
	}
	scaled := int64(math.Round(value * decimals))
	if scaled < 0 {
		to, scaled = append(to, '-'), -scaled
	}
	to = strconv.AppendInt(to, scaled/decimals, 10)
	point := len(to)
	to = strconv.AppendInt(to, decimals+scaled%decimals, 10)
	to[point] = '.'
	return to
}

// endName quotes the name at text[start:] if that is needed, and appends a tab.
func (p *Predictor) endName(text []byte, start int) []byte {
	if p.QuoteNames {
		text = append(text[:start], job.Text(text[start:]).String()...)
	}
	return append(text, '\t')
}

// Predict writes a line for each row, in order. It is the rating; or the label, a tab and the
// probability of the positive class, or of that label if there are more than two.
func (p *Predictor) Predict(w io.Writer, inputs records.Inputs, goroutines int) error {
	unit := p.Ratings.Deviation()
	return p.each(inputs, records.Predicting, goroutines, func(b *batch) {
		b.text = b.text[:0]
		for scores := range slices.Chunk(b.scores, max(len(p.Bias), 1)) {
			class, shown := likeliest(scores)
			if p.Learner != MF {
				b.text = p.endName(append(b.text, p.Labels[class]...), len(b.text))
			}
			b.text = append(appendNumber(b.text, shown, unit), '\n')
		}
	}, func(b *batch) error {
		if len(b.text) == 0 {
			return nil
		}
		_, err := w.Write(b.text)
		return err
	})
}

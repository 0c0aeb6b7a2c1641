package model

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/ps/records"
)

// A choice is an item, by its place in the model, with its score for some user.
type choice struct {
	item  uint32
	score float32
}

// itemPanels lays out each item's factors and bias as vector.Scores wants them.
func (p *Predictor) itemPanels() []float32 {
	rank, items := p.Settings.Rank, len(p.Items.Bias)
	panels := make([]float32, (items+vector.Panel-1)/vector.Panel*vector.Panel*(rank+1))
	for item, bias := range p.Items.Bias {
		column := panels[item/vector.Panel*vector.Panel*(rank+1)+item%vector.Panel:]
		for k, factor := range p.Items.Factors[item*rank:][:rank] {
			column[k*vector.Panel] = factor
		}
		column[rank*vector.Panel] = bias
	}
	return panels
}

// best returns a user's top items, less those that the user has seen. Ties are in the model's order.
// User -1 is a stranger, for whom only the items' biases count.
func (p *Predictor) best(user, top int, scores []float32) (best []choice) {
	rank := p.Settings.Rank
	factors, seen, bias := make([]float32, rank+1), []uint32(nil), float32(0)
	if factors[rank] = 1; user >= 0 {
		copy(factors, p.Users.Factors[user*rank:][:rank])
		seen, bias = p.Seen[p.SeenStarts[user]:p.SeenStarts[user+1]], p.Users.Bias[user]
	}
	vector.Scores(scores, p.panels(), factors)
	bar := float32(math.Inf(-1))
	for _, item := range seen {
		scores[item] = bar
	}
	keepTop := func() {
		slices.SortFunc(best, func(a, b choice) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.item, b.item)) })
		best = best[:min(top, len(best))]
	}
	for item, score := range scores[:len(p.Items.Bias)] {
		if score > bar {
			if best = append(best, choice{uint32(item), score}); len(best)/2 == top {
				keepTop()
				bar = best[top-1].score
			}
		}
	}
	keepTop()
	for i := range best {
		best[i].score += bias
	}
	return best
}

// recommendEach visits the users' top items in order, and finds them on several goroutines.
func (p *Predictor) recommendEach(users []uint64, top, goroutines int, visit func(user int, best []choice) error) error {
	numbers, scores := make([]uint32, len(users)), make([][]float32, goroutines)
	p.users.Find(users, numbers)
	found := make([][]choice, goroutines*max(1, 4096/top))
	for first := 0; first < len(users); first += len(found) {
		found = found[:min(len(found), len(users)-first)]
		var running sync.WaitGroup
		for g := range goroutines {
			running.Go(func() {
				scores[g] = offheap.Resized(scores[g], len(p.panels())/(p.Settings.Rank+1))
				for i := g; i < len(found); i += goroutines {
					found[i] = p.best(int(numbers[first+i])-1, top, scores[g])
				}
			})
		}
		running.Wait()
		for i, best := range found {
			if err := visit(first+i, best); err != nil {
				return err
			}
		}
	}
	return nil
}

// Recommend writes each user's top items, the best first, as lines of user, item and score. It
// returns how many of the users the model does not know.
func (p *Predictor) Recommend(w io.Writer, users []string, top, goroutines int) (strangers int, err error) {
	if p.Learner != MF {
		return 0, errors.New("only a model of @mf can recommend")
	}
	keys, numbers := make([]uint64, len(users)), make([]uint32, len(users))
	for i, user := range users {
		keys[i] = records.Key([]byte(user))
	}
	p.users.Find(keys, numbers)
	out, unit := bufio.NewWriter(w), p.Ratings.Deviation()
	err = p.recommendEach(keys, top, goroutines, func(user int, best []choice) error {
		if numbers[user] == 0 {
			strangers++
		}
		lines := out.AvailableBuffer()
		for _, c := range best {
			lines = p.endName(append(lines, users[user]...), len(lines))
			lines = p.endName(p.items.AppendName(lines, c.item+1), len(lines))
			lines = append(appendNumber(lines, p.Ratings.Mean+float64(c.score), unit), '\n')
		}
		_, err := out.Write(lines)
		return err
	})
	return strangers, cmp.Or(err, out.Flush())
}

package learn

import (
	"math/rand/v2"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/ps"
)

// mixedBlocks is about how many of a worker's blocks are mixed with each other at a time.
const mixedBlocks = 64

// A pile is rows on their way to another worker, to whom only their keys mean anything.
type pile struct {
	labels, ends []uint32
	keys         []uint64
	values       []float32
}

// reshuffle deals the rows of all workers out again at random. It goes in turns, to each of which
// every worker gives the same share of its rows, so each new block has its share of everyone's.
func (c *classifier) reshuffle() error {
	old, classes := c.rows, c.classes
	defer old.close()
	// Labels from elsewhere are classes, and come after this worker's spellings.
	for class := range c.meta.Labels {
		c.classes = append(c.classes, class)
	}
	c.rows, c.reshuffled = &shelf{room: old.room, dir: old.dir}, true
	c.random.Shuffle(len(old.blocks), func(i, j int) { old.blocks[i], old.blocks[j] = old.blocks[j], old.blocks[i] })
	counts, err := ps.GatherValues(c.Worker, len(old.blocks))
	if err != nil {
		return err
	}
	turns, blocks := 1+slices.Max(counts)/mixedBlocks, make([]examples, mixedBlocks)
	for turn := range turns {
		share, keys := *old, c.shared.Keys
		share.blocks = old.blocks[turn*len(old.blocks)/turns : (turn+1)*len(old.blocks)/turns]
		dealer := rand.New(rand.NewPCG(c.random.Uint64(), 0))
		err := c.exchange(func(send sender) error { return deal(&share, keys, classes, make([]pile, c.workers), dealer, send) },
			func(_ int, letter parts) error { return c.takeDealt(letter, blocks, uint32(len(classes))) })
		for i := 0; i < len(blocks) && err == nil; i++ {
			err = c.rows.put(len(blocks[i].ends), blocks[i].parts()...)
			blocks[i].reset()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deal sends each row to a random worker, for each of which there is a pile.
func deal(rows *shelf, keys []uint64, classes []int, piles []pile, random *rand.Rand, send sender) error {
	flush := func(to int) error {
		p := piles[to]
		piles[to] = pile{}
		return send(to, offheap.View[byte](p.labels), offheap.View[byte](p.ends), offheap.View[byte](p.keys), offheap.View[byte](p.values))
	}
	err := rows.each(nil, func(block parts) (err error) {
		e := examplesOf(block)
		for row := 0; row < len(e.ends) && err == nil; row++ {
			to := random.IntN(len(piles))
			p := &piles[to]
			start, end := e.bounds(row)
			for at := start + 1; at < end && e.features[at] != vector.Padding; at++ {
				if p.keys, p.values = append(p.keys, keys[e.features[at]]), append(p.values, 1); len(e.values) > 0 {
					p.values[len(p.values)-1] = e.values[at]
				}
			}
			if p.labels, p.ends = append(p.labels, uint32(classes[e.labels[row]])), append(p.ends, uint32(len(p.keys))); len(p.keys)+len(p.ends) >= blockFeatures {
				err = flush(to)
			}
		}
		return err
	})
	for to := 0; to < len(piles) && err == nil; to++ {
		err = flush(to)
	}
	return err
}

// takeDealt adds each row of a pile to a random one of some blocks.
func (c *classifier) takeDealt(letter parts, blocks []examples, firstLabel uint32) error {
	numbers, err := c.shared.number(offheap.View[uint64](letter[2]), nil, nil)
	if err != nil {
		return err
	}
	labels, values, start := offheap.View[uint32](letter[0]), offheap.View[float32](letter[3]), uint32(0)
	for row, end := range offheap.View[uint32](letter[1]) {
		blocks[c.random.IntN(len(blocks))].add(firstLabel+labels[row], numbers[start:end], c.unlessOnes(values[start:end]))
		start = end
	}
	return nil
}

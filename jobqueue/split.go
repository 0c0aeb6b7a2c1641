package jobqueue

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/naming"
)

const (
	// A batch takes a third of what its node has left, so batches are few and shrink towards the end.
	shrink = 3
	// maxBatchCost bounds the work that goes unreported. It gives way to maxCuts.
	maxBatchCost = 1 << 30
	// maxCuts bounds a request's batches, beyond one for each node, so that they fit in one write.
	maxCuts = 1000
	// maxFallbacks is how many other holders a batch remembers.
	maxFallbacks = 3
)

// A share is a batch in the making.
type share struct {
	Cut
	inputs []Input
}

// A pace is what a job's work costs, in bytes that could be read in that time.
type pace struct{ task, leastBatch int64 }

var (
	commandPace = pace{task: 256 << 10}
	// Built-ins are too quick to need balancing, and each batch ends with writing out all that they hold.
	builtInPace = pace{task: 4 << 10, leastBatch: maxBatchCost}
)

func (p pace) cost(in Input) int64 { return in.Size() + p.task }

// split gives each input to a live holder, evens out the bytes for each slot, and cuts each node's
// inputs into batches. One with no live holder goes to any live node,
// which waits for one.
func split(inputs []Input, cluster naming.Cluster, p pace) []share {
	cluster = cluster.Excluding(func(node naming.Node) bool { return node.DiskFull })
	var everyone []uuid.UUID
	for _, node := range cluster.Live() {
		everyone = append(everyone, node.ID)
	}
	var total int64
	order, choices := make([]int, len(inputs)), make([][]uuid.UUID, len(inputs))
	for i, in := range inputs {
		holders := in.File.Holders
		order[i], total, choices[i] = i, total+p.cost(in), holders
		if !cluster.AnyUp(holders) {
			choices[i] = everyone
		} else if slices.ContainsFunc(holders, func(id uuid.UUID) bool { return !cluster[id].Up }) {
			choices[i] = slices.DeleteFunc(slices.Clone(holders), func(id uuid.UUID) bool { return !cluster[id].Up })
		}
	}
	if p.leastBatch = max(p.leastBatch, total/maxCuts); len(everyone) == 1 {
		return cutShare(everyone[0], inputs, p)
	}
	// Inputs with the least choice go first, then the large ones: the rest can make up for them.
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(len(choices[a])-len(choices[b]), cmp.Compare(inputs[b].Size(), inputs[a].Size()), a-b)
	})
	load, assigned := map[uuid.UUID]float64{}, map[uuid.UUID][]Input{}
	for _, i := range order {
		after := func(id uuid.UUID) float64 {
			return load[id] + float64(p.cost(inputs[i]))/float64(max(cluster[id].Slots, 1))
		}
		best := slices.MinFunc(choices[i], func(a, b uuid.UUID) int { return cmp.Compare(after(a), after(b)) })
		load[best], assigned[best] = after(best), append(assigned[best], inputs[i])
	}
	var shares []share
	for _, node := range everyone {
		shares = append(shares, cutShare(node, assigned[node], p)...)
	}
	return shares
}

func cutShare(node uuid.UUID, inputs []Input, p pace) (shares []share) {
	// Files that have their other copy on the same node stay together, so a batch can move as one.
	otherHolder := func(in Input) []byte {
		if at := slices.IndexFunc(in.File.Holders, func(id uuid.UUID) bool { return id != node }); at >= 0 {
			return in.File.Holders[at][:]
		}
		return nil
	}
	slices.SortFunc(inputs, func(a, b Input) int { return cmp.Or(bytes.Compare(otherHolder(a), otherHolder(b)), a.Index-b.Index) })
	var left int64
	for _, in := range inputs {
		left += p.cost(in)
	}
	for len(inputs) > 0 {
		cut, taken, held := Cut{Anywhere: inputs[0].Integer}, int64(0), map[uuid.UUID]int64{}
		for wanted := max(min(left/shrink, maxBatchCost), p.leastBatch, 1); cut.Tasks < len(inputs) && taken < wanted; cut.Tasks++ {
			in := inputs[cut.Tasks]
			taken, cut.Bytes = taken+p.cost(in), cut.Bytes+in.Size()
			for _, holder := range in.File.Holders {
				held[holder] += p.cost(in)
			}
		}
		delete(held, node)
		fallbacks := slices.SortedFunc(maps.Keys(held), func(a, b uuid.UUID) int {
			return cmp.Or(cmp.Compare(held[b], held[a]), bytes.Compare(a[:], b[:]))
		})
		cut.Holders = append([]uuid.UUID{node}, fallbacks[:min(len(fallbacks), maxFallbacks)]...)
		for _, fallback := range cut.Holders[1:] {
			if held[fallback] == taken {
				cut.Peers++
			}
		}
		shares = append(shares, share{cut, inputs[:cut.Tasks]})
		inputs, left = inputs[cut.Tasks:], left-taken
	}
	return shares
}

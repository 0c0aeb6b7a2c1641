package jobqueue

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

func node(n int) uuid.UUID { return uuid.UUID{byte(n)} }

// clusterOf returns nodes n1, n2 and so on, all up, with two slots each.
func clusterOf(count int) naming.Cluster {
	cluster := naming.Cluster{}
	for n := 1; n <= count; n++ {
		cluster[node(n)] = naming.Node{ID: node(n), Incarnation: uuid.New(), Name: fmt.Sprint("n", n), Slots: 2, Up: true}
	}
	return cluster
}

func stop(cluster naming.Cluster, id uuid.UUID) {
	stopped := cluster[id]
	stopped.Up = false
	cluster[id] = stopped
}

func TestSplitGivesEachFileOnceToALiveHolder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster := clusterOf(5)
		anyNode := rapid.Map(rapid.IntRange(1, 5), node)
		for _, id := range rapid.SliceOfN(anyNode, 0, 4).Draw(t, "down") {
			stop(cluster, id)
		}
		files := rapid.SliceOf(rapid.Custom(func(t *rapid.T) metadata.File {
			holders := rapid.SliceOfNDistinct(anyNode, 1, 3, rapid.ID).Draw(t, "holders")
			return metadata.File{Size: rapid.Int64Range(0, 1<<32).Draw(t, "size"), Holders: holders}
		})).Draw(t, "files")

		times := make([]int, len(files))
		for _, share := range split(inputsOf(files), cluster, commandPace) {
			for _, in := range share.inputs {
				times[in.Index]++
				check.Equal(t, cluster[share.Holders[0]].Up, true)
				check.Equal(t, slices.Contains(in.File.Holders, share.Holders[0]), cluster.AnyUp(in.File.Holders))
			}
		}
		check.Equal(t, times, slices.Repeat([]int{1}, len(files)))
	})
}

func TestSplitEvensOutBytesInFewShrinkingBatches(t *testing.T) {
	var files []metadata.File
	for i := range 30_000 {
		files = append(files, metadata.File{Size: 4000, Holders: []uuid.UUID{node(1 + i%2), node(3)}})
	}
	sizes := map[uuid.UUID][]int{}
	for _, share := range split(inputsOf(files), clusterOf(3), commandPace) {
		sizes[share.Holders[0]] = append(sizes[share.Holders[0]], len(share.inputs))
	}
	for _, batches := range sizes {
		total := 0
		for _, size := range batches {
			total += size
		}
		shrinking := slices.IsSortedFunc(batches, func(a, b int) int { return b - a })
		if total < 9990 || total > 10_010 || len(batches) > 20 || !shrinking {
			t.Errorf("a node got batches of %v", batches)
		}
	}
	check.Equal(t, len(sizes), 3)
}

func inputsOf(files []metadata.File) (inputs []Input) {
	for i, file := range files {
		inputs = append(inputs, Input{Index: i, File: file})
	}
	return inputs
}

package storage

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/naming"
)

func TestMendingNeverCostsAGoodCopyThatIsNeeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster, f := naming.Cluster{}, finding{}
		f.Copies = rapid.IntRange(0, 3).Draw(t, "copies")
		for i := range rapid.IntRange(1, 5).Draw(t, "nodes") {
			node := naming.Node{ID: uuid.UUID{byte(i + 1)}, Name: fmt.Sprint(i), Up: rapid.Bool().Draw(t, "up"), Draining: rapid.Bool().Draw(t, "draining")}
			if cluster[node.ID] = node; rapid.Bool().Draw(t, "holds") {
				found := away
				if node.Up {
					found = condition(rapid.IntRange(int(good), int(away)).Draw(t, "condition"))
				}
				f.Holders, f.conditions = append(f.Holders, node.ID), append(f.conditions, found)
			}
		}
		patient := rapid.Bool().Draw(t, "patient")
		staying, targets := f.plan(cluster, func(uuid.UUID) bool { return patient }, cluster.Staying().Live)
		copied := targets[:rapid.IntRange(0, len(targets)).Draw(t, "copied")]
		holders, wanted := f.holdersAfter(cluster, staying, copied), wantedCopies(f.Copies, cluster)

		sure := 0
		for _, holder := range holders {
			if at := slices.Index(f.Holders, holder); slices.Contains(copied, holder) || f.conditions[at] == good {
				sure++
			}
			check.Equal(t, slices.Contains(holders[slices.Index(holders, holder)+1:], holder), false)
		}
		for _, holder := range f.Holders {
			check.Equal(t, slices.Contains(holders, holder) || sure >= wanted, true)
		}
		for _, target := range targets {
			check.Equal(t, cluster[target].Up && !cluster[target].Draining, true)
		}
		if !patient && f.count(good) > 0 && f.count(away) == 0 && len(cluster.Staying().Live()) >= wanted {
			check.Equal(t, len(staying)+len(targets), wanted)
		}
	})
}

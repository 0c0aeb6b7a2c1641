package jobqueue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

// A scenario is a job on three nodes. Input batch i is held by node i+1, and by the next one.
type scenario struct {
	state
	t       *testing.T
	cluster naming.Cluster
}

func newScenario(t *testing.T, phases ...job.Phase) *scenario {
	s := &scenario{t: t, cluster: clusterOf(3), state: state{
		job: &Job{Definition: job.Definition{Phases: phases}}, intake: intake{Batches: 3, Closed: true},
		inputs: map[int]Batch{}, queued: map[BatchID]Attempt{}, commits: map[BatchID]commit{},
	}}
	for seq := range 3 {
		s.inputs[seq] = Batch{Cut: &Cut{Holders: []uuid.UUID{node(seq + 1), node((seq+1)%3 + 1)}}}
	}
	return s
}

// expect carries decisions out until there is nothing to do, and insists on what they were.
func (s *scenario) expect(want string) {
	s.t.Helper()
	var steps []string
	for {
		next := decide(&s.state, s.cluster)
		s.recordFullDisks(next.void)
		for _, a := range next.void {
			steps = append(steps, fmt.Sprintf("void %d.%d", a.Stage, a.Seq))
			delete(s.queued, a.BatchID)
			delete(s.commits, a.BatchID)
		}
		s.lead.Generation++
		s.lead.noteLoss(next.loss, next.void)
		for _, b := range next.place {
			steps = append(steps, fmt.Sprintf("%d.%d on %s", b.Stage, b.Seq, s.cluster[b.Node].Name))
			b.Generation = s.lead.Generation
			s.queued[b.BatchID] = b.Attempt
		}
		if next.fail {
			steps = append(steps, strings.TrimSpace("fail "+next.because))
		} else if next.publish {
			steps = append(steps, "publish")
		}
		if len(next.void)+len(next.place) == 0 {
			break
		}
	}
	check.Equal(s.t, strings.Join(steps, ", "), want)
}

func (s *scenario) commit(stage, seq int, outcome Outcome) {
	id := BatchID{stage, seq}
	s.commits[id] = commit{Attempt: s.queued[id], Outcome: outcome}
	delete(s.queued, id)
}

func wrote(size int64) Outcome { return Outcome{Sizes: map[shuffle.Part]int64{shuffle.Lines: size}} }

// mapped returns a scenario whose maps are committed, with the most output on n2 and the least on n1.
func mapped(t *testing.T, then ...job.Phase) *scenario {
	s := newScenario(t, append([]job.Phase{{Map: "m"}}, then...)...)
	s.expect("0.0 on n1, 0.1 on n2, 0.2 on n3")
	s.commit(0, 0, wrote(10))
	s.commit(0, 1, wrote(30))
	s.expect("")
	s.commit(0, 2, wrote(20))
	return s
}

var reduce = job.Phase{Reduce: "r"}

func TestTheReducerGoesWhereMostOutputIs(t *testing.T) {
	s := mapped(t, reduce)
	s.expect("1.0 on n2")
	s.commit(1, 0, wrote(1))
	s.expect("publish")
}

func TestAFinalSortIsMergedAsItIsPublished(t *testing.T) {
	s := mapped(t, job.Phase{Reduce: "@sort"})
	s.expect("publish")
	check.Equal(t, decide(&s.state, s.cluster).merge, true)
	stop(s.cluster, node(3))
	s.expect("void 0.2, 0.2 on n1")
	mapped(t, job.Phase{Reduce: "@sort"}, job.Phase{Map: "m"}).expect("1.0 on n2")
}

func TestAnOpenJobWaitsToBeClosed(t *testing.T) {
	s := mapped(t, job.Phase{Map: "fused with the first"})
	s.intake.Closed = false
	s.expect("")
	s.intake.Closed = true
	s.expect("publish")
}

func TestALostOutputTakesItsConsumersWithIt(t *testing.T) {
	s := mapped(t, reduce)
	s.expect("1.0 on n2")
	stop(s.cluster, node(3))
	s.expect("void 1.0, void 0.2, 0.2 on n1")
	s.commit(0, 2, wrote(25))
	s.expect("1.0 on n1")
}

func TestALossDoesNotMatterOnceTheConsumerHasCommitted(t *testing.T) {
	s := mapped(t, reduce, reduce)
	s.expect("1.0 on n2")
	s.commit(1, 0, wrote(1))
	stop(s.cluster, node(3))
	s.expect("2.0 on n2")
	stop(s.cluster, node(2))
	s.expect("void 2.0, void 1.0, void 0.2, void 0.1, 0.1 on n1, 0.2 on n1")
}

func TestARestartedNodeHasLostItsOutputs(t *testing.T) {
	s := mapped(t)
	s.cluster[node(1)] = clusterOf(1)[node(1)]
	s.expect("void 0.0, 0.0 on n1")
}

func TestANodeThatCannotBeReadGetsOnlyWhatItAloneHolds(t *testing.T) {
	s := mapped(t, reduce)
	s.expect("1.0 on n2")
	s.commit(1, 0, wrote(1))
	s.unreadable = &Loss{Attempts: []string{s.commits[BatchID{1, 0}].Name(), s.commits[BatchID{0, 1}].Name()}}
	s.expect("void 1.0, void 0.1, 0.1 on n3")
	s.commit(0, 1, wrote(30))
	s.expect("1.0 on n3")
}

func TestFailedFetchesAreBounded(t *testing.T) {
	s := mapped(t, reduce)
	s.inputs[0].Cut.Holders = []uuid.UUID{node(1)}
	for losses := 0; ; losses++ {
		s.expect("1.0 on n2")
		s.commit(1, 0, Outcome{Lost: &Loss{[]string{s.commits[BatchID{0, 0}].Name()}, "bad disk"}})
		if losses == maxLosses {
			break
		}
		s.expect("void 1.0, void 0.0, 0.0 on n1")
		s.commit(0, 0, wrote(10))
	}
	s.expect("fail gave up after 8 reruns: bad disk")
}

func TestAFailedTaskEndsTheJobAtOnce(t *testing.T) {
	s := newScenario(t, job.Phase{Map: "m"})
	s.expect("0.0 on n1, 0.1 on n2, 0.2 on n3")
	s.commit(0, 1, Outcome{Fatal: true})
	s.expect("fail")
}

func TestATrainingStartsAgainAsAWhole(t *testing.T) {
	s := mapped(t, job.Phase{Train: "t"})
	s.expect("1.0 on n2, 1.1 on n3, 1.2 on n1")
	s.commit(1, 1, Outcome{})
	s.commit(1, 2, Outcome{Lost: &Loss{}})
	s.expect("void 1.2, void 1.1, void 1.0, 1.0 on n2, 1.1 on n3, 1.2 on n1")
}

func TestATeamHasTheWorkersAndServersAskedFor(t *testing.T) {
	nodes := clusterOf(4).Live()
	held := map[uuid.UUID]int64{node(1): 9 << 20, node(2): 1 << 20}
	for phase, want := range map[[2]int]string{
		{0, 0}: "2+1 1+1", {1, 0}: "1+1", {6, 1}: "5+1 1+0", {2, 5}: "1+2 1+1 0+1 0+1",
	} {
		var got []string
		for _, member := range formTeam(job.Phase{Workers: phase[0], Servers: phase[1]}, nodes, held) {
			got = append(got, fmt.Sprintf("%d+%d", member.Workers, member.Servers))
		}
		check.Equal(t, strings.Join(got, " "), want)
	}
}

func TestReducersGoToTheirBytesButNotAllToOneNode(t *testing.T) {
	sources := []shuffle.Source{
		{Node: node(1), Shares: []int64{9, 9, 1, 9, 8, 7}}, {Node: node(2), Shares: []int64{1, 2, 0, 3, 4, 5}}, {Node: node(3), Shares: []int64{0, 0, 50, 0, 0, 0}},
	}
	got := map[uuid.UUID][]int{}
	for _, batch := range placeReducers(1, 6, sources, clusterOf(3).Live()) {
		got[batch.Node] = batch.Reducers
	}
	check.Equal(t, got, map[uuid.UUID][]int{node(1): {3, 4}, node(2): {5, 1}, node(3): {2, 0}})
}

func TestOnlyAnIdleHolderOfAllOfABatchTakesIt(t *testing.T) {
	s := newScenario(t, job.Phase{Map: "m"})
	for seq, peers := range []int{1, 0, 1} {
		s.inputs[seq] = Batch{Cut: &Cut{Tasks: 5, Holders: []uuid.UUID{node(1), node(3)}, Peers: peers}}
	}
	s.expect("0.0 on n1, 0.1 on n1, 0.2 on n1")
	moved := decide(&s.state, s.cluster).move
	check.Equal(t, [2]any{moved.Seq, moved.Node}, [2]any{2, node(3)})
	s.queued[moved.BatchID] = moved.Attempt
	check.Equal(t, decide(&s.state, s.cluster).move, nil)
}

func TestALearnerFollowsAnOpenJobUntilAnythingIsLost(t *testing.T) {
	s := newScenario(t, job.Phase{Train: "@logistic"})
	s.intake.Closed = false
	s.expect("0.0 on n1, 0.1 on n2, 0.2 on n3")
	s.commit(0, 1, wrote(30))
	s.expect("1.0 on n2, 1.1 on n1, 1.2 on n3")
	s.commit(0, 0, wrote(10))
	s.expect("")
	stop(s.cluster, node(3))
	s.expect("void 1.2, void 1.1, void 1.0, void 0.2, 0.2 on n1, 1.0 on n2, 1.1 on n1")
	s.intake.Closed = true
	s.commit(0, 2, wrote(20))
	s.expect("")
	s.commit(1, 0, wrote(1))
	s.commit(1, 1, Outcome{})
	s.expect("publish")
}

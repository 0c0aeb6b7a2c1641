package jobqueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/naming"
)

// maxLosses bounds how often outputs are made again because they could not be read.
const maxLosses = 8

// state is all that is recorded about a running job.
type state struct {
	job    *Job
	lead   lead
	intake intake
	// inputs has the first stage's batches by Seq, not yet given to any node.
	inputs  map[int]Batch
	queued  map[BatchID]Attempt
	commits map[BatchID]commit
	// These are only read for a status.
	progress progress
	underway []underway
	// unreadable is what the driver itself failed to read.
	unreadable *Loss
}

// A decision is what the driver does next. It does the first of these that is set, and decides again.
type decision struct {
	fail    bool
	because string // unless a commit says why

	// void lists attempts to take back, consumers before their producers.
	void []Attempt
	// loss is why, if their outputs could not be read.
	loss *Loss

	// place lists batches with their nodes, and no generation yet.
	place []Batch

	// move is a batch that is queued, with the idle node to take it.
	move *Batch

	publish bool
	result  []shuffle.Source
	// merge says that the result is sorted runs, and that the last stage is left to its publishing.
	merge bool
}

func decide(s *state, cluster naming.Cluster) decision {
	stages := s.job.Stages()
	losses, unusable := s.losses()
	for _, c := range s.commits {
		if c.DiskFull && s.canLeaveFullDisk(c.Attempt, cluster) {
			unusable[c.Name()] = true
		} else if c.Fatal {
			return decision{fail: true}
		}
	}
	if len(losses) > 0 && s.lead.Losses >= maxLosses {
		return decision{fail: true, because: fmt.Sprintf("gave up after %d reruns: %s", maxLosses, losses[0].Cause)}
	}
	usable := func(a Attempt) bool {
		c, committed := s.commits[a.BatchID]
		nothingToLose := committed && len(c.Sizes) == 0
		return (nothingToLose || cluster.Runs(a.Node, a.Incarnation)) && !unusable[a.Name()]
	}

	// Work goes on from the latest stage whose outputs are all there. What came before it is no
	// longer needed, so its loss does not matter.
	current := len(stages)
	for current > 0 && !s.complete(current-1, usable) {
		current--
	}
	if current == len(stages) {
		return decision{publish: true, result: s.sources(current-1, cluster)}
	}

	if current > 0 && current == len(stages)-1 && s.job.endsInSort() {
		if sources := s.sources(current-1, cluster); len(sources) > 1 && len(sources) <= maxMerged {
			return decision{publish: true, result: sources, merge: true}
		}
	}
	// Every batch of a later stage reads all of the stage before, so voiding one attempt voids all
	// later stages. Only the first stage's batches stand alone.
	attempts := s.attempts()
	started, broken := make([]int, len(stages)+1), make([]bool, len(stages)+1)
	for _, a := range attempts {
		started[a.Stage]++
		broken[a.Stage] = broken[a.Stage] || !usable(a)
	}
	void := slices.DeleteFunc(attempts, func(a Attempt) bool {
		whole := !broken[a.Stage] && started[a.Stage] == a.Of
		switch {
		case a.Stage == 0 && current == 0:
			return usable(a)
		case a.Follows && current == 0:
			return whole && !broken[0]
		}
		return a.Stage < current || a.Stage == current && whole
	})
	switch {
	case len(void) > 0:
		return decision{void: void, loss: cmp.Or(losses...)}
	case current == 0:
		if placed := s.placeInputs(cluster); len(placed) > 0 {
			return decision{place: placed}
		}
		if started[1] == 0 && s.learnsAsInputsArrive() {
			if sources := s.sources(0, cluster); len(sources) > 0 {
				return decision{place: placeFollowers(s.job, sources, s.trusted(cluster))}
			}
		}
		return decision{move: s.findMove(s.trusted(cluster))}
	case started[current] == 0:
		return decision{place: placeStage(s.job, current, s.sources(current-1, cluster), s.trusted(cluster))}
	}
	return decision{}
}

// All of a result passes through the driver. For up to maxMerged nodes, it costs less to merge their
// runs on the way than to have reducers store the same lines first.
const maxMerged = 16

func (j *Job) endsInSort() bool {
	last := j.Definition.Phases[len(j.Definition.Phases)-1]
	return strings.TrimSpace(string(last.Reduce)) == "@sort" && last.Reducers == 0
}

// trusted returns the cluster with the full and the shunned nodes as if they were down, unless no other is up.
func (s *state) trusted(cluster naming.Cluster) naming.Cluster {
	isShunned := func(node naming.Node) bool { return slices.Contains(s.lead.Shunned, node.Incarnation) }
	return s.withFreeSpace(cluster).Excluding(isShunned)
}

// noteLoss records a loss that some attempts are voided for.
func (l *lead) noteLoss(loss *Loss, voided []Attempt) {
	if loss == nil {
		return
	}
	l.Losses++
	l.Cause = truncateText(loss.Cause, maxReasonSize)
	for _, a := range voided {
		if slices.Contains(loss.Attempts, a.Name()) && !slices.Contains(l.Shunned, a.Incarnation) {
			l.Shunned = append(l.Shunned, a.Incarnation)
		}
	}
}

// losses returns the reports of lost work, and the attempts that they discredit.
func (s *state) losses() (losses []*Loss, unusable map[string]bool) {
	unusable = map[string]bool{}
	if s.unreadable != nil {
		losses = append(losses, s.unreadable)
	}
	for _, c := range s.commits {
		if c.Lost != nil {
			losses, unusable[c.Name()] = append(losses, c.Lost), true
		}
	}
	for _, loss := range losses {
		for _, name := range loss.Attempts {
			unusable[name] = true
		}
	}
	return losses, unusable
}

// complete reports whether a stage's input is closed and every batch has a usable commit.
func (s *state) complete(stage int, usable func(Attempt) bool) bool {
	committed, of := 0, -1
	if stage == 0 && s.intake.Closed {
		of = s.intake.Batches
	}
	for id, c := range s.commits {
		if id.Stage == stage && usable(c.Attempt) {
			if committed++; stage > 0 {
				of = c.Of
			}
		}
	}
	return committed == of
}

// attempts returns those that are queued or committed, the latest stage first.
func (s *state) attempts() []Attempt {
	all := slices.Collect(maps.Values(s.queued))
	for _, c := range s.commits {
		all = append(all, c.Attempt)
	}
	slices.SortFunc(all, func(a, b Attempt) int { return b.compare(a.BatchID) })
	return all
}

// sources returns where a stage's outputs are, in the order of the nodes' names.
func (s *state) sources(stage int, cluster naming.Cluster) []shuffle.Source {
	byNode := map[string]*shuffle.Source{}
	for _, id := range slices.SortedFunc(maps.Keys(s.commits), BatchID.compare) {
		c := s.commits[id]
		if id.Stage != stage || len(c.Sizes) == 0 {
			continue
		}
		name := cluster[c.Node].Name
		if byNode[name] == nil {
			byNode[name] = &shuffle.Source{Node: c.Node, Sizes: map[shuffle.Part]int64{}}
		}
		byNode[name].Attempts = append(byNode[name].Attempts, c.Name())
		for part, size := range c.Sizes {
			byNode[name].Sizes[part] += size
		}
		byNode[name].Shares = shuffle.AddShares(byNode[name].Shares, c.Shares)
	}
	var sources []shuffle.Source
	for _, name := range slices.Sorted(maps.Keys(byNode)) {
		sources = append(sources, *byNode[name])
	}
	return sources
}

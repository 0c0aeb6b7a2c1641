package jobqueue

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

// bytesPerWorker is the least data that is worth another worker or built-in reducer, unless the user asks for more.
const bytesPerWorker = 1 << 20

// maxLocalServers lets the workers of a learner on one node push at the same time. More cost no messages there.
const maxLocalServers = 8

func attemptOn(node naming.Node, stage, seq, of int) Attempt {
	return Attempt{BatchID: BatchID{stage, seq}, Node: node.ID, Incarnation: node.Incarnation, Of: of}
}

// placeInputs puts each batch of the first stage that has no attempt on its best live holder.
func (s *state) placeInputs(cluster naming.Cluster) (placed []Batch) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(cluster)), func(n naming.Node) bool { return n.Up }) {
		return nil
	}
	busy, trusted, withFreeSpace := s.waitingTasks(), s.trusted(cluster), s.withFreeSpace(cluster)
	for _, seq := range slices.Sorted(maps.Keys(s.inputs)) {
		_, queued := s.queued[BatchID{0, seq}]
		if _, committed := s.commits[BatchID{0, seq}]; queued || committed {
			continue
		}
		batch := s.inputs[seq]
		node := bestNode(batch.Cut, seq, trusted, withFreeSpace)
		batch.Attempt = attemptOn(node, 0, seq, 0)
		batch.Onward = s.intake.Closed && s.intake.Batches == 1 && batch.Cut.Bytes < smallJob
		if batch.Onward && s.lead.Generation == 0 && len(cluster) > 1 {
			batch.Solo = &solo{s.lead.Node, s.intake.Inputs}
		}
		batch.Movable = busy[node.ID] >= node.Slots && len(cluster) > 1 && (batch.Cut.Anywhere || batch.Cut.Peers > 0)
		busy[node.ID] += batch.Cut.Tasks
		placed = append(placed, batch)
	}
	return placed
}

// bestNode returns a batch's first live holder, a trusted one if it can, or else any trusted node.
func bestNode(cut *Cut, seq int, trusted, all naming.Cluster) naming.Node {
	for _, cluster := range []naming.Cluster{trusted, all} {
		if at := slices.IndexFunc(cut.Holders, func(id uuid.UUID) bool { return cluster[id].Up }); at >= 0 {
			return cluster[cut.Holders[at]]
		} else if cut.Anywhere {
			break
		}
	}
	live := trusted.Live()
	return live[seq%len(live)]
}

// waitingTasks counts the tasks in each node's queued batches of the first stage.
func (s *state) waitingTasks() map[uuid.UUID]int {
	tasks := map[uuid.UUID]int{}
	for id, a := range s.queued {
		if batch, known := s.inputs[id.Seq]; known && id.Stage == 0 {
			tasks[a.Node] += batch.Cut.Tasks
		}
	}
	return tasks
}

// findMove finds a node with slots to spare, and a batch that it holds and a busy node has yet to start.
func (s *state) findMove(cluster naming.Cluster) *Batch {
	busy := s.waitingTasks()
	for _, idle := range cluster.Live() {
		if busy[idle.ID] >= idle.Slots {
			continue
		}
		for _, id := range slices.SortedFunc(maps.Keys(s.queued), BatchID.compare) {
			a, batch := s.queued[id], s.inputs[id.Seq]
			if a.Movable && batch.Cut != nil && busy[a.Node]-batch.Cut.Tasks >= cluster[a.Node].Slots &&
				(batch.Cut.Anywhere || slices.Contains(batch.Cut.Holders[:1+batch.Cut.Peers], idle.ID)) {
				batch.Attempt = attemptOn(idle, 0, id.Seq, 0)
				return &batch
			}
		}
	}
	return nil
}

// placeStage makes the batches of a reduce or train stage, next to the bytes that they read.
func placeStage(j *Job, stage int, sources []shuffle.Source, cluster naming.Cluster) []Batch {
	batches := placeBySources(j, stage, sources, cluster, 0)
	for i, batch := range batches {
		if batch.Team != nil {
			batches[i].Sources = sourcesOf(batch.Team, i, sources)
		}
	}
	return batches
}

// placeFollowers starts a learner on the first of its records. More may come to any node.
func placeFollowers(j *Job, sources []shuffle.Source, cluster naming.Cluster) []Batch {
	batches := placeBySources(j, 1, sources, cluster, 1)
	for i := range batches {
		batches[i].Follows = true
	}
	return batches
}

// placeBySources counts each node as holding at least some bytes.
func placeBySources(j *Job, stage int, sources []shuffle.Source, cluster naming.Cluster, least int64) []Batch {
	phases := j.Definition.Phases[j.Stages()[stage].First:j.Stages()[stage].End]
	phase := phases[0]
	held := map[uuid.UUID]int64{}
	nodes := cluster.Live()
	for _, node := range nodes {
		held[node.ID] = least
	}
	for _, source := range sources {
		held[source.Node] += source.Sizes[shuffle.Lines]
	}
	slices.SortStableFunc(nodes, func(a, b naming.Node) int { return cmp.Compare(held[b.ID], held[a.ID]) })
	if len(nodes) == 0 {
		return nil
	}
	if phase.Kind() == job.Reduce {
		return placeReducers(stage, countReducers(phases, nodes, held), sources, nodes)
	}

	team := formTeam(phase, nodes, held)
	batches := make([]Batch, len(team))
	for i := range team {
		batches[i] = Batch{Attempt: attemptOn(nodes[i], stage, i, len(team)), Team: team}
	}
	return batches
}

func countReducers(phases []job.Phase, nodes []naming.Node, held map[uuid.UUID]int64) int {
	switch {
	case !phases[0].BuiltIn():
		return max(phases[0].Reducers, 1)
	case slices.ContainsFunc(phases, func(p job.Phase) bool { return !p.BuiltIn() }):
		return 1 // a command that follows would show how the result was divided
	}
	slots, bytes := 0, int64(0)
	for _, node := range nodes {
		slots, bytes = slots+node.Slots, bytes+held[node.ID]
	}
	return cmp.Or(phases[0].Reducers, int(min(int64(slots), 1+bytes/bytesPerWorker, job.MaxParallelism)))
}

// placeReducers gives each reducer, the largest first, to the node with most of its bytes. No node
// gets more than its share by slots, or the one with a little more of everything would get them all.
func placeReducers(stage, count int, sources []shuffle.Source, nodes []naming.Node) (batches []Batch) {
	order, sizes, shares, slots := make([]int, count), make([]int64, count), map[uuid.UUID][]int64{}, 0
	for _, node := range nodes {
		shares[node.ID], slots = make([]int64, count), slots+node.Slots
	}
	for _, source := range sources {
		copy(shares[source.Node], source.Shares)
		for reducer, share := range source.Shares {
			sizes[reducer] += share
		}
	}
	for reducer := range order {
		order[reducer] = reducer
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	assigned, open := map[uuid.UUID][]int{}, slices.Clone(nodes)
	for _, reducer := range order {
		best := slices.MaxFunc(open, func(a, b naming.Node) int { return cmp.Compare(shares[a.ID][reducer], shares[b.ID][reducer]) })
		if assigned[best.ID] = append(assigned[best.ID], reducer); len(assigned[best.ID]) >= max(best.Slots, (count*best.Slots+slots-1)/slots) {
			open = slices.DeleteFunc(open, func(n naming.Node) bool { return n.ID == best.ID })
		}
	}
	for _, node := range nodes {
		if reducers := assigned[node.ID]; reducers != nil {
			batches = append(batches, Batch{Attempt: attemptOn(node, stage, len(batches), len(assigned)), Sources: sources, Reducers: reducers, AllReducers: count})
		}
	}
	return batches
}

// formTeam puts workers where the records are, and deals the servers out over the nodes, which
// come with the most records first. The members are a prefix of the nodes.
func formTeam(phase job.Phase, nodes []naming.Node, held map[uuid.UUID]int64) []Member {
	if held[nodes[0].ID] == 0 && !phase.BuiltIn() { // with no records to be near, every slot is as good
		held = map[uuid.UUID]int64{}
		for _, node := range nodes {
			held[node.ID] = int64(node.Slots) * bytesPerWorker
		}
	}
	var team []Member
	for i, node := range nodes {
		if i > 0 && (held[node.ID] == 0 || i == phase.Workers) {
			break
		}
		team = append(team, Member{Node: node.ID, Workers: 1})
		if phase.Workers == 0 {
			team[i].Workers = max(1, min(node.Slots, int(held[node.ID]/bytesPerWorker)))
		}
	}
	for range phase.Workers - len(team) {
		busiest := &team[0]
		for i, member := range team {
			if held[member.Node]/int64(member.Workers) > held[busiest.Node]/int64(busiest.Workers) {
				busiest = &team[i]
			}
		}
		busiest.Workers++
	}
	if phase.Servers == 0 && phase.Learns() && len(team) == 1 {
		team[0].Servers = min(team[0].Workers, maxLocalServers)
		return team
	}
	for server := range cmp.Or(phase.Servers, len(team)) {
		if server == len(team) && server < len(nodes) {
			team = append(team, Member{Node: nodes[server].ID})
		}
		team[server%len(nodes)].Servers++
	}
	return team
}

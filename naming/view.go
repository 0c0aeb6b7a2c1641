package naming

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

// A Cluster is the registered nodes at one moment, by id.
type Cluster map[uuid.UUID]Node

// Sorted returns the nodes in the order of their names.
func (c Cluster) Sorted() []Node {
	return slices.SortedFunc(maps.Values(c), func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
}

// Named returns the node with a name, or the zero Node.
func (c Cluster) Named(name string) Node {
	for _, node := range c {
		if node.Name == name {
			return node
		}
	}
	return Node{}
}

// Live returns the nodes that are up, in the order of their names.
func (c Cluster) Live() []Node {
	return slices.DeleteFunc(c.Sorted(), func(n Node) bool { return !n.Up })
}

// Staying returns the nodes that are not being drained.
func (c Cluster) Staying() Cluster {
	for _, node := range c {
		if node.Draining {
			staying := maps.Clone(c)
			maps.DeleteFunc(staying, func(_ uuid.UUID, n Node) bool { return n.Draining })
			return staying
		}
	}
	return c
}

// AnyUp reports whether one of the nodes is up.
func (c Cluster) AnyUp(ids []uuid.UUID) bool {
	return slices.ContainsFunc(ids, func(id uuid.UUID) bool { return c[id].Up })
}

// Runs reports whether the node is up, and has not restarted since it was this incarnation.
func (c Cluster) Runs(id, incarnation uuid.UUID) bool {
	return c[id].Up && c[id].Incarnation == incarnation
}

// Names returns the names of nodes. One that was forgotten goes by its id.
func (c Cluster) Names(ids ...uuid.UUID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		if names[i] = c[id].Name; names[i] == "" {
			names[i] = id.String()
		}
	}
	return names
}

// A View follows the cluster for as long as its session lives.
type View struct {
	session coord.Session
	latest  atomic.Pointer[snapshot]

	mu     sync.Mutex // held while refreshing
	byName map[string]Node
}

type snapshot struct {
	cluster Cluster
	changed chan struct{}
	// lives has a context for each incarnation that is up.
	lives map[uuid.UUID]life
}

type life struct {
	ctx context.Context
	end context.CancelFunc
}

// Watch reads the cluster and starts following it. If it cannot go on, it closes the session:
// nothing may act on a view that has stopped.
func Watch(s coord.Session) (*View, error) {
	v := &View{session: s, byName: map[string]Node{}}
	v.latest.Store(&snapshot{changed: make(chan struct{})})
	registrations, marks, err := v.refresh()
	if err != nil {
		return nil, err
	}
	go func() {
		defer s.Close()
		for err := error(nil); err == nil; registrations, marks, err = v.refresh() {
			select {
			case <-registrations:
			case <-marks:
			}
		}
	}()
	return v, nil
}

// Cluster returns the nodes, and a channel that is closed when they have changed.
func (v *View) Cluster() (Cluster, coord.Changed) {
	latest := v.latest.Load()
	return latest.cluster, latest.changed
}

// Now returns the nodes as last seen.
func (v *View) Now() Cluster { return v.latest.Load().cluster }

// Fresh returns the nodes with every change that has been acknowledged to anyone.
func (v *View) Fresh() (Cluster, error) {
	err := v.session.Sync()
	if err == nil {
		_, _, err = v.refresh()
	}
	return v.Now(), err
}

// WhileUp returns a context that also ends when the node goes down or restarts.
func (v *View) WhileUp(parent context.Context, node Node) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	down := func() { cancel(job.Errorf(job.Unavailable, "node %s is down", node.Name)) }
	life, up := v.latest.Load().lives[node.Incarnation]
	if !up {
		down()
		return ctx, cancel
	}
	stop := context.AfterFunc(life.ctx, down)
	return ctx, func(cause error) { stop(); cancel(cause) }
}

func (v *View) refresh() (registrations, marks coord.Changed, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	live, marks, err := v.session.WatchChildren(livePath)
	if err != nil {
		return nil, nil, err
	}
	names, registrations, err := v.session.WatchChildren(nodesPath)
	if err != nil {
		return nil, nil, err
	}
	// A registration changes only together with its mark, so most need not be read again.
	unread := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return v.byName[name].Name != "" })
	for _, mark := range live {
		if !strings.HasPrefix(mark, v.byName[nameOfMark(mark)].liveName()) && mark != drainingName(nameOfMark(mark)) {
			unread = append(unread, nameOfMark(mark))
		}
	}
	slices.Sort(unread)
	read, err := coord.ReadEach[Node](v.session, nodesPath, slices.Compact(unread))
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(v.byName, read)
	cluster := Cluster{}
	for name, node := range v.byName {
		if _, registered := slices.BinarySearch(names, name); !registered {
			delete(v.byName, name)
			continue
		}
		_, node.Up = slices.BinarySearch(live, node.liveName())
		_, node.Draining = slices.BinarySearch(live, drainingName(name))
		_, node.DiskFull = slices.BinarySearch(live, node.diskFullName())
		cluster[node.ID] = node
	}
	v.publish(cluster)
	return registrations, marks, nil
}

func (v *View) publish(cluster Cluster) {
	old := v.latest.Load()
	if maps.EqualFunc(old.cluster, cluster, func(a, b Node) bool {
		return a.Incarnation == b.Incarnation && a.Up == b.Up && a.Draining == b.Draining && a.DiskFull == b.DiskFull
	}) {
		return
	}
	next := &snapshot{cluster, make(chan struct{}), map[uuid.UUID]life{}}
	for _, node := range cluster.Live() {
		l, known := old.lives[node.Incarnation]
		if !known {
			l.ctx, l.end = context.WithCancel(v.session.Context())
		}
		next.lives[node.Incarnation] = l
	}
	v.latest.Store(next)
	for incarnation, l := range old.lives {
		if _, up := next.lives[incarnation]; !up {
			l.end()
		}
	}
	close(old.changed)
}

package coord

import (
	"context"
	"maps"
	"path"
	"slices"
	"sync"
	"time"
)

// Embedded is a tree for the sessions of one process. It lives in memory, and [OpenEmbedded]
// backs it with a file.
type Embedded struct {
	mu      sync.Mutex
	nodes   map[string]*treeNode
	open    map[*embeddedSession]bool
	journal *journal // nil when nothing is stored
}

type treeNode struct {
	Node
	owner    *embeddedSession // of an ephemeral node
	children map[string]bool
}

// NewEmbedded returns an empty tree that ends with the process.
func NewEmbedded() *Embedded {
	return &Embedded{
		nodes: map[string]*treeNode{"/": {children: map[string]bool{}}},
		open:  map[*embeddedSession]bool{},
	}
}

// Session opens a session.
func (e *Embedded) Session() Session {
	s := &embeddedSession{tree: e}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.open[s] = true
	return s
}

// put sets the node at a path, or removes it if node is nil.
func (e *Embedded) put(at string, node *treeNode) {
	siblings := e.nodes[path.Dir(at)].children
	if node == nil {
		delete(e.nodes, at)
		delete(siblings, path.Base(at))
		return
	}
	e.nodes[at] = node
	siblings[path.Base(at)] = true
}

// outcome returns what op would leave at its path.
func (e *Embedded) outcome(s *embeddedSession, op Op) (*treeNode, error) {
	old := e.nodes[op.path]
	if op.kind == opCreate || op.kind == opCreateEphemeral {
		if old != nil {
			return nil, ErrExists
		}
		if e.nodes[path.Dir(op.path)] == nil {
			return nil, ErrNoNode
		}
		node := &treeNode{Node: Node{Data: op.data}, children: map[string]bool{}}
		if op.kind == opCreateEphemeral {
			node.owner = s
		}
		return node, nil
	}
	switch {
	case old == nil:
		return nil, ErrNoNode
	case op.version != AnyVersion && op.version != old.Version:
		return nil, ErrBadVersion
	case op.kind == opCheck:
		return old, nil
	case op.kind == opSet:
		return &treeNode{Node{op.data, old.Version + 1}, old.owner, old.children}, nil
	case len(old.children) > 0:
		return nil, ErrNotEmpty
	}
	return nil, nil
}

type change struct {
	path          string
	before, after *treeNode
}

func (e *Embedded) write(s *embeddedSession, ops []Op) (err error) {
	var changes []change
	defer func() {
		if err != nil {
			for _, c := range slices.Backward(changes) {
				e.put(c.path, c.before)
			}
		}
	}()
	for _, op := range ops {
		after, err := e.outcome(s, op)
		if err != nil {
			return pathError(op.path, err)
		}
		if op.kind != opCheck {
			changes = append(changes, change{op.path, e.nodes[op.path], after})
			e.put(op.path, after)
		}
	}
	if e.journal != nil {
		if err := e.journal.record(changes); err != nil {
			return err
		}
	}
	for _, c := range changes {
		e.announce(c)
	}
	return nil
}

func (e *Embedded) announce(c change) {
	keys := []watchKey{{path: c.path}}
	if c.before == nil || c.after == nil {
		keys = append(keys, watchKey{c.path, true}, watchKey{path.Dir(c.path), true})
	}
	for s := range e.open {
		s.watches.fire(keys...)
	}
}

type embeddedSession struct {
	tree    *Embedded
	ctx     context.Context
	end     context.CancelCauseFunc
	watches watches
}

func (s *embeddedSession) read(key watchKey, watched bool) (Node, []string, Changed, error) {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	if err := context.Cause(s.ctx); err != nil {
		return Node{}, nil, nil, err
	}
	node := s.tree.nodes[key.path]
	if node == nil {
		return Node{}, nil, nil, pathError(key.path, ErrNoNode)
	}
	var names []string
	if key.children {
		names = slices.Sorted(maps.Keys(node.children))
	}
	if !watched {
		return node.Node, names, nil, nil
	}
	w, _ := s.watches.get(key)
	return node.Node, names, w.changed, nil
}

func (s *embeddedSession) Get(path string) (Node, error) {
	node, _, _, err := s.read(watchKey{path: path}, false)
	return node, err
}

func (s *embeddedSession) Watch(path string) (Node, Changed, error) {
	node, _, changed, err := s.read(watchKey{path: path}, true)
	return node, changed, err
}

func (s *embeddedSession) Children(path string) ([]string, error) {
	_, names, _, err := s.read(watchKey{path, true}, false)
	return names, err
}

func (s *embeddedSession) WatchChildren(path string) ([]string, Changed, error) {
	_, names, changed, err := s.read(watchKey{path, true}, true)
	return names, changed, err
}

func (s *embeddedSession) Write(ops ...Op) error {
	if err := checkSize(ops); err != nil {
		return err
	}
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	return s.tree.write(s, ops)
}

func (s *embeddedSession) Sync() error              { return context.Cause(s.ctx) }
func (s *embeddedSession) ConnectionCount() uint64  { return 1 }
func (s *embeddedSession) Timeout() time.Duration   { return 0 }
func (s *embeddedSession) Context() context.Context { return s.ctx }

func (s *embeddedSession) Close() {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	s.end(ErrSessionLost)
	s.watches.close()
	delete(s.tree.open, s)
	for at, node := range s.tree.nodes {
		if node.owner == s {
			s.tree.put(at, nil)
			s.tree.announce(change{path: at, before: node})
		}
	}
}

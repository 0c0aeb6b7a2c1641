package coord

import "sync"

type watchKey struct {
	path     string
	children bool
}

type watch struct {
	changed chan struct{}
	armed   bool // the server has it
	// value is what was read. Until the watch fires it is still right: ZooKeeper sends an event
	// before any reply that could show the change.
	value any
}

// watches holds one watch for each path, however many callers wait on it: a ZooKeeper watch
// cannot be removed, so each repeated one would leak.
type watches struct {
	mu     sync.Mutex
	byKey  map[watchKey]*watch
	closed bool
}

func (ws *watches) get(key watchKey) (w *watch, armed bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w = ws.byKey[key]; w != nil {
		return w, w.armed
	}
	w = &watch{changed: make(chan struct{})}
	if ws.closed {
		close(w.changed)
		return w, false
	}
	if ws.byKey == nil {
		ws.byKey = map[watchKey]*watch{}
	}
	ws.byKey[key] = w
	return w, false
}

func (ws *watches) arm(w *watch, value any) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.armed, w.value = true, value
}

// known returns what is at key if a watch vouches for it, and otherwise nil.
func (ws *watches) known(key watchKey) any {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.byKey[key]; w != nil {
		return w.value
	}
	return nil
}

// fireAll fires every watch, so that each caller reads again and sets a new one.
func (ws *watches) fireAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byKey {
		close(w.changed)
	}
	ws.byKey = nil
}

func (ws *watches) fire(keys ...watchKey) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, key := range keys {
		if w := ws.byKey[key]; w != nil {
			close(w.changed)
			delete(ws.byKey, key)
		}
	}
}

func (ws *watches) close() {
	ws.mu.Lock()
	ws.closed = true
	ws.mu.Unlock()
	ws.fireAll()
}

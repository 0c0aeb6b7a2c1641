// Package task runs a job's batches on one node.
//
// A [Host] has what lasts as long as the process: the slots, and a workspace for each job. An
// [Executor] runs batches on it. A batch's tasks go to workers (worker.go), each of which has a slot
// and a lane of its job's workspace: a launcher, a scratch directory, and files that outputs are
// appended to. A worker opens a task's input (map.go, reduce.go, train.go) and takes it through the
// stage's phases (chain.go).
package task

import (
	"maps"
	"slices"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/launch"
	"github.com/urmia/urmia/internal/runs"
	"github.com/urmia/urmia/internal/shuffle"
)

// Config says how a node runs tasks.
type Config struct {
	Node  string
	Slots int
	// Memory is the budget of all slots' buffers together; 0 is a quarter of what the process may use.
	Memory int64
	// Dir gets a directory for each job that needs one.
	Dir string
	// Env is the environment that tasks start from.
	Env []string
	// Scratch gives tasks a directory of their own. Without it they work in the process's.
	Scratch bool
	// User is who tasks run as; nil keeps the process's own.
	User *launch.User
	// Contain keeps tasks from all but their own files, Read and Write.
	Contain     bool
	Read, Write []string
	// PrivateSharedMemory gives each launcher's tasks a /dev/shm of their own.
	PrivateSharedMemory bool
}

// NewConfinement returns the confinement that all jobs' tasks share, to which a job adds its directories.
func (c Config) NewConfinement() *launch.Confinement {
	return &launch.Confinement{
		Enforce: c.Contain, Read: slices.Clone(c.Read), Write: slices.Clone(c.Write), User: c.User,
		PrivateSharedMemory: c.PrivateSharedMemory,
	}
}

// A Host holds a node's slots and its jobs' files.
type Host struct {
	Config
	// Outputs has what the jobs' batches have produced here.
	Outputs shuffle.Store

	slots *slots

	mu         sync.Mutex
	workspaces map[uuid.UUID]*workspace
	// spare is made ahead of its job, so that a first task need not wait for its launcher.
	spare *workspace
}

// NewHost returns a host. The caller must close it.
func NewHost(config Config) *Host {
	h := &Host{Config: config, slots: newSlots(config.Slots), workspaces: map[uuid.UUID]*workspace{}}
	h.restock()
	return h
}

var defaultMemory = sync.OnceValue(func() int64 {
	memory, _ := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil {
		memory = min(memory, limit)
	}
	return max(int64(memory/4), 16<<20)
})

// Space returns what goes with one slot.
func (h *Host) Space() runs.Space {
	if h.Memory == 0 {
		return runs.Space{Memory: defaultMemory() / int64(h.Slots), Dir: h.Dir}
	}
	return runs.Space{Memory: max(h.Memory/int64(h.Slots), 1<<10), Dir: h.Dir}
}

// restock makes the spare workspace if it is missing. A failure shows again when a task needs it.
func (h *Host) restock() {
	h.mu.Lock()
	missing := h.spare == nil
	h.mu.Unlock()
	if !missing {
		return
	}
	w := h.newWorkspace()
	if l, err := w.takeLane(); err == nil {
		_, _ = w.launcherOf(l)
		w.returnLane(l)
	}
	h.mu.Lock()
	w, h.spare = h.spare, w
	h.mu.Unlock()
	if w != nil {
		w.close()
	}
}

// BusySlots returns how many slots tasks have.
func (h *Host) BusySlots() int {
	h.slots.mu.Lock()
	defer h.slots.mu.Unlock()
	return h.Slots - h.slots.free
}

// Jobs lists the jobs that have a workspace.
func (h *Host) Jobs() []uuid.UUID {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.workspaces))
}

// Release removes a job's processes and files.
func (h *Host) Release(id uuid.UUID) {
	h.mu.Lock()
	w := h.workspaces[id]
	delete(h.workspaces, id)
	h.mu.Unlock()
	h.Outputs.Drop(id)
	if w != nil {
		w.close()
		if h.Scratch {
			h.restock()
		}
	}
}

// Close releases every job. No batch may be running.
func (h *Host) Close() {
	for _, w := range h.workspaces {
		w.close()
	}
	if h.spare != nil {
		h.spare.close()
	}
}

package task

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/launch"
	"github.com/urmia/urmia/jobqueue"
)

// A workspace is one job's processes and files on this node. Below its directory:
//
//	in/LANE/      the inputs of running tasks; tasks may read it
//	work/LANE/    their scratch directories
//	work/phaseN/  what -s and --init made, which each scratch directory links to
//
// Outputs are files that have no name, so no crash leaves them behind.
type workspace struct {
	host     *Host
	dir      string
	phases   []*phase
	unparsed error
	// trained has the names of the train attempts that have started here.
	trained sync.Map
	// layouts has a *fileLayout for each file that is split into byte ranges.
	layouts sync.Map

	mu      sync.Mutex
	made    map[string]bool
	idle    []*lane
	lanes   []*lane
	waiting map[string]time.Time // since when a set of holders has been out of reach
	// links are the attachments' names in a local job's working directory, and linkLock is that directory.
	links    []string
	linkLock *os.File
}

// A lane runs one task at a time.
type lane struct {
	name     string
	launcher *launch.Launcher
	out      *disk.Scratch
	sorted   *disk.Scratch // nil until there is a run
}

func (h *Host) newWorkspace() *workspace {
	return &workspace{host: h, dir: filepath.Join(h.Dir, "urmia-"+rand.Text()), made: map[string]bool{}, waiting: map[string]time.Time{}}
}

func (h *Host) workspace(j *jobqueue.Job) *workspace {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.workspaces[j.ID]
	if w == nil {
		if w, h.spare = h.spare, nil; w == nil {
			w = h.newWorkspace()
		}
		for i, definition := range j.Definition.Phases {
			w.phases = append(w.phases, &phase{
				Phase: definition, index: i, turn: make(chan struct{}, 1),
				command: new(command.Command), combiner: new(command.Command),
			})
			w.unparsed = errors.Join(w.unparsed, w.phases[i].parse())
		}
		h.workspaces[j.ID] = w
	}
	return w
}

// mkdir makes a directory of the workspace once, and those above it. Tasks may own the last.
func (w *workspace) mkdir(forTasks bool, names ...string) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	dir, user := w.dir, w.host.User
	for i, name := range append([]string{""}, names...) {
		if dir = filepath.Join(dir, name); w.made[dir] {
			continue
		}
		err := os.Mkdir(dir, 0o700)
		if err == nil && user != nil && forTasks && i == len(names) {
			err = os.Chown(dir, int(user.UID), int(user.GID))
		} else if err == nil && user != nil {
			err = errors.Join(os.Chown(dir, -1, int(user.GID)), os.Chmod(dir, 0o710))
		}
		if err != nil {
			return "", err
		}
		w.made[dir] = true
	}
	return dir, nil
}

func (w *workspace) takeLane() (*lane, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := len(w.idle) - 1; last >= 0 {
		l := w.idle[last]
		w.idle = w.idle[:last]
		return l, nil
	}
	out, err := disk.NewScratch(w.host.Dir)
	if err != nil {
		return nil, err
	}
	l := &lane{name: strconv.Itoa(len(w.lanes)), out: out}
	w.lanes = append(w.lanes, l)
	return l, nil
}

func (w *workspace) returnLane(l *lane) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle = append(w.idle, l)
}

// launcherOf returns a lane's launcher, and starts one if it has none.
func (w *workspace) launcherOf(l *lane) (_ *launch.Launcher, err error) {
	if l.launcher != nil {
		return l.launcher, nil
	}
	confinement := w.host.NewConfinement()
	if w.host.Contain {
		in, inErr := w.mkdir(false, "in")
		work, workErr := w.mkdir(false, "work")
		if err := errors.Join(inErr, workErr); err != nil {
			return nil, err
		}
		confinement.Read, confinement.Write = append(confinement.Read, in), append(confinement.Write, work)
	}
	l.launcher, err = launch.Start(confinement)
	return l.launcher, err
}

func (l *lane) dropLauncher() {
	if l.launcher != nil {
		l.launcher.Close()
		l.launcher = nil
	}
}

// outOfReach returns for how long a set of holders has been unreachable, or forgets that they were.
func (w *workspace) outOfReach(holders string, still bool) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !still {
		delete(w.waiting, holders)
		return 0
	}
	if _, known := w.waiting[holders]; !known {
		w.waiting[holders] = time.Now()
	}
	return time.Since(w.waiting[holders])
}

func (w *workspace) close() {
	var closing sync.WaitGroup
	for _, l := range w.lanes {
		closing.Go(func() {
			l.dropLauncher()
			if _ = l.out.Close(); l.sorted != nil {
				_ = l.sorted.Close()
			}
		})
	}
	closing.Wait()
	if w.linkLock != nil || len(w.links) > 0 {
		w.removeUnusedLinks()
		_ = w.linkLock.Close()
	}
	if len(w.made) > 0 {
		_ = disk.RemoveAll(w.dir) // what is left goes at the runner's next start
	}
}

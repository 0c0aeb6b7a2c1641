package coord

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/urmia/urmia/internal/await"
)

// An EpochSession detects that the tree was restored to an earlier state.
//
// Each write also increments an epoch in the tree, in the same transaction. After every reconnect the
// session compares that epoch with its own count before any call returns, and ends with
// [ErrRolledBack] if a write is missing. To detect a rollback between sessions, store [EpochSession.Epoch]
// elsewhere and compare it with [ReadEpoch].
//
// The epoch's directory has one child, the counter: the epoch is its name plus its version.
type EpochSession struct {
	Session
	counterPath string
	firstEpoch  uint64
	ctx         context.Context
	cancel      context.CancelCauseFunc

	// writing is held for reading by each write in flight, so that verification sees all of them counted.
	writing            sync.RWMutex
	writeCount         atomic.Uint64
	verifiedConnection atomic.Uint64
	advanced           await.Signal
}

// ReadEpoch returns the epoch that is stored in directory, or 0 if there is none.
func ReadEpoch(s Session, directory string) (uint64, error) {
	for {
		names, err := s.Children(directory)
		if err != nil || len(names) == 0 {
			return 0, Ignore(err, ErrNoNode)
		}
		counterPath := directory + "/" + names[0]
		counter, err := s.Get(counterPath)
		if errors.Is(err, ErrNoNode) {
			continue // a new session has replaced the counter
		}
		if err != nil {
			return 0, err
		}
		firstEpoch, err := strconv.ParseUint(names[0], 10, 64)
		return firstEpoch + uint64(uint32(counter.Version)), pathError(counterPath, err)
	}
}

// StartEpoch wraps s, with an epoch above both previous and the one stored in directory. It replaces
// the counter, which fences every earlier EpochSession on that directory.
func StartEpoch(s Session, directory string, previous uint64) (*EpochSession, error) {
	if err := Ensure(s, directory); err != nil {
		return nil, err
	}
	connection := s.ConnectionCount()
	stored, err := ReadEpoch(s, directory)
	if err != nil {
		return nil, err
	}
	names, err := s.Children(directory)
	if err != nil {
		return nil, err
	}
	e := &EpochSession{Session: s, firstEpoch: max(stored, previous) + 1}
	e.counterPath = fmt.Sprintf("%s/%d", directory, e.firstEpoch)
	ops := []Op{Create(e.counterPath, nil)}
	for _, name := range names {
		ops = append(ops, Delete(directory+"/"+name, AnyVersion))
	}
	if err := s.Write(ops...); err != nil {
		return nil, err
	}
	e.verifiedConnection.Store(connection)
	e.ctx, e.cancel = context.WithCancelCause(s.Context())
	return e, nil
}

// Epoch returns the epoch that the session's acknowledged writes have reached.
func (e *EpochSession) Epoch() uint64 { return e.firstEpoch + e.writeCount.Load() }

// Advanced returns a channel that is closed when the epoch next grows.
func (e *EpochSession) Advanced() <-chan struct{} { return e.advanced.Next() }

// Context ends when the wrapped session does, or with the cause ErrRolledBack.
func (e *EpochSession) Context() context.Context { return e.ctx }

// Close ends this wrapper only. The caller of StartEpoch closes the wrapped session, which it can
// still use to report a rollback.
func (e *EpochSession) Close() { e.cancel(ErrSessionLost) }

// Write implements Session. With no ops it only increments the epoch.
func (e *EpochSession) Write(ops ...Op) error {
	if err := e.verify(); err != nil {
		return err
	}
	isPersistent := func(op Op) bool { return op.kind != opCreateEphemeral && op.kind != opDeleteEphemeral }
	if len(ops) > 0 && !slices.ContainsFunc(ops, isPersistent) {
		return e.verifyResult(e.Session.Write(ops...)) // the embedded tree then needs no sync
	}
	err := e.writeAndCount(ops)
	if ConflictBelow(err, e.counterPath) || e.writeCount.Load() >= math.MaxInt32 {
		e.Close() // the counter was replaced, or its version is about to overflow
	}
	return e.verifyResult(err)
}

func (e *EpochSession) writeAndCount(ops []Op) error {
	e.writing.RLock()
	defer e.writing.RUnlock()
	err := e.Session.Write(append(slices.Clip(ops), Set(e.counterPath, nil, AnyVersion))...)
	if err == nil {
		e.writeCount.Add(1)
		e.advanced.Fire()
	}
	return err
}

// verifyResult returns a call's error, unless the call may have seen a rolled-back tree.
func (e *EpochSession) verifyResult(callErr error) error {
	if errors.Is(callErr, ErrRolledBack) {
		e.cancel(ErrRolledBack)
	}
	if err := e.verify(); err != nil {
		return err
	}
	return callErr
}

// verify returns nil once the current connection is known to serve a tree with all acknowledged writes.
func (e *EpochSession) verify() error {
	for e.ctx.Err() == nil && e.verifiedConnection.Load() != e.ConnectionCount() {
		if err := e.verifyConnection(); err != nil {
			e.cancel(err)
		}
	}
	return context.Cause(e.ctx)
}

func (e *EpochSession) verifyConnection() error {
	e.writing.Lock()
	defer e.writing.Unlock()
	connection := e.ConnectionCount()
	if e.verifiedConnection.Load() == connection || e.ctx.Err() != nil {
		return nil
	}
	if err := e.Session.Sync(); err != nil {
		return ErrSessionLost
	}
	counter, err := e.Session.Get(e.counterPath)
	if err != nil {
		return ErrSessionLost // the next session compares the epochs
	}
	if uint64(uint32(counter.Version)) < e.writeCount.Load() {
		return ErrRolledBack
	}
	e.verifiedConnection.Store(connection)
	return nil
}

// Sync implements Session.
func (e *EpochSession) Sync() error { return e.verifyResult(e.Session.Sync()) }

// Get implements Session.
func (e *EpochSession) Get(path string) (Node, error) {
	node, err := e.Session.Get(path)
	return node, e.verifyResult(err)
}

// Children implements Session.
func (e *EpochSession) Children(path string) ([]string, error) {
	names, err := e.Session.Children(path)
	return names, e.verifyResult(err)
}

// Watch implements Session.
func (e *EpochSession) Watch(path string) (Node, Changed, error) {
	node, changed, err := e.Session.Watch(path)
	return node, changed, e.verifyResult(err)
}

// WatchChildren implements Session.
func (e *EpochSession) WatchChildren(path string) ([]string, Changed, error) {
	names, changed, err := e.Session.WatchChildren(path)
	return names, changed, e.verifyResult(err)
}

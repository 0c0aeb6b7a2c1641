package coord

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

type zkSession struct {
	conn            *zk.Conn
	id              string
	root            string
	acl             []zk.ACL
	timeout         atomic.Int64 // in nanoseconds: as requested, and then as granted
	ctx             context.Context
	end             context.CancelCauseFunc
	watches         watches
	tls             *tls.Config
	lastDial        time.Time
	dialErr         atomic.Pointer[error]
	connectionCount atomic.Uint64

	mu           sync.Mutex
	offline      bool
	expiry       *time.Timer
	idleReceipts []*receipt
	receiptCount int
}

// retry repeats a call that is safe to repeat, while the connection breaks and the session lives.
// It does not spin: the client holds calls back until it has reconnected.
func (s *zkSession) retry(call func() error) error {
	for s.ctx.Err() == nil {
		err := call()
		var network net.Error
		switch {
		case errors.Is(err, zk.ErrSessionExpired), errors.Is(err, zk.ErrClosing):
			s.lose()
		case errors.Is(err, zk.ErrConnectionClosed), errors.Is(err, zk.ErrNoServer),
			errors.Is(err, zk.ErrSessionMoved), errors.Is(err, io.EOF), errors.As(err, &network):
		default:
			return translate(err)
		}
	}
	return ErrSessionLost
}

var zkErrors = map[error]error{
	zk.ErrNoNode: ErrNoNode, zk.ErrNodeExists: ErrExists, zk.ErrBadVersion: ErrBadVersion,
	zk.ErrNotEmpty: ErrNotEmpty, zk.ErrNoAuth: errDenied,
}

func translate(err error) error {
	if ours := zkErrors[err]; ours != nil {
		return ours
	}
	return err
}

func (s *zkSession) get(path string, setWatch bool) (node Node, err error) {
	if node, known := s.watches.known(watchKey{path: path}).(Node); known && !setWatch {
		return node, nil
	}
	err = s.retry(func() (err error) {
		var stat *zk.Stat
		if setWatch {
			node.Data, stat, _, err = s.conn.GetW(s.root + path)
		} else {
			node.Data, stat, err = s.conn.Get(s.root + path)
		}
		if err == nil {
			node.Version = stat.Version
		}
		return err
	})
	return node, pathError(path, err)
}

func (s *zkSession) children(path string, setWatch bool) (names []string, err error) {
	err = s.retry(func() (err error) {
		if setWatch {
			names, _, _, err = s.conn.ChildrenW(s.root + path)
		} else {
			names, _, err = s.conn.Children(s.root + path)
		}
		return err
	})
	if err != nil {
		return nil, pathError(path, err)
	}
	slices.Sort(names)
	return names, nil
}

func watched[T any](s *zkSession, key watchKey, read func(string, bool) (T, error)) (T, Changed, error) {
	w, armed := s.watches.get(key)
	value, err := read(key.path, !armed)
	if err != nil {
		s.watches.fire(key)
		return value, nil, err
	}
	if !armed {
		s.watches.arm(w, value)
	}
	return value, w.changed, nil
}

func (s *zkSession) Get(path string) (Node, error)          { return s.get(path, false) }
func (s *zkSession) Children(path string) ([]string, error) { return s.children(path, false) }
func (s *zkSession) ConnectionCount() uint64                { return s.connectionCount.Load() }
func (s *zkSession) Timeout() time.Duration                 { return time.Duration(s.timeout.Load()) }
func (s *zkSession) Context() context.Context               { return s.ctx }

func (s *zkSession) Watch(path string) (Node, Changed, error) {
	return watched(s, watchKey{path: path}, s.get)
}

func (s *zkSession) WatchChildren(path string) ([]string, Changed, error) {
	return watched(s, watchKey{path, true}, s.children)
}

func (s *zkSession) Sync() error {
	return s.retry(func() error {
		_, err := s.conn.Sync(s.root)
		return err
	})
}

func (s *zkSession) Close() {
	s.lose()
	s.conn.Close()
}

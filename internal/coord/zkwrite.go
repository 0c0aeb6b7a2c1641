package coord

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"
)

const receiptsPath = "/sessions"

// A receipt is an ephemeral node whose version each write raises, in the same multi. When a reply
// is lost the write is sent again, and the version tells whether the first one applied. Since the
// node goes with the session, it also fences the write.
type receipt struct {
	path    string
	version int32
}

func (s *zkSession) Write(ops ...Op) error {
	if err := checkSize(ops); err != nil {
		return err
	}
	r, err := s.takeReceipt()
	if err != nil {
		return err
	}
	requests := []any{&zk.SetDataRequest{Path: r.path, Version: r.version}}
	for _, op := range ops {
		requests = append(requests, s.request(op))
	}
	var replies []zk.MultiResponse
	attemptCount := 0
	err = s.retry(func() (err error) {
		attemptCount++
		replies, err = s.conn.Multi(requests...)
		return err
	})
	if errors.Is(err, ErrSessionLost) {
		return err
	}
	failedIndex := slices.IndexFunc(replies, func(reply zk.MultiResponse) bool { return reply.Error != nil })
	switch {
	case err == nil:
		r.version++
	case failedIndex == 0:
		if err := s.checkEarlierAttempt(r, attemptCount); err != nil {
			return err
		}
		r.version++
		err = nil
	case failedIndex > 0:
		err = pathError(ops[failedIndex-1].path, err)
	}
	s.returnReceipt(r)
	return err
}

// checkEarlierAttempt explains a write that failed on its receipt. It returns nil only if an earlier
// attempt of the same write applied. After ErrRolledBack the session stays usable, with new receipts.
func (s *zkSession) checkEarlierAttempt(r *receipt, attemptCount int) error {
	var stat *zk.Stat
	err := s.retry(func() (err error) {
		if _, err = s.conn.Sync(s.root); err != nil {
			return err
		}
		_, stat, err = s.conn.Get(r.path)
		return err
	})
	switch {
	case err == nil && attemptCount > 1 && stat.Version == r.version+1:
		return nil
	case err == nil && stat.Version < r.version:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.idleReceipts = nil
		return ErrRolledBack
	}
	s.lose()
	return ErrSessionLost
}

func (s *zkSession) returnReceipt(r *receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.version >= 0 { // past 2³¹ writes, a version would read as "any"
		s.idleReceipts = append(s.idleReceipts, r)
	}
}

func (s *zkSession) takeReceipt() (*receipt, error) {
	s.mu.Lock()
	if last := len(s.idleReceipts) - 1; last >= 0 {
		defer s.mu.Unlock()
		r := s.idleReceipts[last]
		s.idleReceipts = s.idleReceipts[:last]
		return r, nil
	}
	s.receiptCount++
	r := &receipt{path: fmt.Sprintf("%s%s/%s.%d", s.root, receiptsPath, s.id, s.receiptCount)}
	s.mu.Unlock()
	err := s.retry(func() error {
		_, err := s.conn.Create(r.path, nil, zk.FlagEphemeral, s.acl)
		return err
	})
	return r, Ignore(err, ErrExists)
}

func (s *zkSession) request(op Op) any {
	path := s.root + op.path
	switch op.kind {
	case opCreate:
		return &zk.CreateRequest{Path: path, Data: op.data, Acl: s.acl}
	case opCreateEphemeral:
		return &zk.CreateRequest{Path: path, Data: op.data, Acl: s.acl, Flags: zk.FlagEphemeral}
	case opSet:
		return &zk.SetDataRequest{Path: path, Data: op.data, Version: op.version}
	case opDelete, opDeleteEphemeral:
		return &zk.DeleteRequest{Path: path, Version: op.version}
	default:
		return &zk.CheckVersionRequest{Path: path, Version: op.version}
	}
}

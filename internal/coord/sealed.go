package coord

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"slices"
)

// ErrForged means that a node was written by someone without the cluster key.
var ErrForged = errors.New("not written with this cluster's key")

const sealSize = 16

// Sealed signs what s writes and verifies what it reads, so that access to ZooKeeper alone cannot
// make a runner do anything. A seal covers the path too: a record cannot be moved.
func Sealed(s Session, secret []byte) Session { return sealed{s, secret} }

type sealed struct {
	Session
	secret []byte
}

func (s sealed) seal(path string, data []byte) []byte {
	mac := hmac.New(sha256.New, s.secret)
	mac.Write([]byte(path + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)[:sealSize]
}

func (s sealed) verify(path string, node Node, err error) (Node, error) {
	if err != nil {
		return Node{}, err
	}
	end := len(node.Data) - sealSize
	if end < 0 || !hmac.Equal(node.Data[end:], s.seal(path, node.Data[:end])) {
		return Node{}, pathError(path, ErrForged)
	}
	return Node{node.Data[:end], node.Version}, nil
}

func (s sealed) Get(path string) (Node, error) {
	node, err := s.Session.Get(path)
	return s.verify(path, node, err)
}

func (s sealed) Watch(path string) (Node, Changed, error) {
	node, changed, err := s.Session.Watch(path)
	node, err = s.verify(path, node, err)
	return node, changed, err
}

func (s sealed) Write(ops ...Op) error {
	ops = slices.Clone(ops)
	for i, op := range ops {
		if op.kind == opCreate || op.kind == opCreateEphemeral || op.kind == opSet {
			ops[i].data = slices.Concat(op.data, s.seal(op.path, op.data))
		}
	}
	return s.Session.Write(ops...)
}

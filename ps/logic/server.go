package logic

import (
	"cmp"
	"errors"
	"slices"

	"github.com/urmia/urmia/ps"
)

// A Pull is a worker's request for a key's value.
type Pull[K Key] struct {
	Worker int
	Key    K
}

// A Server is what a server's callbacks act through.
type Server[K Key, V any] struct {
	index  int
	answer func(worker int, kind byte, key K, value V)
	output func(any)
	err    error
}

// Index returns the server's number, from 0.
func (s *Server[K, V]) Index() int { return s.index }

// Answer answers a pull, in its own callback or in any later one. Each needs exactly one answer.
func (s *Server[K, V]) Answer(pull Pull[K], value V) {
	s.answer(pull.Worker, kindAnswer, pull.Key, value)
}

// Send gives a worker's OnAnswer a value that it has not asked for, unless the worker has ended by then.
func (s *Server[K, V]) Send(worker int, key K, value V) { s.answer(worker, kindNews, key, value) }

// Emit passes a value to the program's output.
func (s *Server[K, V]) Emit(value any) { s.output(value) }

// Fail ends the training with an error. It does nothing with nil.
func (s *Server[K, V]) Fail(err error) { s.err = cmp.Or(s.err, err) }

type service[K Key, V, D any] struct {
	*Server[K, V]
	logic   ServerLogic[K, V, D]
	codecs  codecs[K, V, D]
	post    func(int, ps.Parcel)
	rounds  []int            // by worker
	batches []batch[K, V, D] // likewise
}

func (p Program[R, K, V, D]) openService(config ps.Config, index int, post func(int, ps.Parcel)) (ps.Service, error) {
	s := &service[K, V, D]{codecs: codecs[K, V, D]{p.Keys, p.Values, p.Deltas}, post: post, rounds: make([]int, config.Workers)}
	for range config.Workers {
		s.batches = append(s.batches, batch[K, V, D]{envelope: envelope{Server: index}, codecs: s.codecs})
	}
	s.Server = &Server[K, V]{index: index, output: p.Output, answer: func(worker int, kind byte, key K, value V) {
		if b := &s.batches[worker]; s.rounds[worker] != left {
			b.add(kind, key)
			b.Values = append(b.Values, value)
		}
	}}
	s.logic = p.Server(s.Server)
	return s, s.err
}

func (s *service[K, V, D]) Receive(worker int, parcel ps.Parcel) error {
	b, err := s.codecs.open(parcel)
	if err != nil {
		return err
	}
	values, deltas, logic := b.Values, b.Deltas, &s.logic
	for i, kind := range b.Kinds {
		switch {
		case kind == kindPull && logic.OnPull != nil:
			logic.OnPull(Pull[K]{worker, b.Keys[i]})
		case kind == kindPull:
			return errors.New("a worker pulls, and the server has no OnPull")
		case kind == kindPush && logic.OnPush != nil:
			logic.OnPush(worker, b.Keys[i], deltas[0])
			deltas = deltas[1:]
		case kind == kindLoad && logic.OnLoad != nil:
			logic.OnLoad(b.Keys[i], values[0])
			values = values[1:]
		}
	}
	if s.rounds[worker] = b.Round; b.Round == left && logic.OnLeave != nil {
		logic.OnLeave(worker)
	}
	slowest := slices.Min(s.rounds)
	for to := range s.batches {
		if reply := &s.batches[to]; s.rounds[to] != left && slowest > 0 && (len(reply.Kinds) > 0 || reply.Round != slowest) {
			reply.Round = slowest
			s.post(to, reply.take())
		}
	}
	return s.err
}

func (s *service[K, V, D]) Close() error {
	if s.logic.Close != nil {
		s.logic.Close()
	}
	return s.err
}

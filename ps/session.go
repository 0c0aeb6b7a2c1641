package ps

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
)

// A handler answers messages. A server does, and so does a worker that passes on those of a child.
type handler interface {
	handle(ctx context.Context, m, reply *message) error
	listen(worker uint32, mailbox *Mailbox) error
}

// A session is one worker's connection, as its handler sees it.
type session struct {
	*conn
	handler
	helpers sync.WaitGroup
	// stop ends the session for a reason that a helper has met.
	stop context.CancelCauseFunc
	// failed is the error of a request that had no reply. Every reply from then on has it.
	failed   error
	saysDone bool
}

// serve answers a connection until its worker is done, and closes it.
func serve(ctx context.Context, connection io.ReadWriteCloser, h handler) (*session, error) {
	ctx, stop := context.WithCancelCause(ctx)
	s := &session{conn: newConn(connection), handler: h, stop: stop}
	defer s.helpers.Wait()
	defer connection.Close()
	defer stop(nil)
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	var request, reply message
	for endWait := func() {}; ; {
		err := s.read(&request)
		if endWait(); err != nil {
			return s, cmp.Or(context.Cause(ctx), err)
		}
		s.saysDone = s.saysDone || request.Flags&saysDone != 0
		switch endWait = func() {}; request.Op {
		case opCancel:
		case opWait:
			endWait = s.beginWait(ctx, request)
		case opListen:
			s.beginPosting(ctx, request.Worker)
		case opDone:
			// The last reply goes first: once all workers are done, the server's process may end.
			return s, errors.Join(s.write(&message{header: header{Op: opDone}}), s.handle(ctx, &request, &reply))
		default:
			if err := s.answer(ctx, &request, &reply); err != nil {
				return s, cmp.Or(context.Cause(ctx), err)
			}
		}
	}
}

func (s *session) answer(ctx context.Context, request, reply *message) error {
	*reply = message{keys: reply.keys[:0], values: reply.values[:0]}
	err := s.failed
	if err == nil {
		err = s.handle(ctx, request, reply)
	}
	switch {
	case errors.Is(err, ErrServerLost), err != nil && ctx.Err() != nil:
		return err
	case !request.Op.hasReply():
		s.failed = err
		return nil
	case err != nil:
		return s.write(&message{header: header{Op: opError}, data: []byte(err.Error())})
	}
	reply.Op, reply.Flags = request.Op, request.Flags&compressed
	return s.write(reply)
}

// beginWait answers in the background, so that the next message can end the wait.
func (s *session) beginWait(ctx context.Context, request message) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if err := s.answer(ctx, &request, new(message)); err != nil {
			s.stop(err)
		}
	}()
	return func() {
		cancel()
		<-answered
	}
}

func (s *session) beginPosting(ctx context.Context, worker uint32) {
	mailbox := newMailbox()
	s.failed = errors.Join(s.failed, s.listen(worker, mailbox))
	s.helpers.Go(func() {
		for {
			parcels, err := mailbox.Wait(ctx)
			for _, parcel := range parcels {
				err = errors.Join(err, s.write(&message{header: header{Op: opParcel}, parcel: parcel}))
			}
			if errors.Is(err, ErrServerLost) {
				s.stop(err)
			}
			if err != nil {
				_ = s.Close()
				return
			}
		}
	})
}

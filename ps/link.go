package ps

import (
	"context"
	"errors"
	"fmt"
)

// ErrServerLost means that a server could not be reached. The training cannot go on.
var ErrServerLost = errors.New("lost a parameter server")

// A link is a worker's way to one server.
type link interface {
	// send passes a request on. If it has a reply, that is complete once receive has returned.
	send(ctx context.Context, request, reply *message) error
	receive(ctx context.Context, request, reply *message) error
	listen(worker uint32, mailbox *Mailbox) error
}

// A localLink does the work of a request with a reply while the other servers are at theirs.
type localLink struct{ *Server }

func (l localLink) send(ctx context.Context, request, reply *message) error {
	if request.Op.hasReply() {
		return nil
	}
	return l.handle(ctx, request, reply)
}

func (l localLink) receive(ctx context.Context, request, reply *message) error {
	return l.handle(ctx, request, reply)
}

type remoteLink struct {
	*conn
	// replies is set once a goroutine does the reading, for the sake of parcels.
	replies chan *message
	broken  error
}

func lost(err error) error {
	if err == nil || errors.Is(err, errTooLarge) {
		return err
	}
	return fmt.Errorf("%w: %v", ErrServerLost, err) // not wrapped: the server's EOF is no clean end
}

func (l *remoteLink) send(_ context.Context, request, _ *message) error {
	return lost(l.write(request))
}

func (l *remoteLink) receive(ctx context.Context, request, reply *message) error {
	if request.Op == opWait {
		sent := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			defer close(sent)
			_ = l.write(&message{header: header{Op: opCancel}}) // the read fails too
		})
		defer func() {
			if !stop() {
				<-sent // or it could end a later wait
			}
		}()
	}
	if l.replies == nil {
		if err := l.read(reply); err != nil {
			return lost(err)
		}
	} else if m, open := <-l.replies; open {
		m.values = append(reply.values[:0], m.values...)
		*reply = *m
	} else {
		return l.broken
	}
	if reply.Op == opError {
		return errors.New(string(reply.data))
	}
	return nil
}

func (l *remoteLink) listen(worker uint32, mailbox *Mailbox) error {
	l.replies = make(chan *message, 1)
	go func() {
		defer close(l.replies)
		for {
			m := new(message)
			if l.broken = lost(l.read(m)); l.broken != nil {
				mailbox.fail(l.broken)
				return
			}
			if m.Op == opParcel {
				mailbox.put(m.parcel)
			} else {
				l.replies <- m
			}
		}
	}()
	return lost(l.write(&message{header: header{Op: opListen, Worker: worker}}))
}

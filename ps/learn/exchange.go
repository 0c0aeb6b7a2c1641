package learn

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/ps"
)

// parts is some arrays as bytes.
type parts [][]byte

// A letter goes from one worker to another. One without parts is a receipt, or the sender's last.
type letter struct {
	_        struct{} `cbor:",toarray"`
	From, To int
	Parts    parts
	Last     bool
}

func (l *letter) AppendBinary(to []byte) ([]byte, error) { return append(to, codec.Marshal(l)...), nil }

func openLetter(parcel ps.Parcel) (*letter, error) {
	if encoded, isEncoded := parcel.(ps.Encoded); isEncoded {
		return codec.Decode[*letter](encoded)
	}
	return parcel.(*letter), nil
}

// A postOffice is the servers' own logic: it passes letters on.
type postOffice func(worker int, parcel ps.Parcel)

func openPostOffice(_ ps.Config, _ int, post func(int, ps.Parcel)) (ps.Service, error) {
	return postOffice(post), nil
}

func (post postOffice) Receive(_ int, parcel ps.Parcel) error {
	l, err := openLetter(parcel)
	if err == nil {
		post(l.To, l)
	}
	return err
}

func (postOffice) Close() error { return nil }

// A sender sends parts to a worker, which may be the same one. They must not change afterwards.
type sender func(to int, parts ...[]byte) error

// unreceipted bounds a worker's letters that have not been taken in.
const unreceipted = 8

var errAbandoned = errors.New("the exchange has failed")

// exchange is called by all workers. It runs produce on a goroutine of its own, which must not use
// the worker, and gives consume the letters of each sender in order. It returns when all are in.
func (w *worker) exchange(produce func(sender) error, consume func(from int, letter parts) error) (err error) {
	if w.mailbox == nil {
		if w.mailbox, err = w.Listen(); err != nil {
			return err
		}
	}
	outbox, abandoned := make(chan *letter, unreceipted), make(chan struct{})
	var failure error
	go func() {
		defer close(outbox)
		failure = produce(func(to int, parts ...[]byte) error {
			select {
			case outbox <- &letter{To: to, Parts: parts}:
				return nil
			case <-abandoned:
				return errAbandoned
			}
		})
	}()
	if err = w.carry(outbox, func() error { return failure }, consume); err != nil {
		close(abandoned)
		w.training.stop(err)
		for range outbox { // produce may still use what the caller is about to free
		}
		return err
	}
	_, err = w.Gather(nil) // or a letter of the next exchange could arrive in this one
	return err
}

func (w *worker) carry(outbox <-chan *letter, failure func() error, consume func(int, parts) error) (err error) {
	// Through a server in this process, a letter crosses the network once.
	office := w.Index() % w.Config().Servers
	if local := slices.Sorted(maps.Keys(w.Agent().Local)); len(local) > 0 {
		office = local[w.Index()%len(local)]
	}
	send := func(l *letter) {
		l.From = w.Index()
		if err == nil {
			err = w.Send(office, l)
		}
	}
	for owed, ended, saidLast := 0, 0, false; err == nil && ended < w.workers; {
		next := outbox
		if owed == unreceipted {
			next = nil
		} else if outbox == nil && owed == 0 && !saidLast {
			for to := range w.workers {
				send(&letter{To: to, Last: true})
			}
			saidLast = true
			continue
		}
		select {
		case l, more := <-next:
			if more {
				send(l)
				owed++
			} else {
				outbox, err = nil, failure()
			}
		case <-w.mailbox.Arrived():
			var parcels []ps.Parcel
			parcels, err = w.mailbox.Take()
			for i := 0; i < len(parcels) && err == nil; i++ {
				var l *letter
				switch l, err = openLetter(parcels[i]); {
				case err != nil:
				case l.Last:
					ended++
				case len(l.Parts) == 0:
					owed--
				default:
					err = consume(l.From, l.Parts)
					send(&letter{To: l.From})
				}
			}
		case <-w.Context().Done():
			return context.Cause(w.Context())
		}
	}
	return err
}

package ps

import (
	"context"
	"encoding"
	"errors"
	"sync"
)

// A Parcel is a message between a worker and a server's own logic. Within one process it arrives as
// it is, and belongs to its receiver. From another process it arrives as [Encoded].
type Parcel = encoding.BinaryAppender

// Encoded is a parcel as bytes.
type Encoded []byte

// AppendBinary implements Parcel.
func (e Encoded) AppendBinary(to []byte) ([]byte, error) { return append(to, e...), nil }

// A Service is a server's own logic. It gets one call at a time. Package logic is built on it.
type Service interface {
	Receive(worker int, parcel Parcel) error
	// Close is called once all workers are done, unless the training has failed.
	Close() error
}

// OpenService starts the service of one server. post sends a parcel to a worker, and never waits.
type OpenService func(config Config, server int, post func(worker int, parcel Parcel)) (Service, error)

// A Mailbox has the parcels that have come for a worker.
type Mailbox struct {
	mu      sync.Mutex
	parcels []Parcel
	err     error
	arrived chan struct{}
}

func newMailbox() *Mailbox { return &Mailbox{arrived: make(chan struct{}, 1)} }

func (m *Mailbox) change(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	select {
	case m.arrived <- struct{}{}:
	default:
	}
}

func (m *Mailbox) put(parcels ...Parcel) {
	m.change(func() { m.parcels = append(m.parcels, parcels...) })
}
func (m *Mailbox) fail(err error) { m.change(func() { m.err = err }) }

// Take returns what has come, which may be nothing.
func (m *Mailbox) Take() (parcels []Parcel, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	parcels, m.parcels = m.parcels, nil
	return parcels, m.err
}

// Arrived has a value when something may have come.
func (m *Mailbox) Arrived() <-chan struct{} { return m.arrived }

// Wait is Take once something has come.
func (m *Mailbox) Wait(ctx context.Context) ([]Parcel, error) {
	for {
		if parcels, err := m.Take(); len(parcels) > 0 || err != nil {
			return parcels, err
		}
		select {
		case <-m.arrived:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// services is a server's side of parcels.
type services struct {
	calling sync.Mutex
	service Service
	closed  bool

	posting   sync.Mutex
	mailboxes []*Mailbox // by worker
}

var errNoService = errors.New("the training's servers have no logic of their own to send to")

func (s *Server) listen(worker uint32, mailbox *Mailbox) (err error) {
	s.calling.Lock()
	defer s.calling.Unlock()
	if s.config.Service == nil || s.closed || int(worker) >= len(s.mailboxes) {
		return errNoService
	}
	s.posting.Lock()
	early, _ := s.mailboxes[worker].Take()
	mailbox.put(early...)
	s.mailboxes[worker] = mailbox
	s.posting.Unlock()
	if s.service == nil {
		s.service, err = s.config.Service(s.config, s.index, s.post)
	}
	return err
}

func (s *services) post(worker int, parcel Parcel) {
	s.posting.Lock()
	defer s.posting.Unlock()
	if worker < len(s.mailboxes) {
		s.mailboxes[worker].put(parcel)
	}
}

func (s *services) deliver(worker int, parcel Parcel) error {
	s.calling.Lock()
	defer s.calling.Unlock()
	if s.service == nil || s.closed {
		return errNoService
	}
	return s.service.Receive(worker, parcel)
}

func (s *services) closeService(failure error) error {
	if failure != nil {
		return failure
	}
	s.calling.Lock()
	defer s.calling.Unlock()
	if s.closed = true; s.service == nil {
		return nil
	}
	return s.service.Close()
}

// Listen opens the way to the servers' own logic, and returns where its parcels will come.
func (w *Worker) Listen() (*Mailbox, error) {
	mailbox := newMailbox()
	return mailbox, w.listen(0, mailbox)
}

func (w *Worker) listen(_ uint32, mailbox *Mailbox) (err error) {
	for i := range w.routes {
		err = errors.Join(err, w.routes[i].listen(uint32(w.index), mailbox))
	}
	return err
}

// Send sends a parcel to a server's own logic. Listen must come first.
func (w *Worker) Send(server int, parcel Parcel) error {
	return w.handle(w.ctx, &message{header: header{Op: opParcel, Table: uint64(server)}, parcel: parcel}, nil)
}

package ps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/urmia/urmia/internal/offheap"
)

// A route is the link to one server, with the buffers of the request in progress.
type route struct {
	link
	wanted         bool
	request, reply message
	// places has, for each of the request's keys or runs, the caller's row that it starts at.
	places []int
}

var errUndeclared = errors.New("the table has not been declared")

func decodeTable(encoded []byte) (table Table, err error) {
	if err := json.Unmarshal(encoded, &table); err != nil {
		return table, fmt.Errorf("cannot read a table's description: %w", err)
	}
	return table, table.complete()
}

// valueCount returns how many values a push has, or a pull asks for.
func (m *message) valueCount(width int) (int, error) {
	count := m.rowCount() * uint64(width)
	switch {
	case m.rowCount() > maxMessage || 4*count > maxMessage:
		return 0, errTooLarge
	case m.Op == opPush && uint64(len(m.values)) != count:
		return 0, fmt.Errorf("%d keys need %d values, not %d", m.rowCount(), count, len(m.values))
	}
	return int(count), nil
}

// A scan's position has its server in the high bits.
const positionBits = 48

func (m *message) position() uint64 {
	if len(m.keys) == 0 {
		return 0
	}
	return m.keys[0]
}

// handle takes a message to the servers that it concerns, and makes one reply of theirs. So to
// whoever sends it messages, a worker looks like a single server.
func (w *Worker) handle(ctx context.Context, m, reply *message) error {
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	m.Worker = uint32(w.index)
	if m.Op == opDeclare {
		table, err := decodeTable(m.data)
		if err != nil {
			return err
		}
		if _, known := w.tables[table.id()]; !known {
			defer func() {
				if reply.Table == table.id() {
					w.tables[table.id()] = table
				}
			}()
		}
	}
	if len(w.routes) == 1 && m.Op != opDone {
		return w.routes[0].call(ctx, m, reply)
	}
	switch m.Op {
	case opDone:
		return nil // a child's; this worker is done when its own work returns
	case opPush, opPull:
		return w.scatter(ctx, m, reply)
	case opParcel:
		return w.routes[m.Table%uint64(len(w.routes))].call(ctx, m, reply)
	case opScan:
		return w.scan(ctx, m, reply)
	case opGather:
		if err := w.broadcast(ctx, header{Op: opFlush}, nil); err != nil {
			return err
		}
		fallthrough
	case opTicket:
		return w.routes[0].call(ctx, m, reply)
	}
	if err := w.broadcast(ctx, m.header, m.data); err != nil || !m.Op.hasReply() {
		return err
	}
	return w.combine(m, reply)
}

func (r *route) call(ctx context.Context, m, reply *message) error {
	err := r.send(ctx, m, reply)
	if err == nil && m.Op.hasReply() {
		err = r.receive(ctx, m, reply)
	}
	return err
}

// combine makes one reply of those to a broadcast.
func (w *Worker) combine(m, reply *message) (err error) {
	var all Status
	reply.header = w.routes[0].reply.header
	for i := range w.routes {
		theirs := &w.routes[i].reply
		if reply.Round = min(reply.Round, theirs.Round); m.Op == opStatus {
			var status Status
			if err := json.Unmarshal(theirs.data, &status); err != nil {
				return err
			}
			all.Merge(status)
		}
	}
	if m.Op == opStatus {
		reply.data, err = json.Marshal(all)
	}
	return err
}

// begin starts a request to every server.
func (w *Worker) begin(h header, data []byte, wanted bool) {
	h.Worker = uint32(w.index)
	for i := range w.routes {
		r := &w.routes[i]
		r.request = message{header: h, keys: r.request.keys[:0], values: r.request.values[:0], data: data}
		r.reply, r.places, r.wanted = message{values: r.reply.values[:0]}, r.places[:0], wanted
	}
}

// exchange sends the requests that are wanted, and only then waits for their replies. It reads them
// all, so that an error leaves no reply behind.
func (w *Worker) exchange(ctx context.Context) (err error) {
	for i := range w.routes {
		if r := &w.routes[i]; r.wanted {
			if err := r.send(ctx, &r.request, &r.reply); err != nil {
				return err
			}
		}
	}
	for i := range w.routes {
		if r := &w.routes[i]; r.wanted && r.request.Op.hasReply() && !errors.Is(err, ErrServerLost) {
			err = cmp.Or(err, r.receive(ctx, &r.request, &r.reply))
		}
	}
	return err
}

func (w *Worker) broadcast(ctx context.Context, h header, data []byte) error {
	w.begin(h, data, true)
	return w.exchange(ctx)
}

// scatter sends each key to its server, with its row if this is a push.
func (w *Worker) scatter(ctx context.Context, m, reply *message) error {
	table, declared := w.tables[m.Table]
	if !declared {
		return errUndeclared
	}
	size, err := m.valueCount(table.Width)
	if err != nil {
		return err
	}
	w.begin(m.header, nil, false)
	p, width, runs, place := table.partition(len(w.routes)), table.Width, m.Flags&asRuns != 0, 0
	assign := func(server int, rows int) *route {
		r := &w.routes[server]
		if r.places, r.wanted = append(r.places, place), true; m.Op == opPush {
			r.request.values = append(r.request.values, m.values[place*width:][:rows*width]...)
		}
		place += rows
		return r
	}
	for i := 0; !runs && i < len(m.keys); i++ {
		r := assign(p.owner(m.keys[i]), 1)
		r.request.keys = append(r.request.keys, m.keys[i])
	}
	for i := 0; runs && i+1 < len(m.keys); i += 2 {
		for key, left := m.keys[i], m.keys[i+1]; left > 0; {
			server, rows := p.owner(key), left
			if p.size > 0 && server < len(w.routes)-1 {
				rows = min(left, p.span-key%p.span)
			}
			r := assign(server, int(rows))
			r.request.keys, key, left = append(r.request.keys, key, rows), key+rows, left-rows
		}
	}
	if err := w.exchange(ctx); err != nil || m.Op == opPush {
		return err
	}
	reply.values = offheap.Resized(reply.values, size)
	for i := range w.routes {
		r := &w.routes[i]
		rest, rows := r.reply.values, 1
		for j, place := range r.places {
			if runs {
				rows = int(r.request.keys[2*j+1])
			}
			rest = rest[copy(reply.values[place*width:][:rows*width], rest):]
		}
	}
	return nil
}

func (w *Worker) scan(ctx context.Context, m, reply *message) error {
	server := min(m.position()>>positionBits, uint64(len(w.routes)-1))
	err := w.routes[server].call(ctx, &message{header: m.header, keys: []uint64{m.position() & (1<<positionBits - 1)}}, reply)
	if reply.Table != 0 {
		reply.Table |= server << positionBits
	} else if int(server) < len(w.routes)-1 {
		reply.Table = (server + 1) << positionBits
	}
	return err
}

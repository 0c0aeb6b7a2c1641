package ps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/urmia/urmia/internal/codec"
)

// A Worker is one of a training's workers. It, and the tables that it returns, are for one
// goroutine at a time.
type Worker struct {
	agent  *Agent
	ctx    context.Context
	index  int
	routes []route
	tables map[uint64]Table

	rounds, gathers uint32
	request, reply  message
}

// Index returns the worker's number, from 0.
func (w *Worker) Index() int { return w.index }

// Config returns the training's configuration.
func (w *Worker) Config() Config { return w.agent.Config }

// Agent returns what the training's workers in this process share.
func (w *Worker) Agent() *Agent { return w.agent }

// Context ends when the training has failed or been stopped.
func (w *Worker) Context() context.Context { return w.ctx }

// ask sends a request. Values in the reply arrive in into, if they fit.
func (w *Worker) ask(ctx context.Context, request message, into []float32) (*message, error) {
	w.request, w.reply = request, message{values: into[:0:len(into)]}
	return &w.reply, w.handle(ctx, &w.request, &w.reply)
}

// Declare returns a table, and makes it if no worker has. All that declare it must agree on it.
func (w *Worker) Declare(table Table) (*Rows, error) {
	if err := table.complete(); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(table)
	if err == nil {
		_, err = w.ask(w.ctx, message{header: header{Op: opDeclare}, data: encoded}, nil)
	}
	if err != nil {
		return nil, err
	}
	w.agent.directory.Store(table.Name, table)
	return &Rows{table, w, table.id()}, nil
}

// Open returns a table that another worker has declared, or that the training started from.
func (w *Worker) Open(name string) (*Rows, error) {
	if _, known := w.agent.directory.Load(name); !known {
		status, err := w.Status()
		if err != nil {
			return nil, err
		}
		for _, table := range status.Tables {
			w.agent.directory.Store(table.Name, table)
		}
	}
	table, known := w.agent.directory.Load(name)
	if !known {
		return nil, fmt.Errorf("there is no table %q", name)
	}
	return w.Declare(table.(Table))
}

// Status returns how the training stands.
func (w *Worker) Status() (status Status, err error) {
	reply, err := w.ask(w.ctx, message{header: header{Op: opStatus}}, nil)
	if err == nil {
		err = json.Unmarshal(reply.data, &status)
	}
	return status, err
}

// EndRound tells the servers that this worker has finished a round.
func (w *Worker) EndRound() error {
	w.rounds++
	_, err := w.ask(w.ctx, message{header: header{Op: opTick, Round: w.rounds}}, nil)
	return err
}

// WaitRound returns once every worker has finished as many rounds as this one, or is done. If ctx
// ends first, the worker can go on as before.
func (w *Worker) WaitRound(ctx context.Context) error {
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.ctx, cancel)()
	reply, err := w.ask(either, message{header: header{Op: opWait, Round: w.rounds}}, nil)
	if err == nil && reply.Round < w.rounds {
		return cmp.Or(context.Cause(w.ctx), context.Cause(either), context.Canceled)
	}
	return err
}

// Gather waits until every worker has called it, or is done, and returns the item of each by its
// index. All pushes made before those calls have then been applied.
func (w *Worker) Gather(item []byte) (items [][]byte, err error) {
	w.gathers++
	reply, err := w.ask(w.ctx, message{header: header{Op: opGather, Round: w.gathers}, data: item}, nil)
	for _, length := range reply.keys {
		items, reply.data = append(items, slices.Clip(reply.data[:length])), reply.data[length:]
	}
	return items, err
}

// GatherValues is [Worker.Gather] for values. A worker that is done gives a zero.
func GatherValues[T any](w *Worker, mine T) ([]T, error) {
	item, err := codec.TryMarshal(mine)
	if err != nil {
		return nil, err
	}
	items, err := w.Gather(item)
	all := make([]T, len(items))
	for i, item := range items {
		if len(item) > 0 {
			err = cmp.Or(err, codec.Unmarshal(item, &all[i]))
		}
	}
	return all, err
}

// Ticket returns 0 to the first worker that calls it, 1 to the next, and so on.
func (w *Worker) Ticket() (int, error) {
	reply, err := w.ask(w.ctx, message{header: header{Op: opTicket}}, nil)
	return int(reply.Table), err
}

// Save waits until all other workers are done, and returns every table. It is the last call of the
// one worker that makes it. NaN is an error, except under the rule [Once].
func (w *Worker) Save() (all []Saved, err error) {
	w.rounds = resting - 1
	_, err = w.ask(w.ctx, message{header: header{Op: opFlush}}, nil)
	if err == nil {
		err = w.EndRound()
	}
	if err == nil {
		err = w.WaitRound(w.ctx)
	}
	if err != nil {
		return nil, err
	}
	status, err := w.Status()
	for _, table := range status.Tables {
		rows, err := w.Declare(table)
		if err != nil {
			return nil, err
		}
		saved, err := rows.save()
		if table.Rule != Once && slices.ContainsFunc(saved.Values, func(value float32) bool { return math.IsNaN(float64(value)) }) {
			err = fmt.Errorf("table %s has NaN in it: the training has diverged", table.Name)
		}
		if all = append(all, saved); err != nil {
			return nil, err
		}
	}
	return all, err
}

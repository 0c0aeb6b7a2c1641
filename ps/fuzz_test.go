package ps

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/offheap"
)

type script struct {
	io.Reader
	bytes.Buffer
}

func (s *script) Read(p []byte) (int, error) { return s.Reader.Read(p) }
func (*script) Close() error                 { return nil }

// FuzzMessages gives a worker whatever a child may send. That must end, and leave the servers working.
func FuzzMessages(f *testing.F) {
	tables := []Table{{Name: "hashed", Width: 2}, {Name: "flat", Shape: []int{9}, Rule: Mean}}
	for _, table := range tables {
		var sent script
		c := newConn(&sent)
		for op := range opError {
			check.OK(f, c.write(&message{header: header{Op: op, Table: table.id(), Flags: uint32(op % 2)}, keys: []uint64{1, 2}, values: make([]float32, 2*max(table.Width, 1))}))
			f.Add(bytes.Clone(sent.Bytes()))
			sent.Reset()
		}
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		if frames := offheap.View[frame](bytes.Clone(sent)); len(frames) > 0 && max(frames[0].keys, frames[0].values, frames[0].data) > 1<<20 {
			t.Skip("it would only allocate up to the limit")
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		unserved := errors.New("the worker did not ask")
		failure := Run(ctx, Config{Servers: 2, Staleness: Async}, func(w *Worker) error {
			for _, table := range tables {
				check.Must(w.Declare(table))
			}
			defer time.AfterFunc(100*time.Millisecond, stop).Stop() // it may wait for a round that never comes
			_ = w.Relay(&script{Reader: bytes.NewReader(sent)})
			_, unserved = w.Status()
			return nil
		})
		// The servers go on answering, unless the message has failed the whole training.
		if ctx.Err() == nil && !errors.Is(failure, unserved) {
			check.OK(t, unserved)
		}
	})
}

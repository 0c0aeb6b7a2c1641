package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

type blobHeader struct {
	Version uuid.UUID
	Name    job.Text
	Leases  []metadata.Lease
	Copies  int
	Cold    bool
}

type writeReply struct {
	Digests []disk.Digest
	Free    int64
}

// A sink is the stream to one holder, which may be this node.
type sink struct {
	*frames.Writer
	node   naming.Node
	pipe   *io.PipeWriter
	cancel context.CancelCauseFunc
	sent   []disk.Digest

	done   chan struct{}
	stored writeReply
	err    error
}

func (s *Service) openSink(parent context.Context, node naming.Node) (*sink, error) {
	ctx, cancel := context.WithCancelCause(parent)
	body, pipe := io.Pipe()
	k := &sink{node: node, pipe: pipe, cancel: cancel, done: make(chan struct{})}
	k.Writer = frames.NewWriter(sinkPipe{k})
	context.AfterFunc(ctx, func() { body.CloseWithError(context.Cause(ctx)) })
	connected := make(chan struct{})
	source := signallingReader{body, sync.OnceFunc(func() { close(connected) })}
	go func() {
		defer close(k.done)
		if node.ID == s.Self.ID {
			k.stored, k.err = s.receive(source)
		} else {
			k.err = s.Peers.Send(ctx, node, routeWrite, source, &k.stored)
		}
		if k.err == nil {
			s.news.Store(node.Incarnation, nodeNews{free: k.stored.Free})
		} else if !errors.Is(context.Cause(ctx), context.Canceled) {
			s.suspect(node)
		}
		cancel(k.err)
	}()
	select {
	case <-connected:
		return k, nil
	case <-k.done:
		return nil, k.err
	}
}

// sinkPipe gives up on a holder that takes no bytes, and reports why a holder stopped.
type sinkPipe struct{ *sink }

func (k sinkPipe) Write(data []byte) (int, error) {
	stalled := time.AfterFunc(peer.Stall, func() {
		k.cancel(job.Errorf(job.Unavailable, "node %s took no data for %v", k.node.Name, peer.Stall))
	})
	defer stalled.Stop()
	n, err := k.pipe.Write(data)
	if err != nil {
		if <-k.done; k.err != nil {
			err = k.err
		}
	}
	return n, err
}

// A signallingReader tells when it is first read: HTTP reads a body only once it has a connection.
type signallingReader struct {
	*io.PipeReader
	signal func()
}

func (r signallingReader) Read(p []byte) (int, error) {
	r.signal()
	return r.PipeReader.Read(p)
}

// receive is the holder's side of an upload.
func (s *Service) receive(body io.Reader) (writeReply, error) {
	var reply writeReply
	stream, batch := frames.NewReader(body), s.Blobs.NewBatch()
	defer batch.Abort()
	err := frames.Each(stream, func(header blobHeader) (err error) {
		// What a job leaves in its own directory goes with the job's record, and is spared this write.
		if batch.Mark == 0 && metadata.IsStored(string(header.Name)) {
			if batch.Mark, err = s.nextMark(); err != nil {
				return err
			}
		}
		meta := blob.Meta{Name: string(header.Name), Leases: header.Leases, Copies: header.Copies, Written: time.Now().Unix()}
		batch.Cold = header.Cold
		digest, err := batch.Add(header.Version, meta, stream)
		reply.Digests = append(reply.Digests, digest)
		return err
	})
	if err == nil {
		err = s.commit(batch)
	}
	if err != nil {
		return reply, fmt.Errorf("node %s: %w", s.Self.Name, disk.Cause(wire.Classify(err)))
	}
	reply.Free, _ = s.Blobs.Room()
	return reply, nil
}

// commit looks at the node's state last, so that whoever drains it knows of every blob that it has accepted.
func (s *Service) commit(batch *blob.Batch) error {
	if err := batch.Commit(); err != nil || !s.View.Now()[s.Self.ID].Draining {
		return err
	}
	return job.Errorf(job.Unavailable, "it is being drained")
}

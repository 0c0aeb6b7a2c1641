package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// An Upload writes blobs to their holders, with one stream to each. Naming them is up to the caller.
type Upload struct {
	// MadeHere puts one copy on this node, where it costs no transfer and is likely to be read, unless
	// that would fill this node before the others.
	MadeHere bool

	service *Service
	ctx     context.Context
	leases  []metadata.Lease
	// copies is how many to make. The user asked for that many, or for 0.
	copies, asked int
	live          []naming.Node
	sinks         map[uuid.UUID]*sink
}

// NewUpload starts an upload whose blobs last as long as any of the leases, which must begin in
// the order given. Copies may be 0 for the default. The caller must call Close.
func (s *Service) NewUpload(ctx context.Context, copies int, leases ...metadata.Lease) (*Upload, error) {
	cluster, asked := s.View.Now().Staying(), copies
	copies = wantedCopies(asked, cluster)
	if copies < 1 || copies > len(cluster) {
		return nil, job.Errorf(job.Invalid, "%d copies were asked for, and the cluster has %d node(s) to hold them", copies, len(cluster))
	}
	return &Upload{service: s, ctx: ctx, leases: leases, copies: copies, asked: asked, live: cluster.Live(), sinks: map[uuid.UUID]*sink{}}, nil
}

// Add writes one blob, whose bytes fill gives. It is not safe before Finish has returned.
func (u *Upload) Add(name string, fill func(io.Writer) error) (metadata.File, error) {
	return u.AddFile(metadata.File{Name: name, Version: uuid.Must(uuid.NewV7())}, fill)
}

// AddFile is Add for a caller that sets file.Name, file.Version and any other catalog attribute.
func (u *Upload) AddFile(file metadata.File, fill func(io.Writer) error) (metadata.File, error) {
	file.Modified = time.Now().Unix()
	file.Copies = u.asked
	sinks, err := u.choose()
	if err != nil {
		return file, err
	}
	var digest disk.Digest
	writers := []io.Writer{&digest}
	for i, sink := range sinks {
		onlyASpare := i > 0 && u.MadeHere && sinks[0].node.ID == u.service.Self.ID
		if err := sink.Begin(blobHeader{file.Version, job.Text(file.Name), u.leases, u.asked, onlyASpare}); err != nil {
			return file, err
		}
		writers, file.Holders = append(writers, sink), append(file.Holders, sink.node.ID)
	}
	if err := fill(io.MultiWriter(writers...)); err != nil {
		return file, err
	}
	for _, sink := range sinks {
		sink.sent = append(sink.sent, digest)
		err = errors.Join(err, sink.End())
	}
	file.Size, file.Checksum = digest.Size, digest.Checksum
	return file, err
}

// choose picks holders that answer, before any byte is consumed that could not be sent again.
func (u *Upload) choose() ([]*sink, error) {
	var chosen []*sink
	candidates := u.service.shuffled(u.live)
	if at := slices.IndexFunc(candidates, func(n naming.Node) bool { return n.ID == u.service.Self.ID }); at > 0 && u.MadeHere && u.service.hasItsShareOfRoom(u.live) {
		candidates = slices.Insert(slices.Delete(candidates, at, at+1), 0, u.service.Self)
	}
	for _, node := range candidates {
		if u.sinks[node.ID] == nil {
			sink, err := u.service.openSink(u.ctx, node)
			if err != nil {
				u.live = slices.DeleteFunc(u.live, func(n naming.Node) bool { return n.ID == node.ID })
				continue
			}
			u.sinks[node.ID] = sink
		}
		if chosen = append(chosen, u.sinks[node.ID]); len(chosen) == u.copies {
			return chosen, nil
		}
	}
	if err := context.Cause(u.ctx); err != nil {
		return nil, err
	}
	return nil, job.Errorf(job.Unavailable, "%d copies need as many nodes, and only %d can be reached", u.copies, len(chosen))
}

// Finish returns once every copy is on its holder's disk.
func (u *Upload) Finish() error {
	for _, sink := range u.sinks {
		sink.pipe.CloseWithError(sink.Close(nil))
	}
	for _, sink := range u.sinks {
		if <-sink.done; sink.err != nil {
			return sink.err
		}
		if !slices.Equal(sink.stored.Digests, sink.sent) {
			return fmt.Errorf("node %s stored other bytes than it was sent", sink.node.Name)
		}
	}
	return nil
}

// Close abandons whatever was not finished.
func (u *Upload) Close() {
	for _, sink := range u.sinks {
		sink.cancel(context.Canceled)
		<-sink.done
	}
}

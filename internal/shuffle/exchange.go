package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/internal/runs"
	"github.com/urmia/urmia/naming"
)

const routeOutputs = "outputs"

// A Source is the attempts whose outputs lie on one node.
type Source struct {
	Node     uuid.UUID
	Attempts []string
	Sizes    map[Part]int64
	// Shares has the bytes for each of several keyed reducers. Only the driver needs them.
	Shares []int64 `cbor:"-"`
}

// A LostError means that outputs could not be had whole. It is nobody's failure: they are made again.
type LostError struct {
	Attempts []string
	Cause    error
}

func (e *LostError) Error() string { return e.Cause.Error() }

// An Exchange reads outputs across the cluster.
type Exchange struct {
	Store *Store
	View  *naming.View
	Peers *peer.Client
	Space func() runs.Space
	// LargeMerges bounds the calls of MergeAll that need much memory, since they have no slots.
	LargeMerges *semaphore.Weighted
}

// Routes returns what this node serves to the others.
func (x *Exchange) Routes() peer.Routes {
	return peer.Routes{
		routeOutputs: peer.OnFetch(x.serveSegments), routeSamples: peer.OnCall(x.sample), routeSorted: peer.OnFetch(x.serveSorted),
	}
}

func (x *Exchange) serveSegments(_ context.Context, r request, stream *frames.Writer) error {
	segments, err := x.Store.segments(r)
	for _, segment := range segments {
		if err == nil {
			err = stream.File(segment.Header, func(w io.Writer) error { return disk.Copy(w, segment.reader()) })
		}
	}
	return err
}

var errChecksum = errors.New("wrong length or checksum")

func (x *Exchange) lost(source Source, cause error) error {
	return &LostError{source.Attempts, fmt.Errorf("read output from node %s: %w", x.View.Now().Names(source.Node)[0], cause)}
}

// A feed is the segments of one source, in order. It reads the current one and verifies it.
type feed struct {
	lost   func(cause error) error
	local  []Segment
	remote *peer.Stream

	header Header
	body   io.Reader
	read   disk.Digest
}

// advance moves to the next segment, and reports whether there is one.
func (f *feed) advance() (bool, error) {
	f.header, f.read = Header{}, disk.Digest{}
	if f.remote == nil {
		if len(f.local) == 0 {
			return false, nil
		}
		f.header, f.body, f.local = f.local[0].Header, f.local[0].reader(), f.local[1:]
		return true, nil
	}
	f.body = f.remote
	if err := f.remote.Next(&f.header); errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, f.lost(err)
	}
	return true, nil
}

// Read withholds the last bytes of a segment unless all of it has the right checksum.
func (f *feed) Read(p []byte) (int, error) {
	n, err := f.body.Read(p)
	_, _ = f.read.Write(p[:n])
	ended := errors.Is(err, io.EOF)
	switch {
	case err != nil && !ended:
		return 0, f.lost(err)
	case (ended || f.read.Size >= f.header.Size) && f.read != f.header.Digest:
		return 0, f.lost(errChecksum)
	}
	return n, err
}

func (x *Exchange) open(ctx context.Context, r request, source Source) (*feed, error) {
	f := &feed{lost: func(cause error) error { return x.lost(source, cause) }}
	var err error
	if source.Node == x.Peers.Self {
		f.local, err = x.Store.segments(r)
	} else {
		f.remote, err = x.Peers.Fetch(ctx, x.View.Now()[source.Node], routeOutputs, r)
	}
	if err != nil {
		return nil, f.lost(err)
	}
	return f, nil
}

// Each visits the segments of a part, in input order, with one stream from each node. A segment
// is verified even if visit stops before its end.
func (x *Exchange) Each(ctx context.Context, jobID uuid.UUID, sources []Source, part Part, visit func(Header, io.Reader) error) error {
	var feeds []*feed // in the order of their next segments
	requeue := func(f *feed) error {
		more, err := f.advance()
		if more {
			at, _ := slices.BinarySearchFunc(feeds, f, func(a, b *feed) int { return a.header.Index - b.header.Index })
			feeds = slices.Insert(feeds, at, f)
		}
		return err
	}
	for _, source := range sources {
		if source.Sizes[part] == 0 {
			continue
		}
		f, err := x.open(ctx, request{Job: jobID, Attempts: source.Attempts, Part: part}, source)
		if err != nil {
			return err
		}
		if f.remote != nil {
			defer f.remote.Close()
		}
		if err := requeue(f); err != nil {
			return err
		}
	}
	for len(feeds) > 0 && ctx.Err() == nil {
		f := feeds[0]
		feeds = slices.Delete(feeds, 0, 1)
		err := visit(f.header, f)
		if f.read.Size < f.header.Size && ctx.Err() == nil && !errors.As(err, new(*LostError)) {
			if damaged := disk.Copy(io.Discard, f); damaged != nil {
				return damaged
			}
		}
		if err == nil {
			err = requeue(f)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// AddShares adds each reducer's share to its sum. A nil total is a new one.
func AddShares(total, shares []int64) []int64 {
	if total == nil && shares != nil {
		total = make([]int64, len(shares))
	}
	for reducer, share := range shares {
		total[reducer] += share
	}
	return total
}

package shuffle

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/internal/runs"
	"github.com/urmia/urmia/job"
)

const (
	routeSamples = "samples"
	routeSorted  = "sorted"
	// samplesPerNode is enough to divide the lines evenly among the most reducers that there can be.
	samplesPerNode = 4 * job.MaxParallelism
)

func (x *Exchange) sample(r request) ([]runs.Sample, error) {
	local, err := x.Store.Runs(r.Job, r.Attempts)
	return runs.Samples(local, samplesPerNode), err
}

// serveSorted sends the merged lines, and then a file whose header is their digest.
func (x *Exchange) serveSorted(ctx context.Context, r request, stream *frames.Writer) error {
	local, err := x.Store.Runs(r.Job, r.Attempts)
	if err != nil {
		return err
	}
	// Every other node may be asking at the same time.
	space := x.Space()
	space.Memory /= int64(len(x.View.Now()))
	var sent disk.Digest
	err = stream.File(nil, func(w io.Writer) error { return runs.Merge(ctx, io.MultiWriter(w, &sent), local, nil, r.Range, space) })
	if err != nil {
		return err
	}
	return stream.File(sent, func(io.Writer) error { return nil })
}

// Divide cuts the sorted outputs into at most count ranges, which are the same for whoever asks.
func (x *Exchange) Divide(ctx context.Context, jobID uuid.UUID, sources []Source, count int) ([]runs.Range, error) {
	var all []runs.Sample
	for _, source := range sources {
		if count == 1 || source.Sizes[Lines] == 0 {
			continue
		}
		samples, err := peer.Ask(ctx, x.Peers, x.View.Now()[source.Node], routeSamples, x.sample, request{Job: jobID, Attempts: source.Attempts})
		if err != nil {
			return nil, x.lost(source, err)
		}
		all = append(all, samples...)
	}
	return runs.Divide(all, count), nil
}

// Merge writes a range of the sorted outputs, with one stream from each other node, and counts the
// bytes that it read.
func (x *Exchange) Merge(ctx context.Context, w io.Writer, jobID uuid.UUID, sources []Source, within runs.Range) (read job.Counters, err error) {
	var own Source
	var local []*runs.Run
	var feeds []runs.Feed
	for _, source := range sources {
		switch {
		case source.Sizes[Lines] == 0:
		case source.Node == x.Peers.Self:
			own = source
			local, err = x.Store.Runs(jobID, source.Attempts)
		default:
			var stream *peer.Stream
			if stream, err = x.Peers.Fetch(ctx, x.View.Now()[source.Node], routeSorted, request{Job: jobID, Attempts: source.Attempts, Range: within}); err == nil {
				defer stream.Close()
				buffer := new(offheap.Buffer)
				defer buffer.Free()
				feeds = append(feeds, x.remoteFeed(source, stream, buffer, &read.RemoteBytes))
			}
		}
		if err != nil {
			return read, x.lost(source, err)
		}
	}
	written := &disk.Counter{Writer: w}
	if err = runs.Merge(ctx, written, local, feeds, within, x.Space()); errors.Is(err, runs.ErrDamaged) {
		err = x.lost(own, err)
	}
	read.LocalBytes = max(0, written.Bytes-read.RemoteBytes)
	return read, err
}

// MergeAll writes all of the sorted outputs, and merges several ranges of them at a time.
func (x *Exchange) MergeAll(ctx context.Context, w io.Writer, jobID uuid.UUID, sources []Source, workers int) (read job.Counters, err error) {
	const rangeSize = 12 << 20
	var total int64
	for _, source := range sources {
		total += source.Sizes[Lines]
	}
	if total > rangeSize {
		if err := x.LargeMerges.Acquire(ctx, 1); err != nil {
			return read, err
		}
		defer x.LargeMerges.Release(1)
	}
	ranges, err := x.Divide(ctx, jobID, sources, int(1+total/rangeSize))
	if err != nil {
		return read, err
	}
	var mu sync.Mutex
	err = runs.InRanges(ctx, w, ranges, workers, min(x.Space().Memory/4, 2*rangeSize), func(ctx context.Context, w io.Writer, within runs.Range) error {
		counters, err := x.Merge(ctx, w, jobID, sources, within)
		mu.Lock()
		defer mu.Unlock()
		read.Add(counters)
		return err
	})
	return read, err
}

// remoteFeed ends only once the lines have had the right length and checksum.
func (x *Exchange) remoteFeed(source Source, stream *peer.Stream, buffer *offheap.Buffer, received *int64) runs.Feed {
	var got, want disk.Digest
	feed, begun := runs.Stream(stream, x.Space(), buffer), false
	return func() (text []byte, err error) {
		if !begun {
			begun, err = true, stream.Next(new(struct{}))
		}
		if err == nil {
			text, err = feed()
			_, _ = got.Write(text)
			*received += int64(len(text))
		}
		if err == nil && len(text) == 0 {
			if err = frames.Each(stream.Reader, func(sent disk.Digest) error { want = sent; return nil }); err == nil && got != want {
				err = errChecksum
			}
		}
		if err != nil {
			return nil, x.lost(source, err)
		}
		return text, nil
	}
}

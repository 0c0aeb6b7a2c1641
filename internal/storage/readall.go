package storage

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// readWindow is how many files are asked for at once.
const readWindow = 1024

// readAll reads whole files in order, with one request to a holder for many of them. It calls each
// with a file's position and the function that writes its bytes.
func (s *Service) readAll(ctx context.Context, files []metadata.File, each func(int, func(io.Writer) error) error) error {
	for start := 0; start < len(files); start += readWindow {
		window := files[start:min(start+readWindow, len(files))]
		streams := s.fetchAhead(ctx, window)
		for i, file := range window {
			err := each(start+i, func(w io.Writer) error {
				r := &reading{span: span{file, 0, file.Size}, w: w}
				if streams[i].next(r) {
					return r.verify()
				}
				return s.finish(ctx, r)
			})
			if err != nil {
				closeAll(streams)
				return fmt.Errorf("%v: %w", job.Text(file.Name), err)
			}
		}
		closeAll(streams)
	}
	return nil
}

// A prefetch is the stream of several small files from one holder.
type prefetch struct {
	holder naming.Node
	parts  []span
	stream *peer.Stream // nil once it has failed
}

// next copies the next file, and reports whether that worked.
func (p *prefetch) next(r *reading) bool {
	if p == nil || p.stream == nil {
		return false
	}
	if p.stream.Next(new(struct{})) != nil || disk.Copy(r, p.stream) != nil {
		closeAll([]*prefetch{p})
		return false
	}
	return true
}

func closeAll(streams []*prefetch) {
	for _, p := range streams {
		if p != nil && p.stream != nil {
			_ = p.stream.Close()
			p.stream = nil
		}
	}
}

// fetchAhead returns, for each small file that is elsewhere, the stream that will bring it.
func (s *Service) fetchAhead(ctx context.Context, files []metadata.File) []*prefetch {
	streams, byHolder := make([]*prefetch, len(files)), map[string]*prefetch{}
	for i, file := range files {
		if len(files) == 1 || file.Size > disk.BufferSize || slices.Contains(file.Holders, s.Self.ID) {
			continue
		}
		if holders := s.liveHolders(file); len(holders) > 0 {
			if byHolder[holders[0].Name] == nil {
				byHolder[holders[0].Name] = &prefetch{holder: holders[0]}
			}
			streams[i] = byHolder[holders[0].Name]
			streams[i].parts = append(streams[i].parts, span{file, 0, file.Size})
		}
	}
	for _, p := range byHolder {
		p.stream, _ = s.Peers.Fetch(ctx, p.holder, routeRead, p.parts) // each file then tries its holders itself
	}
	return streams
}

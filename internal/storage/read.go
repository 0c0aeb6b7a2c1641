package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// A span is part of an object, or the rest of an exported file.
type span struct {
	File           metadata.File
	Offset, Length int64
}

func (s *Service) readLocal(w io.Writer, part span) error {
	if part.File.IsObject() {
		err := s.Blobs.Read(w, part.File.Version, part.Offset, part.Length)
		s.noteDamage(part.File, err)
		return err
	}
	return inplace.ReadSnapshotFrom(s.Exports, w, part.File, part.Offset)
}

func (s *Service) serveRanges(_ context.Context, parts []span, stream *frames.Writer) error {
	for _, part := range parts {
		if err := stream.File(nil, func(w io.Writer) error { return s.readLocal(w, part) }); err != nil {
			return err
		}
	}
	return nil
}

// liveHolders returns the holders to try, this node first.
func (s *Service) liveHolders(file metadata.File) []naming.Node {
	cluster := s.View.Now()
	var self, others []naming.Node
	for _, id := range file.Holders {
		if id == s.Self.ID {
			self = append(self, s.Self)
		} else if cluster[id].Up {
			others = append(others, cluster[id])
		}
	}
	return append(self, s.shuffled(others)...)
}

// A reading is a copy in progress. It can go on from another holder where the last one stopped.
type reading struct {
	span
	w        io.Writer
	digest   disk.Digest
	writeErr error
}

func (r *reading) Write(data []byte) (n int, err error) {
	n, r.writeErr = r.w.Write(data)
	_, _ = r.digest.Write(data[:n])
	return n, r.writeErr
}

func (r *reading) rest() span {
	return span{r.File, r.Offset + r.digest.Size, r.Length - r.digest.Size}
}

func (r *reading) verify() error {
	whole := r.Length == r.File.Size
	if r.File.IsObject() && (r.digest.Size != r.Length || whole && r.digest.Checksum != r.File.Checksum) {
		return errors.New("the bytes read do not have the object's length and checksum")
	}
	return nil
}

// Read writes length bytes of an object from offset, or the rest of an exported file, to w. The error
// is job.Unavailable if a holder that may have a good copy could not be reached.
func (s *Service) Read(ctx context.Context, w io.Writer, file metadata.File, offset, length int64) error {
	return s.finish(ctx, &reading{span: span{file, offset, length}, w: w})
}

// finish also tries the holders that the object has been given since it was listed.
func (s *Service) finish(ctx context.Context, r *reading) error {
	before := r.digest.Size
	err := s.tryHolders(ctx, r)
	if err == nil || r.writeErr != nil || ctx.Err() != nil || !r.File.IsObject() {
		return err
	} else if r.digest.Size > before && r.digest.Size < r.Length {
		return s.finish(ctx, r) // a copy that is damaged earlier on may be good from here
	}
	now, unknown := s.current([]metadata.File{r.File})
	if unknown != nil || len(now) == 0 || slices.Equal(now[0].Holders, r.File.Holders) {
		return err
	}
	r.File = now[0]
	return s.finish(ctx, r)
}

func (s *Service) tryHolders(ctx context.Context, r *reading) error {
	var causes []string
	code, cluster := job.Internal, s.View.Now()
	for _, id := range r.File.Holders {
		if !cluster[id].Up {
			code, causes = job.Unavailable, append(causes, fmt.Sprintf("node %s is down", cluster.Names(id)[0]))
		}
	}
	for _, holder := range s.liveHolders(r.File) {
		if r.digest.Size > 0 && !r.File.IsObject() {
			return job.Errorf(job.Unavailable, "node %s stopped in the middle of the file", holder.Name)
		}
		err := s.readFrom(ctx, holder, r)
		switch {
		case err == nil:
			return r.verify()
		case r.writeErr != nil:
			return r.writeErr
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, job.Unavailable):
			s.suspect(holder)
			code, causes = job.Unavailable, append(causes, err.Error())
		default:
			causes = append(causes, fmt.Sprintf("node %s: %v", holder.Name, err))
		}
	}
	return job.Errorf(code, "no holder can be read: %s", strings.Join(causes, "; "))
}

func (s *Service) readFrom(ctx context.Context, holder naming.Node, r *reading) error {
	if holder.ID == s.Self.ID {
		return s.readLocal(r, r.rest())
	}
	stream, err := s.Peers.Fetch(ctx, holder, routeRead, []span{r.rest()})
	if err != nil {
		return err
	}
	defer stream.Close()
	return frames.Each(stream.Reader, func(struct{}) error { return disk.Copy(r, stream) })
}

// Stage opens a file for a task. An export of this node is opened in place. Anything else is put
// at the path spare, which the caller removes.
func (s *Service) Stage(ctx context.Context, file metadata.File, spare string) (*inplace.Handle, error) {
	local := slices.Contains(file.Holders, s.Self.ID)
	if local && !file.IsObject() {
		return inplace.Open(s.Exports, file)
	}
	if !local || s.Blobs.Link(file.Version, file.Size, spare) != nil {
		if err := s.Download(ctx, file, spare, 0o444); err != nil {
			return nil, err
		}
	}
	return inplace.OpenCopy(spare)
}

// Download copies a file to a new local one.
func (s *Service) Download(ctx context.Context, file metadata.File, path string, mode os.FileMode) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err := errors.Join(s.Read(ctx, out, file, 0, file.Size), out.Chmod(mode), out.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

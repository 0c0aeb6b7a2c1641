package storage

import (
	"context"
	"errors"
	"io"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// Put stores each file of a stream as an object. It returns once the copies are synced and the
// catalog names them.
func (s *Service) Put(ctx context.Context, request uuid.UUID, copies int, stream *frames.Reader) error {
	hold, err := s.Catalog.Hold(metadata.ForUpload)
	if err != nil {
		return err
	}
	defer s.Catalog.Drop(hold)
	upload, err := s.NewUpload(ctx, copies, hold)
	if err != nil {
		return err
	}
	defer upload.Close()
	update := metadata.Update{Guard: []coord.Op{hold.Check()}}
	err = frames.Each(stream, func(header wire.FileHeader) error {
		if err := metadata.CheckWritable(string(header.Name)); err != nil {
			return err
		}
		file, err := upload.Add(string(header.Name), func(w io.Writer) error { return disk.Copy(w, stream) })
		update.Put = append(update.Put, file)
		request = metadata.BindRequestID(request, []any{file.Name, file.Size, file.Checksum})
		return err
	})
	if err == nil {
		err = upload.Finish()
	}
	if err != nil {
		return err
	}
	update.Request = request
	return s.Catalog.Apply(update)
}

// Remove removes objects by name or glob. It removes nothing if one of the names selects nothing,
// or selects a directory while deep is unset.
func (s *Service) Remove(id uuid.UUID, request wire.Names) error {
	if err := s.Session.Sync(); err != nil {
		return err
	}
	if applied, err := s.Catalog.Applied(id); applied || err != nil {
		return err
	}
	update, catalog := metadata.Update{Request: id}, s.Catalog.Reader()
	removed := map[uuid.UUID]blob.Meta{}
	for _, text := range request.Names {
		name := string(text)
		if err := metadata.CheckName(name); err != nil {
			return err
		}
		if metadata.Below(name, metadata.ExportRoot) {
			return metadata.CheckWritable(name)
		}
		files, err := catalog.Match(name)
		if err != nil {
			return err
		}
		if len(files) == 0 {
			return metadata.NoMatch(name)
		}
		for _, file := range files {
			if !request.Deep && !metadata.SelectsDirectly(name, file.Name) {
				return job.Errorf(job.Invalid, "%v selects a directory; remove that with -r", text)
			}
			update.Remove = append(update.Remove, file.Name)
			removed[file.Version] = blob.Meta{Name: file.Name}
		}
	}
	if err := s.Catalog.Apply(update); err != nil {
		return err
	}
	// The holders write their own tombstones seconds later, so a full disk here need not fail the removal.
	_ = s.Blobs.Bury(removed)
	return nil
}

// Get sends each file that the names select. It sends nothing if one of them selects nothing.
func (s *Service) Get(ctx context.Context, names []job.Text, stream *frames.Writer) error {
	if err := s.Session.Sync(); err != nil {
		return err
	}
	var files []metadata.File
	var headers []wire.FileHeader
	resolver := s.Resolver()
	for _, name := range names {
		matches, _, err := resolver.Match(ctx, string(name))
		if err = errors.Join(err, metadata.Reachable(matches)); err != nil {
			return err
		}
		if len(matches) == 0 {
			return metadata.NoMatch(string(name))
		}
		for _, file := range matches {
			files, headers = append(files, file), append(headers, wire.FileHeader{Name: job.Text(file.Name), SelectedBy: name, Version: file.Version})
		}
	}
	return s.readAll(ctx, files, func(i int, fill func(io.Writer) error) error { return stream.File(headers[i], fill) })
}

package storage

import (
	"context"
	"errors"
	"sync"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/metadata"
)

// A survey takes this many objects, or bytes, at a time.
const surveyObjects, surveyBytes = 4096, 16 << 30

// eachWindow visits the objects below a name that wanted picks, some at a time.
func (s *Service) eachWindow(ctx context.Context, below string, wanted func(metadata.File) bool, visit func([]metadata.File) error) error {
	if err := s.Session.Sync(); err != nil {
		return err
	}
	var window []metadata.File
	var bytes int64
	flush := func() error {
		files := window
		if window, bytes = nil, 0; ctx.Err() != nil || len(files) == 0 {
			return context.Cause(ctx)
		}
		return visit(files)
	}
	err := s.Catalog.Reader().Walk(below, true, func(file metadata.File) error {
		if wanted == nil || wanted(file) {
			window, bytes = append(window, file), bytes+file.Size
		}
		if len(window) < surveyObjects && bytes < surveyBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// current returns the catalog's entries for those of the objects that still have their names.
func (s *Service) current(files []metadata.File) (entries []metadata.File, err error) {
	if err := s.Session.Sync(); err != nil {
		return nil, err
	}
	catalog := s.Catalog.Reader()
	for _, file := range files {
		entry, _, err := catalog.Lookup(file.Name)
		if err != nil {
			return nil, err
		} else if entry.Version == file.Version {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

type probe struct {
	Files []metadata.File
	Deep  bool
}

func (s *Service) probeHere(ctx context.Context, p probe) ([]condition, error) {
	conditions := make([]condition, len(p.Files))
	for i, file := range p.Files {
		err := s.Blobs.Verify(ctx, file.Version, file.Size, p.Deep)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, blob.ErrMissing):
			conditions[i] = missing
		case errors.Is(err, blob.ErrDamaged):
			conditions[i] = damaged
		case err != nil:
			conditions[i] = away
		}
	}
	return conditions, nil
}

// examine asks the holders of some objects about their copies. If deep is set, they read them.
func (s *Service) examine(ctx context.Context, files []metadata.File, deep bool) []finding {
	cluster, findings := s.View.Now(), make([]finding, len(files))
	asked, answers := map[uuid.UUID][]metadata.File{}, map[uuid.UUID][]*condition{}
	for i, file := range files {
		findings[i] = finding{file, make([]condition, len(file.Holders)), deep}
		for at, holder := range file.Holders {
			if findings[i].conditions[at] = away; cluster[holder].Name == "" {
				findings[i].conditions[at] = missing
			} else if cluster[holder].Up {
				asked[holder] = append(asked[holder], metadata.File{Version: file.Version, Size: file.Size})
				answers[holder] = append(answers[holder], &findings[i].conditions[at])
			}
		}
	}
	var calls sync.WaitGroup
	for holder, files := range asked {
		calls.Go(func() {
			// With no answer they stay away.
			conditions, _ := peer.AskContext(ctx, s.Peers, cluster[holder], routeProbe, s.probeHere, probe{files, deep})
			for i, c := range conditions {
				*answers[holder][i] = c
			}
		})
	}
	calls.Wait()
	return findings
}

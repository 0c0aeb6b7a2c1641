package storage

import (
	"context"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/metadata"
)

const routeVersions = "exports/versions"

// StatVersions returns the version of each exported file, by position in files. Any other file has the zero
// version, and so has a file whose node does not answer.
func (s *Service) StatVersions(ctx context.Context, files []metadata.File) ([]inplace.Version, error) {
	indexesByNode := map[uuid.UUID][]int{}
	for i, file := range files {
		if !file.IsObject() && len(file.Holders) > 0 {
			indexesByNode[file.Holders[0]] = append(indexesByNode[file.Holders[0]], i)
		}
	}
	versions := make([]inplace.Version, len(files))
	for node, indexes := range indexesByNode {
		request := make([]metadata.File, len(indexes))
		for k, index := range indexes {
			request[k] = files[index]
		}
		reply, err := peer.Ask(ctx, s.Peers, s.View.Now()[node], routeVersions, s.statExportVersions, request)
		if err != nil || len(reply) != len(indexes) {
			continue
		}
		for k, index := range indexes {
			versions[index] = reply[k]
		}
	}
	return versions, context.Cause(ctx)
}

func (s *Service) statExportVersions(files []metadata.File) ([]inplace.Version, error) {
	return inplace.StatVersions(s.Exports, files), nil
}

package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// A Resolver expands the inputs of one request.
type Resolver struct {
	service *Service
	catalog metadata.Reader
}

// Resolver starts a request. It sees the writes that the session had seen by now.
func (s *Service) Resolver() Resolver { return Resolver{s, s.Catalog.Reader()} }

// Match returns what a name, directory or glob selects, in byte order, and notes for the user. A
// node that cannot be asked for its exports stands in the result as a file that is Unreachable.
func (r Resolver) Match(ctx context.Context, input string) ([]metadata.File, []string, error) {
	return r.MatchWithOptions(ctx, input, metadata.MatchOptions{})
}

// MatchWithOptions is Match with options.
func (r Resolver) MatchWithOptions(
	ctx context.Context, input string, options metadata.MatchOptions,
) ([]metadata.File, []string, error) {
	if err := metadata.CheckName(input); err != nil {
		return nil, nil, err
	}
	if metadata.Below(input, metadata.ExportRoot) {
		return r.service.askExporters(ctx, matchRequest{Input: input, Deep: true, ToRead: true, Options: options})
	}
	return r.catalog.MatchWithOptions(input, options)
}

// List visits what is in a directory, or what a name or glob selects.
func (s *Service) List(ctx context.Context, input string, deep bool, visit func(metadata.File) error) error {
	if err := errors.Join(metadata.CheckName(input), s.Session.Sync()); err != nil {
		return err
	}
	resolver, found := s.Resolver(), false
	var files []metadata.File
	var err error
	if metadata.Below(input, metadata.ExportRoot) {
		files, _, err = s.askExporters(ctx, matchRequest{Input: input, Deep: deep})
	} else {
		err = resolver.catalog.Walk(input, deep, func(file metadata.File) error {
			found = true
			return visit(file)
		})
		if err == nil && !found {
			files, err = resolver.catalog.Match(input)
		}
	}
	if err != nil {
		return err
	}
	// The top directories, and so everyone's home, exist while they are empty.
	if _, isGlob := metadata.ParseGlob(input); !found && len(files) == 0 && (isGlob || strings.Count(input, "/") > 2) {
		return metadata.NoMatch(input)
	}
	for _, file := range files {
		if file.Unreachable == "" {
			if err := visit(file); err != nil {
				return err
			}
		}
	}
	return metadata.Reachable(files)
}

type matchRequest struct {
	Input        string
	Deep, ToRead bool
	Options      metadata.MatchOptions
}

func (s *Service) matchExports(request matchRequest) (inplace.Matches, error) {
	matches, err := inplace.MatchWithOptions(s.Exports, request.Input, request.Deep, request.Options)
	if request.ToRead {
		inplace.Fingerprint(s.Exports, matches.Files)
	}
	for i := range matches.Files {
		matches.Files[i].Holders = []uuid.UUID{s.Self.ID}
	}
	return matches, err
}

// Aliases asks a node which of its exported files are another of them, and which.
func (s *Service) Aliases(ctx context.Context, node uuid.UUID, names []string) (map[string]string, error) {
	return peer.Ask(ctx, s.Peers, s.View.Now()[node], routeAliases, s.aliasesHere, names)
}

func (s *Service) aliasesHere(names []string) (map[string]string, error) {
	return inplace.Aliases(s.Exports, names), nil
}

// covers reports whether a name or glob below /nodes may select files of a node.
func covers(input string, node naming.Node) (asksNode, hasExport bool) {
	parts := strings.Split(input+"/**/**", "/")[2:]
	matches := func(pattern, name string) bool {
		ok, malformed := doublestar.Match(pattern, name)
		return ok || malformed != nil // braces that span a slash
	}
	asksNode = matches(parts[0], node.Name)
	return asksNode, slices.ContainsFunc(node.Exports, func(export string) bool {
		return parts[0] == "**" || !doublestar.ValidatePattern(parts[0]) || matches(parts[1], export)
	})
}

func (s *Service) askExporters(ctx context.Context, request matchRequest) (files []metadata.File, notes []string, err error) {
	if err := metadata.CheckGlob(request.Input); err != nil {
		return nil, nil, err
	}
	cluster, err := s.View.Fresh()
	if err != nil {
		return nil, nil, err
	}
	nodes := slices.DeleteFunc(cluster.Sorted(), func(node naming.Node) bool {
		asked, _ := covers(request.Input, node)
		return !asked
	})
	answers := make([]inplace.Matches, len(nodes))
	var calls errgroup.Group
	for i, node := range nodes {
		if _, hasExport := covers(request.Input, node); hasExport {
			calls.Go(func() (err error) {
				answers[i], err = s.askExporter(ctx, node, request)
				return err
			})
		}
	}
	if err := calls.Wait(); err != nil {
		return nil, nil, err
	}
	var without []string
	hiddenCount := 0
	for i, answer := range answers {
		hiddenCount += answer.HiddenCount
		files, notes = append(files, answer.Files...), append(notes, answer.Skipped...)
		if len(answer.Files) == 0 {
			without = append(without, nodes[i].Name)
		}
	}
	notes = append(notes, metadata.DescribeHidden(request.Input, hiddenCount)...)
	if len(without) > 0 {
		notes = append(notes, fmt.Sprintf("%v: no match on %s", job.Text(request.Input), strings.Join(without, ", ")))
	}
	slices.SortStableFunc(files, func(a, b metadata.File) int { return strings.Compare(a.Name, b.Name) })
	return files, notes, nil
}

func (s *Service) askExporter(ctx context.Context, node naming.Node, request matchRequest) (matches inplace.Matches, err error) {
	matches, err = peer.Ask(ctx, s.Peers, node, routeMatch, s.matchExports, request)
	if errors.Is(err, job.Unavailable) {
		return inplace.Matches{Files: []metadata.File{{Name: request.Input, Unreachable: err.Error()}}}, nil
	}
	return matches, err
}

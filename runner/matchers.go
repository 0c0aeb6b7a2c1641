package runner

import (
	"context"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/jobqueue"
	"github.com/urmia/urmia/metadata"
)

func (f clusterFiles) Matcher() jobqueue.Matcher { return f.Resolver().MatchWithOptions }

func (f clusterFiles) SmallMatcher() (jobqueue.Matcher, func() []coord.Op) {
	catalog := f.Catalog.BriefReader()
	return func(_ context.Context, input string, options metadata.MatchOptions) ([]metadata.File, []string, error) {
		if err := metadata.CheckName(input); err != nil {
			return nil, nil, err
		}
		return catalog.MatchWithOptions(input, options) // an export has no match here
	}, catalog.Unchanged
}

func (*localFiles) Matcher() jobqueue.Matcher {
	return func(_ context.Context, input string, options metadata.MatchOptions) ([]metadata.File, []string, error) {
		matches, err := inplace.ListLocalWithOptions(input, options)
		inplace.Fingerprint(inplace.Local, matches.Files)
		return matches.Files, append(matches.Skipped, metadata.DescribeHidden(input, matches.HiddenCount)...), err
	}
}

func (*localFiles) SmallMatcher() (jobqueue.Matcher, func() []coord.Op) { return nil, nil }

func (*localFiles) Aliases(_ context.Context, _ uuid.UUID, names []string) (map[string]string, error) {
	return inplace.Aliases(inplace.Local, names), nil
}

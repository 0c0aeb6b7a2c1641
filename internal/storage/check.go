package storage

import (
	"context"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// Check examines objects, mends them if asked to, and reports each that then lacks a good copy.
func (s *Service) Check(ctx context.Context, request job.Check, report func(job.Problem) error) (health job.Health, err error) {
	if _, err := s.View.Fresh(); err != nil {
		return health, err
	}
	err = s.eachWindow(ctx, string(request.Below), nil, func(files []metadata.File) error {
		findings, cluster := s.examine(ctx, files, !request.Quick), s.View.Now()
		if request.Repair {
			made, err := s.mend(ctx, findings, awaitNone)
			if health.Copied += made; err != nil {
				return err
			}
		}
		var suspects []metadata.File
		for _, f := range findings {
			if health.Objects, health.Bytes = health.Objects+1, health.Bytes+f.Size; !f.healthy(cluster) {
				suspects = append(suspects, f.File)
			}
		}
		// They may have been mended, moved or removed meanwhile.
		suspects, err := s.current(suspects)
		if err != nil {
			return err
		}
		for _, f := range s.examine(ctx, suspects, !request.Quick) {
			if f.healthy(cluster) {
				continue
			}
			if health.Lacking++; f.count(good) == 0 {
				health.Unreadable++
			}
			if err := report(f.problem(cluster)); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && health.Objects == 0 && request.Below != "/" {
		err = metadata.NoMatch(string(request.Below))
	}
	return health, err
}

func (f finding) problem(cluster naming.Cluster) job.Problem {
	problem := job.Problem{Name: job.Text(f.Name), Good: f.count(good), Wanted: wantedCopies(f.Copies, cluster), Copies: map[string]string{}}
	for i, name := range cluster.Names(f.Holders...) {
		problem.Copies[name] = f.conditions[i].String()
	}
	return problem
}

package api

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

func aboutJob(serve func(http.ResponseWriter, *http.Request, uuid.UUID) (any, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		id, err := job.ParseID(r.PathValue("id"))
		if err != nil {
			return nil, err
		}
		return serve(w, r, id)
	}
}

func (s *Server) listJobs(http.ResponseWriter, *http.Request) (any, error) {
	jobs, err := s.Queue.List()
	return append([]job.Status{}, jobs...), err
}

func (s *Server) submitJob(w http.ResponseWriter, r *http.Request, id uuid.UUID) (any, error) {
	body, err := readBody(w, r)
	if err != nil {
		return nil, err
	}
	var request job.Request
	if err = request.Parse(body); err == nil {
		err = metadata.CheckOwner(string(request.Owner))
	}
	if err != nil {
		return nil, err
	}
	if err := s.checkResultNames(request.Definition); err != nil {
		return s.Queue.ResolveRepeat(id, request, err)
	}
	return s.Queue.Submit(r.Context(), id, request)
}

// checkResultNames finds out before the work is done that its result could not be named.
func (s *Server) checkResultNames(definition job.Definition) error {
	name := string(definition.SaveAs())
	if name == "" {
		return nil
	}
	if err := metadata.CheckWritable(name); err != nil {
		return err
	}
	if err := s.Storage.Catalog.CheckFree(name); err != nil || !definition.KeepGoing {
		return err
	}
	return s.Storage.Catalog.CheckFree(name + job.PartialSuffix)
}

func (s *Server) jobStatus(_ http.ResponseWriter, r *http.Request, id uuid.UUID) (any, error) {
	status, err := s.Queue.Status(id)
	training := slices.IndexFunc(status.Phases, func(p job.PhaseStatus) bool { return p.Kind == job.Train && p.Training == nil })
	if status.State == job.Running && training >= 0 {
		s.Trainer.Complete(r.Context(), id, &status.Phases[training])
	}
	return status, err
}

// watchJob sends each status, or with final=true only the last, and blank lines in between.
func (s *Server) watchJob(w http.ResponseWriter, r *http.Request, id uuid.UUID) (any, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(s.Lifetime, func() { cancel(job.Errorf(job.Unavailable, "the runner is stopping")) })()
	return lines(w.Header(), w, func(send func(job.Status) error) error {
		statuses, ended := make(chan job.Status), make(chan error, 1)
		var final job.Status
		var show func(job.Status) error
		if r.URL.Query().Get("final") != "true" {
			show = func(status job.Status) error {
				statuses <- status
				return context.Cause(ctx)
			}
		}
		go func() {
			var err error
			final, err = s.Queue.Follow(ctx, id, show)
			ended <- err
		}()
		// A client that has gone ends the context.
		for beat := time.Tick(wire.Heartbeat); ; _ = http.NewResponseController(w).Flush() {
			select {
			case status := <-statuses:
				_ = send(status)
			case <-beat:
				_, _ = fmt.Fprintln(w)
			case err := <-ended:
				if err != nil {
					return err
				}
				return send(final)
			}
		}
	})
}

func (s *Server) addInputs(w http.ResponseWriter, r *http.Request, id uuid.UUID) (any, error) {
	request, err := requestID(r)
	if err != nil {
		return nil, err
	}
	inputs, err := readJSON[wire.Names](w, r)
	if err != nil {
		return nil, err
	}
	return s.Queue.Add(r.Context(), id, request, inputs.Names)
}

func (s *Server) closeJob(_ http.ResponseWriter, _ *http.Request, id uuid.UUID) (any, error) {
	return nil, s.Queue.Close(id)
}

func (s *Server) cancelJob(_ http.ResponseWriter, _ *http.Request, id uuid.UUID) (any, error) {
	return nil, s.Queue.Cancel(id)
}

func (s *Server) removeJob(_ http.ResponseWriter, r *http.Request, id uuid.UUID) (any, error) {
	request, err := requestID(r)
	if err != nil {
		return nil, err
	}
	return nil, s.Queue.Remove(id, metadata.BindRequestID(request, id))
}

// Package api is a runner's HTTP API, which docs/openapi.yaml describes. It translates, and decides nothing.
package api

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/storage"
	"github.com/urmia/urmia/internal/train"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/jobqueue"
)

// A Server answers for one session of a runner.
type Server struct {
	// Lifetime ends the requests that only wait.
	Lifetime context.Context
	Queue    *jobqueue.Queue
	Storage  *storage.Service
	Trainer  *train.Host
	Vitals   func() job.Vitals
	// CheckCatalog returns an error while the catalog may lack objects.
	CheckCatalog func() error
}

// A handler returns the value to answer with, or nil for an empty answer or one that it has sent.
type handler func(http.ResponseWriter, *http.Request) (any, error)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := h(w, r)
	wire.WriteAnswer(w, answer, err)
}

// Mount adds the API's routes.
func (s *Server) Mount(mux *http.ServeMux) {
	for pattern, h := range s.routes() {
		mux.Handle(pattern, h)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		wire.WriteError(w, job.Errorf(job.NotFound, "the API has no %s %v", r.Method, job.Text(r.URL.Path)))
	})
}

// Patterns lists the routes, as "METHOD PATH".
func Patterns() []string { return slices.Sorted(maps.Keys(new(Server).routes())) }

func (s *Server) routes() map[string]handler {
	return map[string]handler{
		"GET /v1/nodes":                 s.listNodes,
		"DELETE /v1/nodes/{name}":       s.forgetNode,
		"PUT /v1/nodes/{name}/drain":    s.requireCatalog(s.drainNode),
		"DELETE /v1/nodes/{name}/drain": s.undrainNode,
		"GET /v1/vitals":                s.ownVitals,

		"POST /v1/objects/put":    s.requireCatalog(s.putObjects),
		"POST /v1/objects/read":   s.requireCatalog(s.readObjects),
		"POST /v1/objects/list":   s.requireCatalog(s.listObjects),
		"POST /v1/objects/remove": s.requireCatalog(s.removeObjects),
		"POST /v1/objects/check":  s.requireCatalog(s.checkObjects),

		"GET /v1/jobs":              s.listJobs,
		"PUT /v1/jobs/{id}":         s.requireCatalog(aboutJob(s.submitJob)),
		"GET /v1/jobs/{id}":         aboutJob(s.jobStatus),
		"GET /v1/jobs/{id}/watch":   aboutJob(s.watchJob),
		"POST /v1/jobs/{id}/inputs": s.requireCatalog(aboutJob(s.addInputs)),
		"POST /v1/jobs/{id}/close":  aboutJob(s.closeJob),
		"POST /v1/jobs/{id}/cancel": aboutJob(s.cancelJob),
		"DELETE /v1/jobs/{id}":      aboutJob(s.removeJob),
	}
}

// requireCatalog guards a route whose result would be wrong if the catalog lacked objects.
func (s *Server) requireCatalog(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		if err := s.CheckCatalog(); err != nil {
			return nil, err
		}
		return serve(w, r)
	}
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxRequest))
	if err != nil {
		return nil, job.Errorf(job.Invalid, "cannot read the request, which may have at most %v: %v", job.Size(wire.MaxRequest), err)
	}
	return body, nil
}

func readJSON[T any](w http.ResponseWriter, r *http.Request) (request T, err error) {
	body, err := readBody(w, r)
	if err != nil {
		return request, err
	}
	if err := job.DecodeStrictly(body, &request, "request"); err != nil {
		return request, job.Errorf(job.Invalid, "cannot read the request: %v", err)
	}
	return request, nil
}

// requestID returns the id that makes a repeat of the request do nothing, or a new one.
func requestID(r *http.Request) (uuid.UUID, error) {
	text := r.URL.Query().Get("request")
	if text == "" {
		return uuid.New(), nil
	}
	id, err := uuid.Parse(text)
	if err != nil {
		return id, job.Errorf(job.Invalid, "request=%q is not a UUID", text)
	}
	return id, nil
}

// lines answers with one JSON value for each line. An error ends the answer with a line of its own.
func lines[T any](header http.Header, w io.Writer, produce func(send func(T) error) error) (any, error) {
	header.Set("Content-Type", "application/x-ndjson")
	encoder := json.NewEncoder(w)
	end := wire.Line[T]{End: true}
	if err := produce(func(value T) error { return encoder.Encode(wire.Line[T]{Value: &value}) }); err != nil {
		end.Error = job.AsError(wire.Classify(err))
	}
	_ = encoder.Encode(end) // the client has gone
	return nil, nil
}
